"""Groups runs that differ only by seed, and names each group by the settings that set it apart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.core.records import Array
from rlrun.reports.reading import LeftOut, ScoredRun, Task
from rlrun.runs.files import short_path
from rlrun.stats.aggregates import interquartile_mean
from rlrun.stats.intervals import Limits, iqm_interval95
from rlrun.stats.wording import counted, with_counts

_PARTS = "env", "runner", "runner.policy", "wrapper", "agent"
_PLACES = {"training": 0, "diverged": 0, "later": 1, "baseline": 2}  # in a table


@dataclass(frozen=True)
class Group:
    naming: dict[str, str]  # the settings that its name is made of
    runs: list[ScoredRun]  # by seed
    method: str = ""  # the same on every env for the same settings
    label: str | None = None  # from --label

    @property
    def name(self) -> str:
        return self.label or as_name(self.naming) or f"env={self.task.env}"

    @property
    def task(self) -> Task:
        return self.runs[0].task

    @property
    def settings(self) -> dict[str, str]:
        return self.runs[0].settings

    @property
    def is_baseline(self) -> bool:
        """An agent that was not trained."""
        return self.runs[0].kind == "baseline"

    @property
    def trained(self) -> list[ScoredRun]:
        return [run for run in self.runs if run.kind in ("training", "later")]

    @property
    def evaluated(self) -> list[ScoredRun]:
        return [run for run in self.runs if run.kind != "diverged"]

    @property
    def diverged(self) -> list[ScoredRun]:
        return [run for run in self.runs if run.kind == "diverged"]

    @property
    def limits(self) -> Limits:
        lows, highs = zip(*(run.limits for run in self.evaluated or self.runs), strict=True)
        return min(*lows, self.scores.min()), max(*highs, self.scores.max())

    @property
    def step(self) -> int:
        """The most of any seed. With `score.target`, seeds end at different steps."""
        return max(run.step for run in self.runs)

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for run in self.runs for label in run.labels))

    @cached_property
    def scores(self) -> Array:
        return np.array([run.score for run in self.runs])

    @property
    def sources(self) -> str:
        """Which evaluations its scores are from."""
        sources = [run.source for run in self.runs]
        return "; ".join(with_counts(sources, "run")) if len(set(sources)) > 1 else sources[0]

    @cached_property
    def iqm(self) -> float:
        return float(interquartile_mean(self.scores))

    @cached_property
    def ci95(self) -> list[float] | None:
        return self.runs[0].ci95 if self.is_baseline else iqm_interval95([self.scores], self.limits)

    @property
    def caution(self) -> str | None:
        if self.diverged:
            return f"{len(self.diverged)} of {counted(len(self.runs), 'seed')} diverged"
        return "the interval is over episodes" if self.is_baseline else caution_for(len(self.runs))


def caution_for(seeds: int) -> str | None:
    return "one seed: no interval" if seeds == 1 else None


def as_name(settings: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def differing_keys(settings: Sequence[dict[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({each.get(key) for each in settings}) > 1]


def grouped(runs: list[ScoredRun]) -> tuple[list[Group], list[LeftOut]]:
    """The same settings, code and seed twice are one sample, so only the newer run counts."""
    by_seed: defaultdict[Any, dict[int, ScoredRun]] = defaultdict(dict)
    repeats = []
    for run in sorted(runs, key=lambda run: run.created, reverse=True):
        kept = by_seed[run.task, frozenset(run.settings.items())].setdefault(run.seed, run)
        if kept is not run:
            reason = f"It has the settings, the code and the seed of {short_path(kept.folder.path)}."
            repeats.append(LeftOut(run.folder.path, "finished", run.step, reason))
    members = [
        _with_the_diverged_scored([seeds[seed] for seed in sorted(seeds)], runs) for seeds in by_seed.values()
    ]
    members.sort(key=lambda each: each[0].kind == "baseline")
    learners, baselines = (
        [each[0].settings for each in members if (each[0].kind == "baseline") == kind]
        for kind in (False, True)
    )
    namings = [
        *_namings(learners),
        *({"agent": own["agent"]} | each for own, each in zip(baselines, _namings(baselines), strict=True)),
    ]
    if baselines:  # beside them, even a lone learner needs a name that says what it is
        namings = [
            picked(each[0].settings, ["runner"] * all(key.startswith("eval.") for key in naming)) | naming
            for naming, each in zip(namings, members, strict=True)
        ]
    groups = [Group(naming, each) for naming, each in zip(namings, members, strict=True)]
    groups.sort(
        key=lambda group: (group.task.env, _PLACES[group.runs[0].kind], _in_natural_order(group.name))
    )
    return [
        replace(group, method=name) for group, name in zip(groups, _method_names(groups), strict=True)
    ], repeats


def _with_the_diverged_scored(seeds: list[ScoredRun], runs: list[ScoredRun]) -> list[ScoredRun]:
    """Such a seed counts as a random agent, or as its group's worst seed if that is worse."""
    task = seeds[0].task
    if all(run.kind != "diverged" for run in seeds):
        return seeds
    others = [run for run in runs if run.task == task and run.kind != "diverged"]
    known = [
        *(run.score for run in seeds if run.kind != "diverged"),
        *(run.random_score for run in others if run.random_score is not None),
    ]
    worst = (min if task.goal == "max" else max)(known or [run.score for run in others])
    return [replace(run, score=worst) if run.kind == "diverged" else run for run in seeds]


def _method_names(groups: list[Group]) -> list[str]:
    """Each group's name apart from its task, so that the same settings have the same name on every env."""
    of_tasks = {
        "env",
        "score.metric",
        "score.goal",
        *(f"eval.{key}" for each in groups for key, _ in each.task.conditions),
        *(key for each in groups for key, _ in each.task.conditions),
    }
    keys: defaultdict[Any, dict[str, None]] = defaultdict(dict)
    chosen = [tuple(group.settings.get(part) for part in _PARTS if part != "env") for group in groups]
    for parts, group in zip(chosen, groups, strict=True):
        keys[parts] |= dict.fromkeys(key for key in group.naming if key not in of_tasks)
    return [
        as_name(picked(group.settings, keys[parts])) or f"runner={group.settings['runner']}"
        for parts, group in zip(chosen, groups, strict=True)
    ]


def _namings(settings: list[dict[str, str]]) -> list[dict[str, str]]:
    """Another part brings other defaults. So a group's other keys are held only against the same parts'."""
    parts = [key for key in _PARTS if key in differing_keys(settings)]
    alike: defaultdict[Any, list[dict[str, str]]] = defaultdict(list)
    for each in settings:
        alike[tuple(map(each.get, parts))].append(each)
    keys = {chosen: [*parts, *differing_keys(members)] for chosen, members in alike.items()}
    return [picked(each, keys[tuple(map(each.get, parts))]) for each in settings]


def picked(settings: dict[str, str], keys: Iterable[str]) -> dict[str, str]:
    return {key: settings[key] for key in keys if key in settings}


def _in_natural_order(name: str) -> list[Any]:
    """So that steps=900 stands before steps=1000."""
    pieces = re.split(r"(\d+\.?\d*(?:e-?\d+)?)", name)
    return [float(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
