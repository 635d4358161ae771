"""All that a report says, apart from how it is shown."""

import contextlib
import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rlrun.core.errors import UsageError
from rlrun.core.records import Array
from rlrun.reports.atari import Benchmark, benchmark_of
from rlrun.reports.grouping import Group, as_name, caution_for, differing_keys, grouped
from rlrun.reports.labels import Labels
from rlrun.reports.pairing import RANDOM, Difference, difference, obstacle
from rlrun.reports.published import methods_named
from rlrun.reports.reading import CODE, LeftOut, Task, read_runs
from rlrun.runs.sweep_folder import SweepFolder
from rlrun.stats.aggregates import chance_to_exceed, interquartile_mean
from rlrun.stats.intervals import iqm_interval95
from rlrun.stats.wording import counted, first_few

CAPPED = "episodes were cut off at eval.max_steps, and count with their score so far"
_MOST_DRAWN = 10


@dataclass(frozen=True)
class Contest:
    """The groups of one task."""

    title: str
    groups: list[Group]
    label: str  # of the metric
    baseline: Group | None = None  # None is a random agent

    @property
    def task(self) -> Task:
        return self.groups[0].task

    @property
    def sign(self) -> int:
        return -1 if self.task.goal == "min" else 1

    @property
    def is_capped(self) -> bool:
        return any(run.is_capped for group in self.groups for run in group.runs)

    @cached_property
    def random_score(self) -> float | None:
        scores = [run.random_score for group in self.groups for run in group.runs]
        return fmean(known) if (known := [each for each in scores if each is not None]) else None

    @property
    def best_first(self) -> list[Group]:
        return sorted(self.groups, key=lambda group: -self.sign * group.iqm)

    @cached_property
    def drawn(self) -> list[Group]:
        """The best few: more curves than colours cannot be read."""
        first = sorted(self.best_first, key=lambda group: not (group.is_baseline or group is self.baseline))
        best = {id(group) for group in first[:_MOST_DRAWN]}
        return [group for group in self.groups if id(group) in best]

    def difference_of(self, group: Group) -> Difference | None:
        return difference(group, self.baseline)

    def chance_to_beat(self, first: Group, second: Group) -> float | None:
        """None for unlike evaluations. Only another learner, such as DQN, may have another temperature."""
        same_temp, *same_learner = (
            first.settings.get(key) == second.settings.get(key)
            for key in ("score.temp", "runner", "runner.policy")
        )
        if first is second or (all(same_learner) and not same_temp):
            return None
        return float(chance_to_exceed(self.sign * first.scores, self.sign * second.scores))


@dataclass(frozen=True)
class Overall:
    """One method's normalised score over all tasks."""

    name: str
    envs: list[str]
    runs: int
    iqm: float
    ci95: list[float] | None
    caution: str | None


@dataclass
class Study:
    contests: list[Contest]
    left_out: list[LeftOut]
    overall: list[Overall] = field(default_factory=list)
    atari: Benchmark | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def groups(self) -> list[Group]:
        return [group for contest in self.contests for group in contest.groups]

    @property
    def overall_to_show(self) -> list[Overall]:
        """A method that is alone is the best on every env, and its normalised score says nothing."""
        return self.overall if len({group.method for group in self.groups}) > 1 else []

    @cached_property
    def shared_caution(self) -> str | None:
        """One that holds for every group is said once, and not in each row."""
        cautions = {group.caution for group in self.groups}
        return cautions.pop() if len(cautions) == 1 and len(self.groups) > 1 else None

    @property
    def notes_to_show(self) -> list[str]:
        shared = [f"All {len(self.groups):,} groups, {self.shared_caution}."] * bool(self.shared_caution)
        credits = [
            f"{each.name}: {each.credit}."
            for each in (self.atari.methods if self.atari else ())
            if each.credit
        ]
        return [*shared, *self.notes, *credits]

    def as_document(self) -> dict[str, Any]:
        return {
            "groups": [_row(contest, group) for contest in self.contests for group in contest.groups],
            "normalised": [vars(each) for each in self.overall],
            "human_normalised": self.atari and self.atari.as_document(),
            "comparisons": [
                {"group": first.name, "against": second.name, "probability": chance}
                for contest in self.contests
                for first in contest.drawn
                for second in contest.drawn
                if (chance := contest.chance_to_beat(first, second)) is not None
            ],
            "left_out": [vars(each) | {"run": str(each.run)} for each in self.left_out],
            "notes": self.notes,
        }


def study_of(
    paths: list[Path],
    labels: Sequence[str] = (),
    published: Sequence[str] = (),
    largest: bool = False,
    baseline: str | None = None,
) -> Study:
    published = methods_named(list(published))
    runs, left_out = read_runs(paths, largest)
    groups, repeats = grouped(runs)
    searched = _from_a_search(groups)
    contests = [
        replace(each, groups=each.best_first) if searched else each for each in _contests(groups, labels)
    ]
    study = Study(_with_baselines(contests, baseline), left_out + repeats)
    study.notes += _unpaired(study.contests)
    if searched:
        study.notes.append(
            "The best of a search's scores is too high. Confirm it on other seeds and episodes."
        )
    if edited := _edited_files(groups):
        study.notes.append(f"These runs had different versions of {first_few(edited)}, and are not pooled.")
    if any(group.diverged for group in groups):
        study.notes.append(
            "A seed that diverged counts as a random agent, or as its group's worst if that is worse."
        )
    if crowded := [contest.title for contest in study.contests if len(contest.groups) > _MOST_DRAWN]:
        study.notes.append(
            f"Of {first_few(crowded)}, only the best {_MOST_DRAWN} groups are drawn and paired."
        )
    if capped := [contest.title for contest in study.contests if contest.is_capped]:
        study.notes.append(f"On {first_few(capped)}, {CAPPED}.")
    if count := sum(run.has_larger_evaluation for group in groups for run in group.runs):
        study.notes.append(
            f"`--evaluation largest` would score {counted(count, 'run')} by a later, larger evaluation."
        )
    # Across envs, each run counts once, with the score that its training gave.
    main = [
        each
        for each in study.contests
        if any(run.kind == "training" for group in each.groups for run in group.runs)
    ]
    if len({contest.task.env for contest in main}) > 1:
        study.overall = _overall(main, study.notes)
    study.atari = benchmark_of(
        [group for each in main for group in each.groups if not group.is_baseline], published, study.notes
    )
    return study


def _unpaired(contests: list[Contest]) -> list[str]:
    """Notes on baselines that cannot be compared with some groups."""
    notes = []
    for contest in contests:
        if not (baseline := contest.baseline):
            continue
        causes: defaultdict[str | None, list[str]] = defaultdict(list)
        for group in contest.groups:
            causes[obstacle(group, baseline)].append(group.name)
        notes += [
            f"{first_few(names)} and {baseline.name} {cause}, so they are not paired."
            for cause, names in causes.items()
            if cause
        ]
        others = [each for each in contests if each.task.env == contest.task.env and not each.baseline]
        if others and all(group.is_baseline for group in contest.groups):
            keys = first_few(differing_keys([_facts(contest.task), _facts(others[0].task)]))
            notes.append(f"{baseline.name} was scored with another {keys}, so it has a table of its own.")
    return notes


def _from_a_search(groups: list[Group]) -> bool:
    for folder in {run.folder.path.parent for group in groups for run in group.runs}:
        with contextlib.suppress(UsageError):
            if SweepFolder.is_at(folder) and SweepFolder.open(folder).is_a_search:
                return True
    return False


def _edited_files(groups: list[Group]) -> list[str]:
    versions = {
        (key, value) for group in groups for key, value in group.settings.items() if key.startswith(CODE)
    }
    return sorted(
        key.removeprefix(CODE) for key, count in Counter(key for key, _ in versions).items() if count > 1
    )


def _with_baselines(contests: list[Contest], typed: str | None) -> list[Contest]:
    """By default a contest's best agent that was not trained, and failing that a random one."""

    def chosen(contest: Contest) -> Group | None:
        if typed is None:
            return next((each for each in contest.best_first if each.is_baseline), None)
        whole = [each for each in contest.groups if typed in (each.name, each.method, *each.labels)]
        named = (
            whole
            or [each for each in contest.groups if typed in re.split("[ =]", each.name) + each.name.split()]
            or [each for each in contest.groups if not each.is_baseline and typed == each.settings["runner"]]
        )
        if len(named) > 1:
            raise UsageError(
                f"--baseline {typed} fits {first_few([each.name for each in named])}. Give a whole name."
            )
        return named[0] if named else None

    contests = [replace(each, baseline=chosen(each)) for each in contests]
    if typed not in (None, RANDOM) and not any(each.baseline for each in contests):
        names = dict.fromkeys(group.name for each in contests for group in each.groups)
        raise UsageError(f"--baseline {typed} names no group.\nAllowed: {', '.join([*names, RANDOM])}.")
    return contests


def _contests(groups: list[Group], typed_labels: Sequence[str]) -> list[Contest]:
    by_task: defaultdict[Task, list[Group]] = defaultdict(list)
    for group in groups:
        by_task[group.task].append(group)
    titles = {task: _title(task, list(by_task), members) for task, members in by_task.items()}
    metrics = {task: task.metric.removeprefix("info/") for task in by_task}
    names = [
        *(each.method for each in groups),
        *(each.name for each in groups),
        *titles.values(),
        *metrics.values(),
    ]
    labels = Labels(typed_labels, [*names, *(task.env for task in by_task)])

    contests = []
    for task, members in by_task.items():
        methods = [labels.of(each.name if labels.has(each.name) else each.method) for each in members]
        named = (
            [replace(each, method=name, label=name) for each, name in zip(members, methods, strict=True)]
            if typed_labels
            else members
        )
        for name, count in Counter(group.method for group in named).items():
            if count > 1 and len({group.method for group in members}) == len(members):
                raise UsageError(f"--label gives {count} groups on {titles[task]} the one name {name}.")
        title = (
            labels.of(titles[task])
            if labels.has(titles[task])
            else labels.of(task.env) + titles[task].removeprefix(task.env)
        )
        contests.append(Contest(title, named, labels.of(metrics[task])))
    return contests


def _facts(task: Task) -> dict[str, str]:
    return dict(task.conditions) | {"score.metric": task.metric, "score.goal": task.goal}


def _title(task: Task, tasks: list[Task], groups: list[Group]) -> str:
    apart = differing_keys([_facts(each) for each in tasks if each.env == task.env])
    held_out = next((run.eval_env for group in groups for run in group.runs if run.eval_env), "")
    apart = [key for key in apart if f"{key}=" not in held_out]
    details = [
        held_out,
        *[f"protocol {task.protocol}"] * bool(task.protocol),
        as_name({key: value for key, value in _facts(task).items() if key in apart}),
        *["with foresight"] * task.foresight,
    ]
    return ", ".join(filter(None, [task.env, *details]))


def _overall(contests: list[Contest], notes: list[str]) -> list[Overall]:
    """On each task, 0 is the random agent's score and 1 the best group's."""
    strata: defaultdict[str, list[tuple[Contest, Array]]] = defaultdict(list)
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for contest in contests:
        low, high = contest.random_score, contest.best_first[0].iqm
        if low is None or contest.sign * (high - low) <= 0:
            cause = "There is no random agent's score" if low is None else "No group beats the random agent"
            causes[cause].append(contest.title)
            continue
        for group in contest.groups:
            strata[group.method].append((contest, (group.scores - low) / (high - low)))
    notes += [
        f"{cause} on {first_few(titles)}, which cannot be normalised." for cause, titles in causes.items()
    ]

    def tasks_of(results: list[tuple[Contest, Array]]) -> set[Task]:
        # Foresight comes with the agent, and makes no further task that the others would have to play.
        return {contest.task._replace(foresight=False) for contest, _ in results}

    tasks = set().union(*map(tasks_of, strata.values()))
    if len({task.env for task in tasks}) < 2:
        return []
    overall = []
    for name, results in strata.items():
        if tasks_of(results) != tasks:
            notes.append(
                f"{name} was not run on every env, with each of its settings, so it has no normalised score."
            )
            continue
        if any(contest.task.foresight for contest, _ in results):
            notes.append(f"{name} plays with foresight, so it has no normalised score.")
            continue
        titles, scores = [contest.title for contest, _ in results], [each for _, each in results]
        pooled = np.concatenate(scores)
        iqm, caution = float(interquartile_mean(pooled)), caution_for(min(map(len, scores)))
        if len(set(map(len, scores))) > 1:
            notes.append(f"{name} has more seeds on some envs, which weigh more in its normalised score.")
        tops = [
            next(each for own, each in strata[contest.best_first[0].method] if own is contest)
            for contest, _ in results
        ]
        overall.append(Overall(name, titles, len(pooled), iqm, _against_the_best(iqm, scores, tops), caution))
    return overall


def _against_the_best(iqm: float, scores: list[Array], tops: list[Array]) -> list[float] | None:
    """The interval of normalised `scores`. The 1 of their scale is itself estimated, from `tops`."""
    own, top = iqm_interval95(scores), iqm_interval95(tops)
    if not (own and top) or all(map(operator.is_, scores, tops)):
        return own
    margin = iqm * (top[1] - top[0]) / 2
    return [iqm - math.hypot(iqm - own[0], margin), iqm + math.hypot(own[1] - iqm, margin)]


def _row(contest: Contest, group: Group) -> dict[str, Any]:
    return {
        "name": group.name,
        "env": contest.title,
        "metric": group.task.metric,
        "goal": group.task.goal,
        "temp": float(group.settings["score.temp"]),
        "step": group.step,
        "labels": group.labels,
        "runs": [str(run.folder.path) for run in group.runs],
        "seeds": [run.seed for run in group.runs],
        "scores": group.scores.tolist(),
        "evaluations": [{"file": run.evaluation or None, "episodes": run.episodes} for run in group.runs],
        "iqm": group.iqm,
        "ci95": group.ci95,
        "diverged": [run.seed for run in group.diverged],
        "random": contest.random_score,
        "difference": (gap := contest.difference_of(group)) and vars(gap),
        "caution": group.caution,
    }
