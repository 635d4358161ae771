"""Advantages and value targets for a rollout, with one value head for the task and one for a bonus."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from rlrun.agents.policy import PolicyAgent
from rlrun.core.masked import masked_moments
from rlrun.core.protocols import Wrapper
from rlrun.core.records import Metrics
from rlrun.core.returns import generalized_advantages
from rlrun.core.rollout import Rollout
from rlrun.core.transitions import transitions_of
from rlrun.networks.policy import Policy
from rlrun.runners.hidden_critic import HiddenCritic

TASK, BONUS = 0, 1


class Estimate(NamedTuple):
    advantage: Tensor  # [T, B, N]: what the policy follows
    returns: Tensor  # [T, B, N, H]: each value head's target
    metrics: Metrics


def estimate_advantages(
    rollout: Rollout,
    policy: Policy,
    wrapper: Wrapper | None,
    gamma: float,
    gae_lambda: float,
    hidden_critic: HiddenCritic | None = None,
) -> Estimate:
    """A wrapper learns from the rollout here, once it has scored it."""
    value, next_value = rollout.value, next_values(rollout, policy)
    credited, next_task_value = rollout, next_value[..., TASK]
    if policy.spec.team_reward:
        credited, next_task_value = with_leavers_credited(rollout, next_task_value)
    decay = discount_and_trace(credited, gamma, gae_lambda)
    task = generalized_advantages(rollout.reward, value[..., TASK], next_task_value, *decay)
    if hidden_critic:
        task = hidden_critic.corrected(task, rollout, *decay)
    variance, missed = _variances(rollout, task + value[..., TASK], task)
    metrics = {"loss/explained_variance": 1 - missed / variance if variance else 0.0}
    if wrapper is None:
        return Estimate(task, task[..., None] + value, metrics)

    bonus, wrapper_metrics = bonus_of(rollout, wrapper)
    if getattr(wrapper, "across_episodes", True):
        novelty = advantages_across_episodes(rollout, bonus, next_value[-1], wrapper.gamma, gae_lambda)
    else:  # otherwise dying would pay, since it makes everything new again
        decay = discount_and_trace(rollout, wrapper.gamma, gae_lambda)
        novelty = generalized_advantages(bonus, value[..., BONUS], next_value[..., BONUS], *decay)
    from_task, from_bonus = wrapper.task_weight * task, wrapper.bonus_weight * novelty
    task_std, bonus_std = (each**0.5 for each in _variances(rollout, from_task, from_bonus))
    metrics["wrapper/advantage_share"] = bonus_std and bonus_std / (task_std + bonus_std)
    returns = torch.stack([task, novelty], -1) + value
    return Estimate(from_task + from_bonus, returns, metrics | wrapper_metrics)


def bonus_of(rollout: Rollout, wrapper: Wrapper) -> tuple[Tensor, Metrics]:
    """[T, B, N]. The wrapper learns from the rollout once it has scored it."""
    if not rollout.valid.any():  # a vectorised env may spend a whole short rollout on its resets
        return torch.zeros_like(rollout.reward), {}
    bonus, metrics = wrapper.score_then_learn(transitions := transitions_of(rollout))
    return torch.from_numpy(transitions.by_step(bonus)).float(), metrics


def next_values(rollout: Rollout, policy: Policy) -> Tensor:
    """[T, B, N, H]: the value of each `next_observation`. It means nothing after a termination.

    Mostly the next step has it already. The network sees only time-outs, and the rollout's last step.
    """
    values, unseen = rollout.value.roll(-1, 0), rollout.truncated & rollout.valid
    unseen[-1] = True
    rows = unseen.nonzero(as_tuple=True)
    seen, memory = rollout.next_observation.select(rows), rollout.next_memory[rows]
    values[rows] = PolicyAgent(policy).evaluate(seen, memory)[1]
    return values


def discount_and_trace(rollout: Rollout, gamma: float, gae_lambda: float) -> tuple[Tensor, Tensor]:
    """For GAE. A termination or a lost life is worth nothing more, and a time-out bootstraps."""
    return gamma * ~rollout.terminal, gae_lambda * ~(rollout.terminal | rollout.last)


def with_leavers_credited(rollout: Rollout, next_value: Tensor) -> tuple[Rollout, Tensor]:
    """Where the reward is the team's, what it earns later counts for an agent that has left as well.

    Its last transition becomes a time-out, which bootstraps from the mean value of those that play on.
    """
    playing = rollout.next_observation.present | (rollout.truncated & rollout.valid)  # [T, B, N]
    count = playing.sum(-1, keepdim=True)
    teams = (playing * next_value).sum(-1, keepdim=True) / count.clamp(min=1)
    leaves = rollout.terminated & (count > 0)
    return replace(rollout, terminal=rollout.terminal & ~leaves), teams.where(leaves, next_value)


def advantages_across_episodes(
    rollout: Rollout, bonus: Tensor, last_value: Tensor, gamma: float, gae_lambda: float
) -> Tensor:
    """[T, B, N], as if all episodes were one: dying must not look like an end to novelty.

    Where the rollout does not show the agent's next observation, a step bootstraps from its own value.
    """
    value = rollout.value[..., BONUS]
    following = torch.cat([value[1:], last_value[None, ..., BONUS]])
    stays = torch.cat([rollout.observation.present[1:], ~rollout.last[-1:]])
    discount = torch.full_like(bonus, gamma)
    return generalized_advantages(bonus, value, following.where(stays, value), discount, gae_lambda * stays)


def _variances(rollout: Rollout, *values: Tensor) -> list[float]:
    return masked_moments(torch.stack(values, -1).cpu().double(), rollout.valid.cpu()).variance.tolist()
