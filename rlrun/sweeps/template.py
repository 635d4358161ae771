"""From a sweep's words to each job's checked config, and how many such jobs fit this machine."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rlrun.config.checks import completed, memory_needs
from rlrun.config.dicts import Tree
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose
from rlrun.config.layers.overrides import parse_words
from rlrun.config.schema import Config
from rlrun.config.structuring import to_tree
from rlrun.config.trust import Trust
from rlrun.core.errors import UsageError
from rlrun.envs.state.trial import find_traits
from rlrun.sweeps.axes import Grid
from rlrun.system.machine import usable_cores, usable_memory
from rlrun.training.jobs import ready_to_train
from rlrun.training.warm_start import open_source, with_env_keys_of_source

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobTemplate:
    """The words and files that a sweep's jobs share. A job adds one value for each axis of `grid`."""

    grid: Grid
    catalog: Catalog
    config_file: Path | None
    trust: Trust
    this_machine: bool  # whether the jobs run here, and so must fit its memory and GPUs
    check_trust: Callable[[Tree], object] | None = None  # only for words that were stored, and not typed

    def checked(self, swept: list[str]) -> Config:
        """The job's config. How it uses the machine stays open unless it was given."""
        try:
            overrides = parse_words([*self.grid.fixed, *swept], [], takes_run=False)
            sources = self.catalog, self.config_file, self.trust, self.check_trust
            composition = compose(overrides, *sources)
            if adjusted := with_env_keys_of_source(overrides, composition):
                composition = compose(adjusted, *sources)
            ready = ready_to_train(composition.config, self.this_machine)
            if ready.init_from:
                open_source(ready)
        except UsageError as error:
            raise type(error)(f"In the job {' '.join(swept)}: {error}" if swept else str(error)) from error
        given = composition.config
        return replace(ready, threads=given.threads, replicas=given.replicas, precision=given.precision)


def job_config(config: Config, cores: int) -> Tree:
    """`precision=auto` waits for the processor that the job lands on."""
    return to_tree(completed(config, cores)) | {"run_dir": None, "precision": config.precision}


def jobs_that_fit(configs: list[Config], count: int, typed: int | None) -> int:
    """How many of `count` jobs run at once on this machine."""
    asked_for = max(
        max((config.threads or 1) * (config.replicas or 1), config.workers or 1) for config in configs
    )
    by_cores = max(usable_cores() // asked_for, 1)
    alone = (replace(config, workers=config.workers or 1) for config in configs)
    by_memory = max(
        usable_memory() // max(sum(memory_needs(each, training=True).values()) for each in alone), 1
    )
    at_once = min(typed or min(by_cores, by_memory), count)
    for limit, resource in ((by_cores, "cores"), (by_memory, "memory")):
        if at_once > limit:
            logger.warning(f"jobs={typed} is more than the {limit} that fit this machine's {resource}.")
    return at_once


def opens_only_once(configs: list[Config]) -> bool:
    """Whether one of their envs allows a single copy on the machine."""
    for config in {config.env.label: config for config in configs}.values():
        if find_traits(config.env, config.env_timeout).copies == "one":
            logger.info(f"Only one copy of {config.env.label} can be open, so one job runs at a time.")
            return True
    return False
