"""Each group's difference from a baseline, over the episodes that both have played."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.core.records import Array
from rlrun.reports.grouping import Group
from rlrun.reports.reading import ScoredRun
from rlrun.stats.aggregates import by_seed
from rlrun.stats.intervals import paired_difference
from rlrun.stats.wording import first_few
from rlrun.system.user_code import is_file_name

RANDOM = "random"


@dataclass(frozen=True)
class Difference:
    baseline: str
    mean: float
    ci95: list[float] | None
    episodes: int
    has_a_lone_seed: bool  # then the interval says nothing about other seeds


def obstacle(group: Group, baseline: Group) -> str | None:
    """Why the two have not played the same episodes."""
    runs = [*group.evaluated, *baseline.evaluated]
    versions = Counter(name for name, _ in {each for run in runs for each in run.code.items()})
    # Two versions of a rule or of a loss still play the same games.
    named = set(re.findall(r"\w+", " ".join(value for _, value in group.task.conditions)))
    of_the_env = (name for name in versions if not is_file_name(name) or Path(name).stem in named)
    if edited := [name for name in of_the_env if versions[name] > 1]:
        return f"were scored with different versions of {first_few(edited)}"
    if not (group.evaluated and baseline.evaluated and _shared_length([run.episode_seeds for run in runs])):
        return "share no episodes, as happens with another eval.seed"
    return None


def difference(group: Group, baseline: Group | None) -> Difference | None:
    """From a random agent if there is no `baseline`. None if they share no episodes."""
    if group is baseline or not (own := group.evaluated) or (baseline and obstacle(group, baseline)):
        return None
    count = _shared_length([run.episode_seeds for run in (*own, *(baseline.evaluated if baseline else ()))])
    if not baseline:
        count = min(count, max(len(run.random_scores) for run in own))
    if not count:
        return None
    other = _by_episode(baseline, count) if baseline else _of_random_agents(own, count)
    mean, ci95 = paired_difference(
        *(by_seed(each, own[0].episode_seeds[:count]) for each in (_by_episode(group, count), other))
    )
    lone = any(each and not each.is_baseline and len(each.runs) == 1 for each in (group, baseline))
    return Difference(baseline.name if baseline else RANDOM, mean, ci95, count, lone)


def _of_random_agents(runs: list[ScoredRun], count: int) -> Array:
    """[1, episodes] where each run's played the same games, and otherwise a row for each run."""
    rows = np.array([run.random_scores[:count] for run in runs if len(run.random_scores) >= count])
    return rows[:1] if (rows == rows[0]).all() else rows


def _shared_length(seeds: list[list[int]]) -> int:
    """A longer evaluation begins with the episodes of a shorter one."""
    count = min(map(len, seeds))
    return count if all(each[:count] == seeds[0][:count] for each in seeds) else 0


def _by_episode(group: Group, count: int) -> Array:
    """[seeds, episodes]. A seed that diverged is spread over the episodes as the others are."""
    played = np.array([run.episode_scores[:count] for run in group.evaluated])
    shape = played.mean(0) - played.mean()
    return np.array([*played, *(shape + run.score for run in group.diverged)])
