"""A search by Hydra's Optuna sweeper.

Its sampler is seeded. So a resume starts the search anew, and answers the trials that it is asked for again
with what it said the first time.
"""

import contextlib
import logging
import shlex
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rlrun.cli.sweeping.axes import Axis, Grid
from rlrun.cli.sweeping.sweep import Launching, Recipe, job_config
from rlrun.core.errors import Stopped, UsageError
from rlrun.experiment.schema import Config
from rlrun.runs.folder import safe_name
from rlrun.runs.listing import standing_of_job
from rlrun.runs.sweep_folder import Job, SweepFolder

logger = logging.getLogger(__name__)


class _Paused(Exception):
    """A trial is unfinished, and the sampler must not go on without its score."""


@dataclass(frozen=True)
class _Result:
    return_value: float | None  # the sweeper takes None for a failed trial


def probes_of(recipe: Recipe) -> list[Config]:
    """Checks each value of each axis, and both ends of an interval, beside the other axes' first."""
    axes = recipe.grid.axes
    if not axes:
        raise UsageError("There is nothing to search. Add, say, 'runner.lr=tag(log,interval(1e-4,1e-2))'.")
    if any(axis.key == "seed" for axis in axes):
        raise UsageError("A search over seed would find a lucky seed. Give one, and sweep seeds afterwards.")
    firsts = [axis.words[0] for axis in axes]
    others = (
        [*firsts[:at], word, *firsts[at + 1 :]] for at, axis in enumerate(axes) for word in axis.words[1:]
    )
    configs = [recipe.checked(words) for words in (firsts, *others)]
    if len({(each.env.label, each.score.metric, each.score.goal) for each in configs}) > 1:
        raise UsageError("A search compares scores, so all its trials need the same env and score.metric.")
    if not all(config.eval.episodes for config in configs):
        raise UsageError("A search needs each trial's score, and eval.episodes=0 gives none.")
    return configs


class Search:
    def __init__(self, recipe: Recipe, launching: Launching, goal: str | None) -> None:
        self._recipe, self._launching, self._sweep = recipe, launching, launching.sweep
        options = launching.plugins.config.hydra.sweeper
        options.direction, options.n_jobs = f"{goal}imize", self._sweep.record.batch_size

    def run(self) -> None:
        import optuna

        optuna.logging.set_verbosity(logging.ERROR)
        logging.getLogger("hydra_plugins").setLevel(logging.CRITICAL)  # the closing table names the failures
        # Its own summary would name a choice by its place.
        with (
            tempfile.TemporaryDirectory() as scratch,
            warnings.catch_warnings(),
            contextlib.suppress(_Paused),
        ):
            warnings.filterwarnings("ignore", module="optuna|hydra_plugins")
            try:
                sweeper = self._launching.plugins.sweeper(Path(scratch), self)
                sweeper.sweep(list(map(_for_optuna, self._recipe.grid.axes)))
            except ValueError as error:
                if not self._sweep.record.jobs:
                    raise UsageError(f"Optuna cannot search this: {error}") from error
                if any(job.told_score is not None for job in self._sweep.record.jobs):
                    raise  # otherwise it says only that there is no best trial

    def launch(self, trials: Sequence[Sequence[str]], initial_job_idx: int) -> list[_Result]:
        """As a Hydra launcher."""
        with contextlib.suppress(Stopped):
            self._launching.context.signals.check()
            jobs = [self._job(number, words) for number, words in enumerate(trials, initial_job_idx)]
            self._sweep.save()
            if self._finish([job for job in jobs if not job.told]):
                return [_Result(job.told_score) for job in jobs]
        raise _Paused

    def _finish(self, jobs: list[Job]) -> bool:
        sweep = self._sweep
        self._launching.run([job for job in jobs if job.config and standing_of_job(sweep, job).score is None])
        standings = [standing_of_job(sweep, job) for job in jobs]
        if any(each.status not in ("finished", "failed") for each in standings):
            return False
        for job, standing in zip(jobs, standings, strict=True):
            job.told, job.told_score = True, standing.score
        sweep.save()
        return True

    def _job(self, number: int, suggestion: Sequence[str]) -> Job:
        record, values = self._sweep.record, dict(word.split("=", 1) for word in suggestion)
        words = [_as_word(axis, values[axis.key]) for axis in self._recipe.grid.axes]
        if number >= len(record.jobs):
            job = Job(safe_name(f"{number:03},{','.join(words)}"), words, None)
            try:
                job.config = job_config(self._recipe.checked(words), record.cores_per_job)
            except UsageError as error:
                job.error = str(error)
            record.jobs.append(job)
        elif record.jobs[number].overrides != words:
            raise UsageError(
                f"The search cannot go on: its sampler now proposes {' '.join(words)} for trial {number}. "
                "That happens with another sampler, seed or version of Optuna."
            )
        return record.jobs[number]


def _for_optuna(axis: Axis) -> str:
    """A choice goes by its place, since Optuna takes no lists and Hydra no accents."""
    return f"{axis.key}={axis.interval or f'choice({_places(axis)})'}"


def _places(axis: Axis) -> str:
    return ",".join(map(str, range(len(axis.values))))


def _as_word(axis: Axis, value: str) -> str:
    if not axis.interval:
        return axis.words[int(value)]
    return f"{axis.key}={value if value.lstrip('-').isdecimal() else format(float(value), '.4g')}"


def best_of(sweep: SweepFolder, grid: Grid) -> dict[str, object] | None:
    """The best finished trial, and the command that repeats it."""
    record = sweep.record
    scored = [(score, job) for job in record.jobs if (score := standing_of_job(sweep, job).score) is not None]
    if not scored:
        return None
    config = scored[0][1].config or {}
    score, job = (min if config["score"]["goal"] == "min" else max)(scored, key=lambda pair: pair[0])
    sources = {"--config-dir": record.config_dir, "--config": record.config_file}
    flags = [word for flag, path in sources.items() if path for word in (flag, path)]
    fixed = [word for word in grid.fixed if not word.startswith(("run_dir=", "threads=", "max_minutes="))]
    words = "rlrun", "train", *flags, *fixed, *job.overrides, f"threads={(job.config or {})['threads']}"
    run = str(sweep.run_of(job).path)
    return {"run": run, "score": score, "overrides": job.overrides, "command": shlex.join(words)}
