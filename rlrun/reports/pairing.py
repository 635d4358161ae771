"""Each group's difference from a baseline, over the episodes that both have played."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.intervals import paired_difference
from rlrun.core.records import Array
from rlrun.reports.grouping import Group

RANDOM = "random"


@dataclass(frozen=True)
class Difference:
    baseline: str
    mean: float
    ci95: list[float] | None
    episodes: int
    has_a_lone_seed: bool  # then the interval says nothing about other seeds


def difference(group: Group, baseline: Group | None) -> Difference | None:
    """From a random agent if there is no `baseline`. None if they share no episodes."""
    own, theirs = group.evaluated, baseline.evaluated if baseline else []
    if group is baseline or not own or (baseline and not theirs):
        return None
    count = _shared_length([run.episode_seeds for run in (*own, *theirs)])
    if baseline:
        other = _by_episode(baseline, count)
    else:
        other = np.array([max((run.random_scores for run in own), key=len)[:count]])
    if not (count := other.shape[1]):
        return None
    lone = any(each and not each.is_baseline and len(each.runs) == 1 for each in (group, baseline))
    mean, ci95 = paired_difference(_by_episode(group, count), other)
    return Difference(baseline.name if baseline else RANDOM, mean, ci95, count, lone)


def _shared_length(seeds: list[list[int]]) -> int:
    """A longer evaluation begins with the episodes of a shorter one."""
    count = min(map(len, seeds))
    return count if all(each[:count] == seeds[0][:count] for each in seeds) else 0


def _by_episode(group: Group, count: int) -> Array:
    """[seeds, episodes]. A seed that diverged is spread over the episodes as the others are."""
    played = np.array([run.episode_scores[:count] for run in group.evaluated])
    shape = played.mean(0) - played.mean() if count else played[0]
    return np.array([*played, *(shape + run.score for run in group.diverged)])
