"""A rollout as rows to train on. R counts them: T × B × N, or those of a minibatch."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.distributions import recorded_distribution
from rlrun.networks.transfer import to_device


class Batch(NamedTuple):
    """Its rows are L steps of S sequences, step by step."""

    inputs: list[Tensor]  # for the policy: `parts`, or what `Policy.prepared` has made of them
    observations: list[Tensor]  # of the whole rollout
    rows: Tensor | slice  # [R]: this batch's among them
    memory: Tensor | None  # [S, M], going into each sequence
    first: Tensor | None  # [L, S]: the steps that start from an empty memory
    weight: Tensor  # [R]: each valid row's share of a mean, and 0 for the others
    valid: Tensor  # [R] bool
    action_mask: Tensor  # [R, A]
    action: Tensor  # [R, G or A]
    old_log_probability: Tensor  # [R]
    advantage: Tensor  # [R]
    target: Tensor  # [R, H], on the value head's unit scale

    @property
    def parts(self) -> list[Tensor]:
        """The observation, each [R, ...]."""
        return [part[self.rows] for part in self.observations]

    def mean(self, values: Tensor) -> Tensor:
        """Of [R] values, over the valid rows."""
        return self.weight.dot(values)


def whole_rollout(rollout: Rollout, advantage: Tensor, returns: Tensor, policy: ActorCriticPolicy) -> Batch:
    """One sequence for each agent in each env. `advantage` is [T, B, N], and `returns` [T, B, N, H]."""
    parts, valid = policy.rows(rollout.observation.arrays, rollout.valid)
    tensors = rollout.observation.action_mask, rollout.action, rollout.distribution, advantage, returns
    rows = [each.flatten(0, 2) for each in (*tensors, rollout.memory[:1], rollout.first)]
    action_mask, action, distribution, advantage, returns, memory, first = to_device(rows, policy.device)
    action = action.view(len(action), -1)
    log_probability = recorded_distribution(policy.spec.actions, distribution, action_mask).log_prob(action)
    target = policy.value_head.to_unit_scale(returns)
    played = valid, action_mask, action, log_probability
    whole = Batch(parts, parts, slice(None), None, None, _shares([valid])[0], *played, advantage, target)
    return whole._replace(memory=memory, first=first.view(-1, len(memory))) if policy.memory_size else whole


def cut_into_sequences(steps: int, agents: int, longest: int) -> Tensor:
    """[L, S] row numbers that cover `steps` steps of each agent. They overlap a little if they must."""
    count = math.ceil(steps / longest)
    length = math.ceil(steps / count)
    starts = np.linspace(0, steps - length, count).round().astype(np.int64)
    times = np.arange(length)[:, None] + starts
    return torch.from_numpy(times[:, :, None] * agents + np.arange(agents)).flatten(1)


def minibatches(whole: Batch, memories: Tensor, pieces: list[Tensor]) -> Iterator[Batch]:
    """One for each [L, S] piece of row numbers. `memories` [R, M] went into the rows as they were played."""
    inputs, observations, _, memory, first, _, *fields = whole
    rows = [sequences.flatten() for sequences in pieces]
    # The small fields of all minibatches are gathered at once, which saves calls.
    order, sizes = torch.cat(rows), [len(each) for each in rows]
    valid, *others = (field.index_select(0, order).split(sizes) for field in fields)
    for sequences, own, *small in zip(pieces, rows, _shares(valid), valid, *others, strict=True):
        if whole.first is not None:
            memory, first = memories[sequences[0]], whole.first.flatten()[sequences]
        read = type(inputs)(part.index_select(0, own) for part in inputs)
        yield Batch(read, observations, own, memory, first, *small)


def _shares(masks: Sequence[Tensor]) -> list[Tensor]:
    """For each batch. Averaged over the replicas, they give each valid row of any the same weight."""
    counts = REDUCER.sum(torch.stack([valid.sum() for valid in masks])).clamp(min=1) / REDUCER.group.size
    return [valid / count for valid, count in zip(masks, counts, strict=True)]
