"""Joins stored transitions into n-step ones. R is the size of a batch."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, Arrays
from rlrun.core.transitions import Transitions
from rlrun.replay.storage import Storage


@dataclass(frozen=True)
class NStepBatch:
    """R segments of up to n transitions, each within one episode."""

    first: Array  # [R]: the step at which each starts
    lane: Array  # [R]
    before: Arrays  # each [R, ...]: the first observation
    action: Array  # [R, ...]: the first action
    taken: Array  # [R, n] bool: which of the n transitions belong to the segment
    transitions: Transitions  # those, segment by segment
    after: Arrays  # each [R, ...]: where the last one led
    next_action_mask: Array  # [R, A]
    terminal: Array  # [R] bool: the last one terminated, or lost a life

    def returns(self, gamma: float, wrapper: Wrapper | None = None) -> tuple[Array, Array]:
        """[R] Σ γᵏ rₖ, and the [R] discount of the value of `after`. A bonus is the one it would get now."""
        rewards, reward = np.zeros(self.taken.shape), self.transitions.reward
        if wrapper:
            reward = wrapper.task_weight * reward + wrapper.bonus_weight * wrapper.score(self.transitions)
        rewards[self.taken] = reward
        earned = rewards @ gamma ** np.arange(self.taken.shape[1])
        return earned.astype(np.float32), (gamma ** self.taken.sum(1) * ~self.terminal).astype(np.float32)


def within_episode(storage: Storage, first: Array, lane: Array, n: int) -> Array:
    """[R, n] bool: which of the n steps from each of [R] come before an end, or the newest step."""
    rings = storage.rings
    steps, lanes = first[:, None] + np.arange(n), lane[:, None]
    taken = (steps < storage.steps) & rings["follows"].at(steps, lanes) & ~rings["over"].at(steps - 1, lanes)
    taken[:, 0] = True
    return np.logical_and.accumulate(taken, axis=1)


def n_step_batch(
    storage: Storage, first: Array, lane: Array, n: int, lengths: Array | None = None
) -> NStepBatch:
    """From [R] steps and lanes. A segment is shorter where it meets an end, or where [R] `lengths` say."""
    rings, taken = storage.rings, within_episode(storage, first, lane, n)
    if lengths is not None:
        taken &= np.arange(n) < lengths[:, None]
    steps, lanes = np.broadcast_arrays(first[:, None] + np.arange(n), lane[:, None])
    last = first + taken.sum(1) - 1
    return NStepBatch(
        first=first,
        lane=lane,
        before=storage.observations("before", first, lane),
        action=rings["action"].at(first, lane),
        taken=taken,
        transitions=storage.transitions(steps[taken], lanes[taken]),
        after=storage.observations("after", last, lane),
        next_action_mask=rings["legal_after"].at(last, lane),
        terminal=rings["over"].at(last, lane),
    )
