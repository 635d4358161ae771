"""Hindsight experience replay (Andrychowicz et al., 2017). R is the size of a batch.

A transition is replayed as if its goal had been one that the episode went on to achieve.
"""

from typing import Protocol

import numpy as np

from rlrun.core.records import ACHIEVED, DESIRED, Array
from rlrun.replay.n_step import NStepBatch, n_step_batch, within_episode
from rlrun.replay.storage import Storage

HORIZON = 128  # steps; goals are drawn from no further ahead


class Goals(Protocol):
    def reward(self, achieved: Array, desired: Array, own_goal: Array, paid: Array) -> Array: ...

    def terminated(self, achieved: Array, desired: Array) -> Array: ...


def hindsight_batch(
    storage: Storage, first: Array, lane: Array, n: int, share: float, goals: Goals, rng: np.random.Generator
) -> NStepBatch:
    """As `n_step_batch`. A row with a new goal is one step long: the later actions were meant for another."""
    relabelled = rng.random(len(first)) < share
    batch = n_step_batch(storage, first, lane, n, lengths=np.where(relabelled, 1, n))
    if not relabelled.any():
        return batch
    first, lane = first[relabelled], lane[relabelled]
    future = first + rng.integers(within_episode(storage, first, lane, HORIZON).sum(1))
    goal, achieved = storage.reader("after", future, lane)(ACHIEVED, 0), batch.after[ACHIEVED][relabelled]

    own_goal = batch.after[DESIRED][relabelled]
    batch.before[DESIRED][relabelled] = batch.after[DESIRED][relabelled] = goal
    reward, terminal = batch.transitions.reward, batch.terminal
    rows = relabelled[batch.taken.nonzero()[0]]
    reward[rows] = goals.reward(achieved, goal, own_goal, reward[rows])
    # An ending that the real goal does not explain, such as a fall, holds for any goal.
    if (ended := terminal[relabelled]).any():
        ended[ended] = ~goals.terminated(achieved[ended], own_goal[ended])
    terminal[relabelled] = goals.terminated(achieved, goal) | ended
    return batch
