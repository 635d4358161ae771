"""Transitions as a reward bonus reads them, whether they are new or drawn from a replay."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.records import Array, Observation
from rlrun.core.rollout import Rollout

# From a key, and perhaps how many of its last channels are wanted, to that part as [R, ...].
Reader = Callable[..., Array]


@dataclass(frozen=True)
class Transitions:
    """R transitions. Observations are large, so they are gathered only when asked for."""

    action: Array  # [R, ...]
    reward: Array  # [R], the task's
    env_bonus: Array  # [R]
    before: Reader  # the observation in which each transition was made
    after: Reader  # the one that it led to, within its own episode
    valid: Array  # [T, B, N] bool: where they stand in their rollout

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
        return lambda key, channels=0: observation.arrays[key][..., -channels:][valid]

    readers = reader(played.observation), reader(played.next_observation)
    return Transitions(played.action[valid], played.reward[valid], played.env_bonus[valid], *readers, valid)
