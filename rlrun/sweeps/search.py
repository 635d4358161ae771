"""A search by Hydra's Optuna sweeper.

Its sampler is seeded. So a resume starts the search anew, and answers the trials that it is asked for again
with what it said the first time.
"""

import contextlib
import logging
import random
import shlex
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rlrun.config.dicts import flattened
from rlrun.config.schema import Config
from rlrun.config.settings import as_typed
from rlrun.config.structuring import to_tree
from rlrun.config.trust import remember
from rlrun.core.errors import Stopped, TrustError, UsageError
from rlrun.runs.folder import safe_name
from rlrun.runs.listing import standing_of_job
from rlrun.runs.sweep_folder import Job, SweepFolder
from rlrun.sweeps.axes import Axis, Grid
from rlrun.sweeps.launching import Launching, Recipe, job_config
from rlrun.system.secrets import word_without_secrets

logger = logging.getLogger(__name__)


_MOST_GRID_VALUES = 10_000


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
    if any(each.eval.env != configs[0].eval.env for each in configs):
        raise UsageError("A search compares scores, so all its trials need the same eval.env.")
    if not all(config.eval.episodes for config in configs):
        raise UsageError("A search needs each trial's score, and eval.episodes=0 gives none.")
    return configs


class Search:
    def __init__(self, recipe: Recipe, launching: Launching, probe: Config) -> None:
        """`probe` is the config of any one trial."""
        self._recipe, self._launching, self._sweep = recipe, launching, launching.sweep
        options = launching.plugins.config.hydra.sweeper
        options.direction, options.n_jobs = f"{probe.score.goal}imize", self._sweep.record.batch_size
        self._axes = fitted_axes(recipe, probe, launching.plugins.samples_a_grid)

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
                random.seed(0)
                sweeper.sweep(list(map(_for_optuna, self._axes)))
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
                random.seed(initial_job_idx + 1)  # Optuna's grid sampler draws from the global generator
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
        words = [_as_word(axis, values[axis.key]) for axis in self._axes]
        if number >= len(record.jobs):
            job = Job(safe_name(f"{number:03},{','.join(map(word_without_secrets, words))}"), words, None)
            try:
                job.config = job_config(self._recipe.checked(words), record.cores_per_job)
                remember(self._sweep.config_of(job), own=self._recipe.gate is None)
            except TrustError:
                raise
            except UsageError as error:
                job.error = str(error)
            record.jobs.append(job)
        elif record.jobs[number].overrides != words:
            raise UsageError(
                f"The search cannot go on: its sampler now proposes {' '.join(words)} for trial {number}. "
                "That happens with another sampler, seed or version of Optuna."
            )
        return record.jobs[number]


def fitted_axes(recipe: Recipe, probe: Config, to_a_grid: bool) -> list[Axis]:
    return [_fitted(axis, probe, to_a_grid) for axis in recipe.grid.axes]


def _fitted(axis: Axis, probe: Config, to_a_grid: bool) -> Axis:
    """An interval on a key that takes whole numbers holds just those, both ends included."""
    if not axis.interval:
        return axis
    # An env's own argument has no declared type, so there only int(...) says so.
    declared = type(flattened(to_tree(probe)).get(axis.key)) is int and not axis.key.startswith("env.kwargs")
    if not (declared or "int(" in axis.interval):
        if to_a_grid:
            raise UsageError(
                f"The grid sampler takes lists of values, and {axis.key}={axis.interval} is none."
            )
        return axis
    low, high = (int(float(end)) for end in axis.values)
    if to_a_grid and high - low >= _MOST_GRID_VALUES:
        raise UsageError(f"{axis.key}={axis.interval} has more than {_MOST_GRID_VALUES:,} values for a grid.")
    if to_a_grid:  # the sweeper would leave out the upper end
        return Axis(axis.key, [str(each) for each in range(low, high + 1)])
    interval = f"int(interval({low},{high}))"
    return replace(axis, interval=f"tag(log,{interval})" if "log" in axis.interval else interval)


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
    fixed = [
        word
        for word in grid.fixed
        if not word.startswith(("run_dir=", "overlap=", "threads=", "max_minutes="))
    ]
    ran_with = sweep.config_of(job).unchecked
    own = [f"{key}={as_typed(ran_with[key])}" for key in ("overlap", "threads")]
    words = "rlrun", "train", *flags, *fixed, *job.overrides, *own
    run = str(sweep.run_of(job).path)
    return {"run": run, "score": score, "overrides": job.overrides, "command": shlex.join(words)}
