"""A rollout as tensors to train on. R counts its samples, T × B × N, or those of a minibatch."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.core.losses import recorded_log_probability
from rlrun.core.records import Array, Rollout
from rlrun.networks.policy import Policy


class Batch(NamedTuple):
    parts: list[Tensor]  # the observation, each [R, ...]
    memory: Tensor | None  # [S, M], going into each of S sequences
    fresh: Tensor | None  # [L, S]: the steps that start from an empty memory
    acted: Tensor | None  # [R] bool, if some agents were absent
    legal: Tensor  # [R, A]
    columns: Tensor  # [R, G or A]: the action
    old_log_probability: Tensor  # [R]
    advantage: Tensor  # [R]
    target: Tensor  # [R, H], on the value head's unit scale

    def without_the_absent(self) -> "Batch":
        """For losses and statistics. Its rows are no longer sequences."""
        parts, _, _, acted, *fields = self
        if acted is None:
            return self
        return Batch([part[acted] for part in parts], None, None, None, *(field[acted] for field in fields))


def as_rows(array: Array, policy: Policy, dtype: torch.dtype = torch.float32) -> Tensor:
    """[T, B, N, ...] to [R, ...] on the policy's device."""
    return torch.from_numpy(array).flatten(0, 2).to(policy.device, dtype)


def whole_rollout(rollout: Rollout, advantage: Array, returns: Array, policy: Policy) -> Batch:
    """One sequence for each agent in each env."""
    actions = policy.spec.actions
    columns = torch.from_numpy(actions.columns(rollout.action)).to(policy.device)
    legal = as_rows(rollout.observation.action_mask[:-1], policy, torch.bool)
    acted, distribution = rollout.acted, as_rows(rollout.distribution, policy)
    memory = fresh = None
    if policy.memory_size:
        opens = np.zeros(rollout.memory.shape[:3], bool)
        opens[rollout.endings.time + 1, rollout.endings.env] = True
        if acted is not None:
            opens[1:] |= ~acted
        memory = as_rows(rollout.memory[:1], policy)
        fresh = as_rows(opens[:-1], policy, torch.bool).view(-1, len(memory))
    return Batch(
        parts=policy.rows(rollout.observation.select(slice(-1)).arrays, leading_axes=3),
        memory=memory,
        fresh=fresh,
        acted=None if acted is None else as_rows(acted, policy, torch.bool),
        legal=legal,
        columns=columns,
        old_log_probability=recorded_log_probability(actions, distribution, legal, columns),
        advantage=as_rows(advantage, policy),
        target=policy.value_head.to_unit_scale(as_rows(returns, policy)),
    )


def cut_into_sequences(steps: int, lanes: int, longest: int) -> Tensor:
    """[L, S] row numbers that cover `steps` steps of each lane. They overlap a little if they must."""
    count = math.ceil(steps / longest)
    length = math.ceil(steps / count)
    starts = np.linspace(0, steps - length, count).round().astype(np.int64)
    times = np.arange(length)[:, None] + starts
    return torch.from_numpy(times[:, :, None] * lanes + np.arange(lanes)).flatten(1)


def minibatch(whole: Batch, memories: Tensor, sequences: Tensor) -> Batch:
    """The rows in [L, S] `sequences`. `memories` [R, M] is what went into each row when it was played."""
    rows = sequences.flatten()
    parts, memory, fresh, acted, *fields = whole
    if fresh is not None:
        memory, fresh = memories[sequences[0]], fresh.flatten()[sequences]
    if acted is not None:
        acted = acted[rows]
    chosen = (field.index_select(0, rows) for field in fields)
    return Batch([part.index_select(0, rows) for part in parts], memory, fresh, acted, *chosen)
