"""A rollout as tensors to train on. R counts its samples, T × B × N, or those of a minibatch."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.core.records import Array, Rollout
from rlrun.core.transitions import by_step
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.distributions import recorded_distribution
from rlrun.networks.policy import Policy
from rlrun.networks.transfer import to_device
from rlrun.runners.advantages import Estimate


class Batch(NamedTuple):
    parts: list[Tensor]  # the observation, each [R, ...]
    memory: Tensor | None  # [S, M], going into each of S sequences
    episode_starts: Tensor | None  # [L, S]: the steps that start from an empty memory
    acted: Tensor | None  # [R] bool, if some agents were absent. On the CPU, so that no GPU is asked for it.
    action_mask: Tensor  # [R, A]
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


@contextlib.contextmanager
def training_samples(
    estimate: Estimate,
    policy: ActorCriticPolicy,
    scaled: Callable[[Array], Array],
    mean_error_share: float = 1.0,
) -> Iterator[Batch]:
    """The rollout as one batch. The policy's running statistics follow it.

    The value head's scale moves first. The normalisers move after the gradient steps, so that those start
    from exactly the policy that acted; only the first rollout fits them beforehand.
    """
    rollout, rows = estimate.rollout, estimate.rollout.of_transitions
    returns, predicted = (
        torch.from_numpy(rows(each)).to(policy.device, torch.float32)
        for each in (estimate.returns, rollout.value)
    )
    policy.value_head.follow_rewards(rows(rollout.reward))
    policy.value_head.rescale(returns, predicted, mean_error_share)
    advantage = by_step(scaled(rows(estimate.advantage)), rollout.acted, rollout.reward.shape[1:])
    samples = whole_rollout(rollout, estimate.importance * advantage, estimate.returns, policy)
    seen, fitted = samples.without_the_absent().parts, policy.normalizers_fitted
    if not fitted:
        policy.update_normalizers(seen)
    yield samples
    if fitted:
        policy.update_normalizers(seen)


def whole_rollout(rollout: Rollout, advantage: Array, returns: Array, policy: ActorCriticPolicy) -> Batch:
    """One sequence for each agent in each env."""
    actions = policy.spec.actions
    columns = torch.from_numpy(actions.columns(rollout.action)).to(policy.device)
    action_mask = as_rows(rollout.observation.action_mask[:-1], policy, torch.bool)
    acted, distribution = rollout.acted, as_rows(rollout.distribution, policy)
    memory = episode_starts = None
    if policy.memory_size:
        opens = np.zeros(rollout.memory.shape[:3], bool)
        opens[rollout.endings.time + 1, rollout.endings.env] = True
        if acted is not None:
            opens[1:] |= ~acted
        memory = as_rows(rollout.memory[:1], policy)
        episode_starts = as_rows(opens[:-1], policy, torch.bool).view(-1, len(memory))
    return Batch(
        parts=policy.rows(rollout.observation.select(slice(-1)).arrays, leading_axes=3),
        memory=memory,
        episode_starts=episode_starts,
        acted=None if acted is None else torch.from_numpy(acted).flatten(),
        action_mask=action_mask,
        columns=columns,
        old_log_probability=recorded_distribution(actions, distribution, action_mask).log_prob(columns),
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
    (rows,) = to_device([sequences.flatten().numpy()], memories.device)
    parts, memory, episode_starts, acted, *fields = whole
    if episode_starts is not None:
        memory, episode_starts = (
            memories[rows[: sequences.shape[1]]],
            episode_starts.flatten()[rows].view(sequences.shape),
        )
    if acted is not None:
        acted = acted[sequences.flatten()]
    chosen = (field.index_select(0, rows) for field in fields)
    return Batch([part.index_select(0, rows) for part in parts], memory, episode_starts, acted, *chosen)
