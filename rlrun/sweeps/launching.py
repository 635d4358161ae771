"""A sweep in progress: turns overrides into checked jobs, and has them run."""

import functools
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
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.envs.state.trial import find_traits
from rlrun.runs.sweep_folder import Job, SweepFolder
from rlrun.sweeps.axes import Grid
from rlrun.sweeps.local import run_locally
from rlrun.sweeps.plugins import HydraPlugins
from rlrun.sweeps.submitting import submit
from rlrun.sweeps.watching import Watcher
from rlrun.system.machine import usable_cores, usable_memory
from rlrun.training.jobs import ready_to_train
from rlrun.training.warm_start import open_source, reading_of_an_older_source

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """What all jobs of a sweep are made from."""

    grid: Grid
    catalog: Catalog
    saved: Path | None
    trust: Trust
    this_machine: bool
    gate: Callable[[Tree], object] | None = None  # for a recipe that was stored, and not typed
    env_defaults: Tree | None = None

    def checked(self, swept: list[str]) -> Config:
        """With `threads` still open, unless it was typed."""
        try:
            overrides = parse_words([*self.grid.fixed, *swept], [], takes_run=False)
            compose_it = functools.partial(
                compose, overrides, self.catalog, self.saved, self.trust, gate=self.gate
            )
            config = compose_it(env_defaults=self.env_defaults).config
            if reading := reading_of_an_older_source(config):
                config = compose_it(env_defaults=reading).config
            ready = ready_to_train(config, self.this_machine)
            if ready.init_from:
                open_source(ready)
        except UsageError as error:
            raise type(error)(f"In the job {' '.join(swept)}: {error}" if swept else str(error)) from error
        return replace(ready, threads=config.threads)


def job_config(config: Config, cores: int) -> Tree:
    return to_tree(completed(config, cores)) | {"run_dir": None}


def jobs_that_fit(configs: list[Config], count: int, typed: int | None) -> int:
    """How many of `count` jobs run at once on this machine."""
    asked_for = max(max(config.threads or 1, config.workers or 1) for config in configs)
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


@dataclass(frozen=True)
class Launching:
    sweep: SweepFolder
    plugins: HydraPlugins
    context: Context
    at_once: int | None  # None leaves it to Slurm
    words: list[str] | None  # typed on `resume`; None for jobs that are new

    def run(self, jobs: list[Job]) -> None:
        if not jobs:
            return
        runs = {self.sweep.prepare(job).path: self._words_for(job) for job in jobs}
        watch, signals = Watcher(list(runs), self.context.progress), self.context.signals
        cores = self.sweep.record.cores_per_job
        signals.defer()
        if self.plugins.launcher_name == "basic":
            run_locally(runs, self.at_once or 1, cores, signals, watch)
        else:
            submit(self.plugins, self.sweep.path, runs, self.at_once, cores, signals, watch)

    def _words_for(self, job: Job) -> list[str]:
        if self.words is not None:
            return [*self.words, *["--trust"] * self.context.trust.granted]
        assert job.config is not None
        # This very command has named the job's code. A resume inherits no time limit.
        return ["--trust", f"max_minutes={job.config['max_minutes']}"]
