"""The numbers in an env's `info`, which are logged for each episode."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlrun.core.records import Info

# The key of `info` under which a wrapper on the env's side hands over its bonus.
ENV_BONUS = "wrapper_bonus"

# Three that steer learning, and the clock time of Gymnasium's RecordEpisodeStatistics, which no run repeats.
_NOT_COUNTERS = ("action_mask", "life_lost", ENV_BONUS, "episode.t")
_DEEPEST = 4


def counters_in(info: Mapping[Any, Any]) -> Info:
    """One in a nested dict is named by its path, as in `parts.speed`."""
    return {name: number if math.isfinite(number) else None for name, number in _numbers(info, "", 1)}


def _numbers(info: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if (name := f"{prefix}{key}") in _NOT_COUNTERS:
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1 and value.dtype.kind in "biuf":
            value = value.item()
        if isinstance(value, int | float):
            yield name, float(value) if isinstance(value, float) else int(value)
        elif isinstance(value, Mapping) and depth < _DEEPEST:
            yield from _numbers(value, f"{name}.", depth + 1)
