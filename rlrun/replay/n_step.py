"""Joins each replayed sequence into one n-step transition. R is the size of a batch."""

from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, X
from rlrun.core.rollout import Rollout
from rlrun.core.transitions import transitions_of


@dataclass(slots=True)
class ReplayBatch(Generic[X]):
    observation: dict[str, X]  # each [R, ...]
    next_observation: dict[str, X]  # the one to bootstrap from, up to n steps later
    action_mask: X  # [R, A]
    next_action_mask: X  # [R, A]
    action: X  # [R, G or A]
    n_step_return: X  # [R]: Σ γᵏ rₖ
    discount: X  # [R]: that of the value of `next_observation`
    extras: dict[str, X] = field(default_factory=dict)  # the learner's own


def n_step_batch(sequences: Rollout[Array], gamma: float, wrapper: Wrapper | None = None) -> ReplayBatch:
    """From [n, R, 1] sequences. A bonus is the one that the wrapper would give now."""
    reward, (length, count, _) = sequences.reward, sequences.reward.shape
    if wrapper:
        transitions = transitions_of(sequences)
        bonus = transitions.by_step(wrapper.score(transitions))
        reward = wrapper.task_weight * reward + wrapper.bonus_weight * bonus
    lengths = sequences.valid[..., 0].sum(0)
    first, last = (0, slice(None), 0), (lengths - 1, np.arange(count), 0)
    before, after = sequences.observation.select(first), sequences.next_observation.select(last)
    return ReplayBatch(
        before.arrays,
        after.arrays,
        before.action_mask,
        after.action_mask,
        sequences.action[first].reshape(count, -1),
        n_step_return=(gamma ** np.arange(length) @ reward[..., 0]).astype(np.float32),
        discount=(gamma**lengths * ~sequences.terminal[last]).astype(np.float32),
    )
