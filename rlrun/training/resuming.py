"""Picks the checkpoint that a run goes on from."""

import itertools
import logging
from dataclasses import replace

from rlrun.config.schema import Config
from rlrun.config.stored import RESUMABLE_KEYS, refused_changes
from rlrun.config.structuring import read_config
from rlrun.config.trust import Trust
from rlrun.core.errors import UsageError
from rlrun.runs.checkpoints import Checkpoint
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import METRICS

logger = logging.getLogger(__name__)


def checkpoint_to_resume(config: Config, run: RunFolder, trust: Trust) -> Checkpoint | None:
    """The newest good one whose replay is whole. Failing that, the newest good one without its replay."""
    good = run.checkpoints.good_ones(newest_first=True)
    checkpoint = newest = next(good, None)
    if newest is None:
        if run.checkpoints.steps() or (run.path / METRICS).exists():
            logger.info("There is no good checkpoint, so the run starts over.")
        return None
    _check_fit(newest, config, run, trust)
    if newest.step < config.final_step:
        whole = (each for each in itertools.chain([newest], good) if run.replay.is_whole(each.replay))
        checkpoint = next(whole, None)
    if checkpoint is None:
        logger.warning("No checkpoint has its whole replay. It starts empty, and the run is no longer exact.")
        run.update_record(exact=False)
        checkpoint = replace(newest, replay=[])
    logger.info(f"Resuming from step {checkpoint.step:,}.")
    return checkpoint


def rounds_alike(checkpoint: Checkpoint, config: Config) -> bool:
    return all(
        checkpoint.config.unchecked.get(key) == getattr(config, key) for key in ("threads", "precision")
    )


def _check_fit(checkpoint: Checkpoint, config: Config, run: RunFolder, trust: Trust) -> None:
    if refused := refused_changes(
        read_config(trust.open(checkpoint.config)), config, (*RESUMABLE_KEYS, "schedule_steps")
    ):
        raise UsageError(f"{run.config_path} no longer matches the checkpoint: {'; '.join(refused)}.")
    if config.final_step < checkpoint.step:
        raise UsageError(f"steps={config.steps} is behind the run, which is at step {checkpoint.step}.")
