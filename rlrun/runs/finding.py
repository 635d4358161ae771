"""From what the user names to runs and checkpoints."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from rlrun.core.errors import StorageError, UsageError, nearest_match
from rlrun.runs.checkpoints import Checkpoint, load_checkpoint
from rlrun.runs.files import short_path
from rlrun.runs.folder import OUTPUTS, RECORD, RunFolder
from rlrun.runs.sweep_folder import SweepFolder

logger = logging.getLogger(__name__)


def newest_path(or_its_sweep: bool = False) -> Path:
    """For a command that names no run. It says which it takes."""
    run = newest_run()
    if or_its_sweep and SweepFolder.is_at(run.path.parent):
        logger.info(f"Using the newest sweep: {short_path(run.path.parent)}")
        return run.path.parent
    logger.info(f"Using the newest run: {run}")
    return run.path


def runs_with_checkpoints(sweep: SweepFolder) -> list[Path]:
    paths = []
    for run in map(sweep.run_of, sweep.record.jobs):
        if run.checkpoints.steps():
            paths.append(run.path)
        else:
            logger.warning(f"{run} has no checkpoint, and is left out.")
    if not paths:
        raise UsageError(f"No run of {sweep} has a checkpoint yet.")
    return paths


def newest_run() -> RunFolder:
    """The training run under outputs/ that was started last."""
    found = []
    for record_path in (path for depth in (1, 2, 3) for path in OUTPUTS.glob("*/" * depth + RECORD)):
        run = RunFolder(record_path.parent)
        # A run that cannot be read must not hide the others.
        with contextlib.suppress(UsageError):
            record = run.read_record()
            if record.get("kind") == "train" and record.get("status") != "pending":
                found.append((str(record.get("created")), run.path))
    if not found:
        raise UsageError(
            f"There is no run under {OUTPUTS.absolute()}. Name one, or start one with `rlrun train`."
        )
    return RunFolder(max(found)[1])


def run_holding(path: Path) -> RunFolder | None:
    """The run that `path` is, or whose checkpoint it is."""
    if not path.is_file():
        return RunFolder.open(path)
    folder = path.absolute().parent
    in_a_run = folder.name == "checkpoints" and (folder.parent / RECORD).is_file()
    return RunFolder.open(folder.parent) if in_a_run else None


def open_checkpoints(path: Path, which: str) -> Iterator[Checkpoint]:
    """The checkpoints of a run folder that `which` picks (last, best, all or a step), or a file's one."""
    if path.is_file():
        if which != "last":
            raise UsageError(
                f"checkpoint={which} picks among a run folder's checkpoints, and {path} is a file."
            )
        run_holding(path)  # it refuses a run with links
        yield _load_named(path)
        return
    run = RunFolder.open(path)
    checkpoints, steps = run.checkpoints, run.checkpoints.steps()
    if not steps and run.read_record().get("kind") != "train":
        raise UsageError(f"{run} holds only evaluations or videos. Name a run that `rlrun train` made.")
    if not steps:
        raise UsageError(f"{run} has no checkpoint yet. If it was stopped, `rlrun resume` starts it over.")
    if which in ("last", "all"):
        good = checkpoints.good_ones(newest_first=which == "last")
        if (first := next(good, None)) is None:
            raise StorageError(f"Every checkpoint of {run} is damaged.")
        yield first
        if which == "all":
            yield from itertools.takewhile(lambda each: each.step <= steps[-1], good)
        return
    if which == "best" and (best := run.evaluations.best_step()) is None:
        raise UsageError(
            f"{run} has no best checkpoint, because training scored none. Use checkpoint=last or all."
        )
    choices = ["last", "best", "all", *map(str, steps)]
    wanted = str(best) if which == "best" else which
    if wanted not in choices:
        raise UsageError(
            f"checkpoint={wanted} is not in {run}.{nearest_match(which, choices)}\nAllowed: "
            f"{', '.join(choices)}."
        )
    yield load_checkpoint(checkpoints.path(int(wanted)))


def _load_named(path: Path) -> Checkpoint:
    try:
        return load_checkpoint(path)
    except StorageError as error:
        raise UsageError(f"{error}\nGive a run folder, or a good step_N.pt from its checkpoints/.") from error
