"""Transitions as a reward bonus reads them, whether they are new or drawn from a replay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array, Rollout

# From a key, and how many of its last channels are wanted (0 for all), to [R, ...].
Reader = Callable[[str, int], Array]


@dataclass(frozen=True)
class Transitions:
    """R transitions. Observations are large, so they are gathered only when asked for."""

    action: Array  # [R, ...]
    reward: Array  # [R], the task's
    env_bonus: Array  # [R]
    read_before: Reader
    read_after: Reader
    acted: Array | None = None  # as in the rollout that they are from

    def before(self, key: str, last_channels: int = 0) -> Array:
        """[R, ...]: one part of the observation in which each transition was made."""
        return self.read_before(key, last_channels)

    def after(self, key: str, last_channels: int = 0) -> Array:
        """[R, ...]: one part of the observation that each transition led to, within its own episode."""
        return self.read_after(key, last_channels)


def transitions_of(rollout: Rollout) -> Transitions:
    """All that were made, in the order T, B, N."""
    rows = rollout.of_transitions
    return Transitions(
        rows(rollout.action),
        rows(rollout.reward),
        rows(rollout.env_bonus),
        lambda key, channels: rows(rollout.observation.arrays[key][:-1, ..., -channels:]),
        lambda key, channels: rows(rollout.next_observation(key, slice(-channels, None))),
        rollout.acted,
    )


def by_step(values: Array, acted: Array | None, lanes: tuple[int, ...]) -> Array:
    """From [R] values of a rollout's transitions to [T, B, N], with 0 for the absent. `lanes` is (B, N)."""
    if acted is None:
        return values.reshape(-1, *lanes)
    spread = np.zeros(acted.shape, values.dtype)
    spread[acted] = values
    return spread
