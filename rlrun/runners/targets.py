"""Advantages and value targets for a rollout, with one value head for the task and one for a bonus."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rlrun.core.records import Array, Observation, Rollout
from rlrun.core.returns import generalized_advantages

TASK, BONUS = 0, 1


def following_values(rollout: Rollout, value_of: Callable[[Observation, Array], Array]) -> Array:
    """[T, B, N, H]: the value that each move bootstraps from. `value_of` takes an observation and a memory.

    At an ending the task's head reads the episode's last observation. The bonus does not stop at
    endings, so its head reads the first observation of the next episode. An agent that is timed out
    while its team plays on finds its last observation in the next step's place.
    """
    last = value_of(rollout.observation.select(-1), rollout.memory[-1])
    values = np.concatenate([rollout.value[1:], last[None]])
    endings = rollout.endings
    if rollout.truncated[endings.time, endings.env].any():
        values[endings.time, endings.env, :, TASK] = value_of(endings.observation, endings.memory)[..., TASK]
    return values


def with_leavers_credited(rollout: Rollout, next_value: Array) -> tuple[Rollout, Array]:
    """Where the reward is the team's, what it earns later counts for an agent that has left as well.

    That agent's last move becomes a time-out, which bootstraps from the mean value of those that play on.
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


def task_advantages(rollout: Rollout, next_value: Array, gamma: float, gae_lambda: float) -> Array:
    """[T, B, N]. A termination or a lost life is worth nothing more; a time-out bootstraps."""
    over = rollout.terminated | rollout.life_lost
    return generalized_advantages(
        rollout.reward,
        rollout.value[..., TASK],
        next_value[..., TASK],
        discount=gamma * ~over,
        trace=gae_lambda * ~(over | rollout.truncated),
    )


def bonus_advantages(
    rollout: Rollout, bonus: Array, next_value: Array, gamma: float, gae_lambda: float
) -> Array:
    """[T, B, N], as if all episodes were one: dying must not look like an end to novelty.

    Nor must leaving a team, so the move before an absence bootstraps from its own value.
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
