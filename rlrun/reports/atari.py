"""Methods across Atari games, where 0 is random play and 1 a human (Agarwal et al., 2021)."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.core.errors import UsageError
from rlrun.core.records import Array
from rlrun.reports.grouping import Group, as_name, caution_for, differing_keys, picked
from rlrun.reports.published import CREDITS, departures, published_scores
from rlrun.stats.aggregates import (
    performance_profile,
    pooled_iqm,
    probability_of_improvement,
)
from rlrun.stats.intervals import iqm_interval95, share_interval95
from rlrun.stats.wording import first_few

PUBLISHED = " (published)"
_MOST_PAIRED = 10


@dataclass(frozen=True)
class Method:
    name: str
    strata: list[Array]  # for each game, its seeds' scores; of a published method, their mean
    credit: str | None = None

    @property
    def short_name(self) -> str:
        return self.name.removesuffix(PUBLISHED)

    @property
    def iqm(self) -> float:
        return float(pooled_iqm(self.strata))

    @property
    def seeds(self) -> int:
        return min(map(len, self.strata))

    @cached_property
    def ci95(self) -> list[float] | None:
        """With one seed of each game, it is over the games."""
        one_each = max(map(len, self.strata)) == 1
        return (
            None
            if self.credit
            else iqm_interval95([np.concatenate(self.strata)] if one_each else self.strata)
        )

    @property
    def caution(self) -> str | None:
        if self.credit:
            return "the IQM of the games' means"
        return (
            "one seed: the interval is over games"
            if self.seeds == 1 and self.ci95
            else caution_for(self.seeds)
        )

    def profile(self, thresholds: Array) -> tuple[Array, Array | None]:
        """[K] shares of runs above the thresholds, and their [2, K] interval."""
        shares = performance_profile(self.strata, thresholds)
        return shares, share_interval95(shares, self.seeds * len(self.strata)) if self.seeds > 1 else None


@dataclass(frozen=True)
class Benchmark:
    games: list[str]
    methods: list[Method]
    departures: list[str]  # sentences on runs that break the published protocol

    @cached_property
    def improvements(self) -> list[dict[str, Any]]:
        """Of the user's best methods over one another. A published one has no single runs to pair."""
        own = sorted((each for each in self.methods if not each.credit), key=lambda each: -each.iqm)
        rows = []
        for first, second in itertools.combinations(own[:_MOST_PAIRED], 2):
            strata = [*first.strata, *second.strata]
            chance, seeds = float(probability_of_improvement(strata)), min(first.seeds, second.seeds)
            # Comparing all pairs of runs varies no more than comparing each run with one other.
            bounds = share_interval95(chance, seeds * len(self.games)).tolist() if seeds > 1 else None
            rows.append({"group": first.name, "against": second.name, "probability": chance, "ci95": bounds})
        return rows

    def scores_on(self, game: str) -> list[float]:
        """In the game's own points: random play's, a human's, and each method's IQM."""
        random, human = (published_scores()[game][name] for name in ("random", "human"))
        shares = (pooled_iqm([each.strata[self.games.index(game)]]) for each in self.methods)
        return [random, human, *(random + float(share) * (human - random) for share in shares)]

    def as_document(self) -> dict[str, Any]:
        fields = "name", "seeds", "iqm", "ci95", "caution", "credit"
        methods = [{name: getattr(each, name) for name in fields} for each in self.methods]
        return {"games": self.games, "methods": methods, "improvements": self.improvements}


def benchmark_of(groups: list[Group], published: list[str], notes: list[str]) -> Benchmark | None:
    groups = [group for group in groups if _is_normalisable(group)]
    games = sorted({group.task.env for group in groups})
    if published and not games:
        raise UsageError(
            "--published sets Atari scores beside yours, and no finished run has the return of such a game."
        )
    if len(games) < 2 and not published:
        return None
    if missing := [game for game in games for name in published[:1] if name not in published_scores()[game]]:
        raise UsageError(
            f"--published has Atari-100k's 26 games, and not {', '.join(missing)}. Leave those runs out."
        )

    methods, departing = [], defaultdict[str, list[str]](list)
    for name, own in _by_method(groups).items():
        if absent := [game for game in games if game not in own]:
            notes.append(f"{name} was not run on {first_few(absent)}, so it has no human-normalised score.")
            continue
        methods.append(Method(name, [human_normalised(game, own[game].scores) for game in games]))
        if len({len(group.runs) for group in own.values()}) > 1:
            notes.append(
                f"{name} has more seeds on some games, which weigh more in its human-normalised IQM."
            )
        differences = dict.fromkeys(
            each for group in own.values() for run in group.evaluated for each in departures(run)
        )
        if published and differences:
            departing["; ".join(differences)].append(name)
    departed = [
        f"Runs of {', '.join(names)} depart from the published methods' protocol, Atari-100k: {what}."
        for what, names in departing.items()
    ]
    notes += departed
    for name in published:
        strata = [human_normalised(game, np.array([published_scores()[game][name]])) for game in games]
        methods.append(Method(name + PUBLISHED, strata, CREDITS[name]))
    return Benchmark(games, methods, departed) if methods else None


def _is_normalisable(group: Group) -> bool:
    task = group.task
    is_return = (task.metric, task.goal, task.foresight) == ("return", "max", False)
    return is_return and task.protocol is not None and task.env in published_scores()


def _by_method(groups: list[Group]) -> dict[str, dict[str, Group]]:
    """Then by game. The same learner under another protocol is another method."""
    rules = [{key: value for key, value in each.task.conditions if key != "env.game"} for each in groups]
    apart = differing_keys(rules)
    methods: defaultdict[str, dict[str, Group]] = defaultdict(dict)
    for group, own in zip(groups, rules, strict=True):
        name = f"{group.method} {as_name(picked(own, apart))}"
        methods[name.strip()][group.task.env] = group
    return methods


def human_normalised(game: str, scores: Array) -> Array:
    random, human = (published_scores()[game][name] for name in ("random", "human"))
    return (scores - random) / (human - random)
