"""Transitions as a reward bonus reads them, whether they are new or drawn from a replay."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.records import Array, Observation
from rlrun.core.rollout import Rollout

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
    valid: Array  # [T, B, N] bool: where they stand in their rollout

    def before(self, key: str, last_channels: int = 0) -> Array:
        """[R, ...]: one part of the observation in which each transition was made."""
        return self.read_before(key, last_channels)

    def after(self, key: str, last_channels: int = 0) -> Array:
        """[R, ...]: one part of the observation that each transition led to, within its own episode."""
        return self.read_after(key, last_channels)

    def by_step(self, values: Array) -> Array:
        """From a value for each of them to [T, B, N], with 0 where the rollout has no transition."""
        spread = np.zeros(self.valid.shape, values.dtype)
        spread[self.valid] = values
        return spread


def transitions_of(rollout: Rollout[Any]) -> Transitions:
    """The valid ones, in the order T, B, N."""
    played = rollout if isinstance(rollout.valid, np.ndarray) else rollout.numpy()
    valid = played.valid

    def reader(observation: Observation) -> Reader:
        return lambda key, channels: observation.arrays[key][..., -channels:][valid]

    readers = reader(played.observation), reader(played.next_observation)
    return Transitions(played.action[valid], played.reward[valid], played.env_bonus[valid], *readers, valid)
