"""Hindsight experience replay (Andrychowicz et al., 2017). R is the size of a batch.

A transition is replayed as if its goal had been one that the episode went on to achieve.
"""

from typing import Protocol

import numpy as np

from rlrun.core.records import ACHIEVED, DESIRED, Array
from rlrun.core.rollout import Rollout
from rlrun.replay.storage import Storage

HORIZON = 128  # steps; goals are drawn from no further ahead


class Goals(Protocol):
    def reward(self, achieved: Array, desired: Array, own_goal: Array, paid: Array) -> Array: ...

    def terminated(self, achieved: Array, desired: Array) -> Array: ...


def relabel(sequences: Rollout[Array], rows: Array, goal: Array, goals: Goals) -> None:
    """Give those rows of [n, R, 1] sequences the reward and the ending that another goal would have had.

    They become one step long, because their later actions were meant for the real goal.
    """
    first = 0, rows, 0
    achieved, own_goal = (sequences.next_observation.arrays[key][first] for key in (ACHIEVED, DESIRED))
    sequences.valid[1:, rows] = sequences.reward[1:, rows] = False
    sequences.reward[first] = goals.reward(achieved, goal, own_goal, sequences.reward[first])
    # An ending that the real goal does not explain, such as a fall, holds for any goal.
    if (ended := sequences.terminal[first]).any():
        ended[ended] = ~goals.terminated(achieved[ended], own_goal[ended])
    sequences.terminal[first] = goals.terminated(achieved, goal) | ended


def future_goals(storage: Storage, steps: Array, agents: Array, rng: np.random.Generator) -> Array:
    """[R, D]: for each of [R] transitions, what its episode achieved at that step or a later one."""
    future = steps + rng.integers(storage.within_episode(steps, agents, HORIZON).sum(0))
    return storage.sequences(future, agents, 1).next_observation.arrays[ACHIEVED][0, :, 0]
