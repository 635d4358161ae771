"""The commands, from Python. Each takes the words of the command line, keywords, or both."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rlrun
from rlrun.config.layers.keywords import add_keywords
from rlrun.config.layers.overrides import Overrides, home_expanded, parse_words
from rlrun.config.trust import Trust
from rlrun.context import Callback, Context
from rlrun.core.errors import UsageError
from rlrun.evaluation.grid import Evaluation
from rlrun.evaluation.jobs import evaluate_runs, record_run
from rlrun.runs.sweep_folder import SweepFolder
from rlrun.system.progress import PlainDisplay
from rlrun.system.stopping import StopSignals
from rlrun.system.torch_setup import borrowed_process
from rlrun.training import jobs
from rlrun.training.loop import Outcome

if TYPE_CHECKING:
    from rlrun.evaluation.loaded import LoadedAgent
    from rlrun.reports.frames import RunTables

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """How training ended. It also stands for its folder, wherever a path is taken."""

    path: Path
    status: str  # "finished" or "stopped"
    step: int
    score: float | None
    evaluation: Evaluation | None = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def agent(self) -> LoadedAgent:
        # The call that gave this run has built its config already.
        return rlrun.load(self.path, checkpoint=self.step, trust=True)


def train(
    *words: str,
    callbacks: Sequence[Callback] = (),
    resume: bool = False,
    overwrite: bool = False,
    config: PathLike | None = None,
    config_dir: PathLike | None = None,
    trust: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """As `rlrun train`. `env=` may also be an env's class, or a function that makes one."""
    overrides = _overrides(None, words, settings)
    with _context("train", overrides, trust, quiet, callbacks) as context:
        composition = jobs.composed(overrides, context.trust, _path(config_dir), _path(config), resume)
        return _as_run(jobs.train(composition.config, context, resume, overwrite))


def resume(
    path: PathLike,
    *words: str,
    callbacks: Sequence[Callback] = (),
    trust: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """As `rlrun resume`, for one run."""
    overrides = _overrides(path, words, settings)
    with _context("resume", overrides, trust, quiet, callbacks) as context:
        return _as_run(jobs.resume(home_expanded(Path(path)), overrides, context))


def evaluate(
    path: PathLike | None = None,
    *words: str,
    config_dir: PathLike | None = None,
    trust: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Evaluation:
    """As `rlrun eval`, for one checkpoint. Gives that command's JSON of the evaluation."""
    overrides = _overrides(path, words, settings)
    if str(overrides.values.get("checkpoint")).lower() == "all":
        raise UsageError("rlrun.evaluate takes one checkpoint: last, best or a step.")
    with _context("eval", overrides, trust, quiet) as context:
        (evaluation,) = evaluate_runs(overrides, context, _path(config_dir))
        return evaluation


def record(
    path: PathLike | None = None,
    *words: str,
    config_dir: PathLike | None = None,
    trust: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> list[dict[str, Any]]:
    """As `rlrun record`. Gives that command's JSON of each video."""
    overrides = _overrides(path, words, settings)
    with _context("record", overrides, trust, quiet) as context:
        return record_run(overrides, context, _path(config_dir))


def read_runs(*paths: PathLike) -> RunTables:
    """The metrics, episodes and scores of all runs under these folders, or under outputs/."""
    from rlrun.reports.frames import tables_of

    return tables_of([home_expanded(Path(path)) for path in paths or ["outputs"]])


def _overrides(path: PathLike | None, words: Sequence[str], settings: dict[str, Any]) -> Overrides:
    for word in words:
        if not isinstance(word, str) or word.startswith("-"):
            raise UsageError(
                f"{word!r} is not of the form KEY=VALUE. In Python, a flag is a keyword: resume=True."
            )
    # As on the command line, a first word with an = in it is a setting unless it names a file.
    first = [path] if isinstance(path, str) and "=" in path else []
    overrides = parse_words([*first, *words], [], takes_run=bool(first))
    if path is not None and not first:
        overrides.run = _path(path)
    if overrides.run and SweepFolder.is_at(overrides.run):
        raise UsageError(f"{overrides.run} is a sweep. Name one of its runs, or use the command line.")
    add_keywords(overrides, settings)
    return overrides


@contextlib.contextmanager
def _context(
    name: str, overrides: Overrides, trust: bool, quiet: bool, callbacks: Sequence[Callback] = ()
) -> Iterator[Context]:
    callbacks = [callbacks] if callable(callbacks) else list(callbacks)
    if not all(map(callable, callbacks)):
        raise UsageError("Each callback must be a function that takes a row.")
    command, started_at = ["rlrun", name, *overrides.typed], time.monotonic()
    with (
        StopSignals(in_a_library=True).installed() as signals,
        borrowed_process(),
        PlainDisplay(quiet).shown() as display,
    ):
        yield Context(command, display, signals, started_at, Trust(trust), callbacks)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else home_expanded(Path(path))


def _as_run(outcome: Outcome) -> Run:
    return Run(outcome.run, outcome.status, outcome.step, outcome.score, outcome.evaluation)
