"""Advantages and value targets for a rollout, with one value head for the task and one for a bonus."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, Metrics, Observation, Rollout
from rlrun.core.returns import generalized_advantages
from rlrun.core.transitions import by_step, transitions_of
from rlrun.networks.policy import Policy
from rlrun.runners.hidden_critic import HiddenCritic
from rlrun.runners.lag import without_lag

TASK, BONUS = 0, 1


@dataclass(frozen=True)
class Estimate:
    rollout: Rollout
    advantage: Array  # [T, B, N]: what the policy follows
    returns: Array  # [T, B, N, H]: each value head's target
    metrics: Metrics
    importance: Array | float = 1.0  # [T, B, N]: each advantage's weight, if older weights played


def estimate_advantages(
    rollout: Rollout,
    policy: Policy,
    wrapper: Wrapper | None,
    gamma: float,
    gae_lambda: float,
    hidden_critic: HiddenCritic | None = None,
) -> Estimate:
    """A wrapper learns from the rollout here, once it has scored it."""
    critic, rows = PolicyAgent(policy), rollout.of_transitions
    if rollout.lag:
        rollout, importance = without_lag(rollout, critic)
        estimate = estimate_advantages(rollout, policy, wrapper, gamma, gae_lambda, hidden_critic)
        return replace(estimate, importance=importance)
    across_episodes = getattr(wrapper, "across_episodes", True)
    next_value = following_values(rollout, lambda *state: critic.evaluate(*state)[1], 2 - across_episodes)
    played = rollout
    if policy.spec.team_reward:
        rollout, next_value = with_leavers_credited(rollout, next_value)
    task = task_advantages(rollout, next_value, gamma, gae_lambda, hidden_critic)
    variance, missed = rows(task + rollout.value[..., TASK]).var(), rows(task).var()
    metrics = {"loss/explained_variance": float(1 - missed / variance) if variance else 0.0}
    if wrapper is None:
        return Estimate(rollout, task, task[..., None] + rollout.value, metrics)

    bonus, wrapper_metrics = wrapper.score_then_learn(transitions_of(rollout))
    bonus = by_step(bonus, rollout.acted, task.shape[1:])
    advantages_of = bonus_advantages if across_episodes else bonus_advantages_by_episode
    novelty = advantages_of(played, bonus, next_value, wrapper.gamma, gae_lambda)
    from_task, from_bonus = wrapper.task_weight * task, wrapper.bonus_weight * novelty
    spread = rows(from_task).std() + (bonus_spread := rows(from_bonus).std())
    metrics["wrapper/advantage_share"] = float(bonus_spread / spread) if spread else 0.0
    returns = np.stack([task, novelty], -1) + rollout.value
    return Estimate(rollout, from_task + from_bonus, returns, metrics | wrapper_metrics)


def critic_loss(value: Tensor, target: Tensor, wrapper: Wrapper | None) -> Tensor:
    """Over [R, H]. With the bonus alone, the task must not reach the encoder through its value either."""
    if wrapper and not wrapper.task_weight:
        value, target = value[:, BONUS], target[:, BONUS]
    return functional.mse_loss(value, target)


def following_values(
    rollout: Rollout, value_of: Callable[[Observation, Array], Array], ending_heads: int = 1
) -> Array:
    """[T, B, N, H]: the value that each step bootstraps from. `value_of` takes an observation and a memory.

    At an ending the first `ending_heads` read the episode's last observation. A bonus that goes on across
    episodes reads the first observation of the next one. An agent that is timed out
    while its team plays on finds its last observation in the next step's place.
    """
    last = value_of(rollout.observation.select(-1), rollout.memory[-1])
    values = np.concatenate([rollout.value[1:], last[None]])
    endings = rollout.endings
    if rollout.truncated[endings.time, endings.env].any():
        heads = slice(ending_heads)
        values[endings.time, endings.env, :, heads] = value_of(endings.observation, endings.memory)[
            ..., heads
        ]
    return values


def with_leavers_credited(rollout: Rollout, next_value: Array) -> tuple[Rollout, Array]:
    """Where the reward is the team's, what it earns later counts for an agent that has left as well.

    Its last transition becomes a time-out, which bootstraps from the mean value of those that play on.
    """
    if rollout.observation.present is None:
        return rollout, next_value
    playing = rollout.observation.present[1:].copy()  # [T, B, N]
    endings = rollout.endings
    playing[endings.time, endings.env] = (rollout.truncated & ~rollout.terminated)[endings.time, endings.env]
    count = playing.sum(-1, keepdims=True)
    teams = np.where(playing, next_value[..., TASK], 0).sum(-1, keepdims=True) / np.maximum(count, 1)
    leaves, next_value = rollout.terminated & (count > 0), next_value.copy()
    next_value[..., TASK] = np.where(leaves, teams, next_value[..., TASK])
    terminated, truncated = rollout.terminated & ~leaves, rollout.truncated | leaves
    return replace(rollout, terminated=terminated, truncated=truncated), next_value


def task_advantages(
    rollout: Rollout,
    next_value: Array,
    gamma: float,
    gae_lambda: float,
    hidden_critic: HiddenCritic | None = None,
) -> Array:
    """[T, B, N]. A termination or a lost life is worth nothing more; a time-out bootstraps."""
    terminal = rollout.terminated | rollout.life_lost
    discount, trace = gamma * ~terminal, gae_lambda * ~(terminal | rollout.truncated)
    advantage = generalized_advantages(
        rollout.reward, rollout.value[..., TASK], next_value[..., TASK], discount, trace
    )
    return hidden_critic.corrected(advantage, rollout, discount, trace) if hidden_critic else advantage


def bonus_advantages(
    rollout: Rollout, bonus: Array, next_value: Array, gamma: float, gae_lambda: float
) -> Array:
    """[T, B, N], as if all episodes were one: dying must not look like an end to novelty.

    Nor must leaving a team, so the transition before an absence bootstraps from its own value.
    """
    value, present = rollout.value[..., BONUS], rollout.observation.present
    stays = np.ones(bonus.shape, bool) if present is None else present[1:]
    return generalized_advantages(
        bonus,
        value,
        np.where(stays, next_value[..., BONUS], value),
        discount=np.full(bonus.shape, gamma),
        trace=gae_lambda * stays,
    )


def bonus_advantages_by_episode(
    rollout: Rollout, bonus: Array, next_value: Array, gamma: float, gae_lambda: float
) -> Array:
    """[T, B, N], ending as the task's do. Otherwise dying would pay, since it makes everything new again."""
    terminal = rollout.terminated | rollout.life_lost
    discount, trace = gamma * ~terminal, gae_lambda * ~(terminal | rollout.truncated)
    return generalized_advantages(bonus, rollout.value[..., BONUS], next_value[..., BONUS], discount, trace)
