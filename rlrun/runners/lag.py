"""Corrects a rollout that older weights played, as decoupled PPO does (Hilton et al., 2022).

The policy μ acted, and π is the one that the update starts from. The rollout gets π's probabilities and
values, so that the trust region lies around π. Each advantage then counts π(a | s) / μ(a | s) times.
"""

from dataclasses import replace

import numpy as np
import torch

from rlrun.agents.policy import PolicyAgent
from rlrun.core.records import ActionSpec, Array, Observation, Rollout
from rlrun.core.sampling import tempered_distribution
from rlrun.networks.distributions import recorded_distribution

# A rare action that has become likely must not outweigh a whole minibatch.
MAX_IMPORTANCE_WEIGHT = 4.0
_ROWS_ON_A_CPU = 32  # at once, so that a batch of images stays in the cache


def without_lag(rollout: Rollout, agent: PolicyAgent) -> tuple[Rollout, Array]:
    """The rollout as `agent` sees it now, and [T, B, N] importance weights. Memory stays as it was played."""
    actions, lanes = agent.policy.spec.actions, rollout.reward.shape
    seen = rollout.observation.select(slice(-1))
    arrays = {key: _by_env(array) for key, array in seen.arrays.items()}
    states, memory = Observation(arrays, _by_env(seen.action_mask)), _by_env(rollout.memory[:-1])
    size = _ROWS_ON_A_CPU if agent.policy.device.type == "cpu" else len(memory)
    chunks = (slice(start, start + size) for start in range(0, len(memory), size))
    outputs = [agent.evaluate(states.select(rows), memory[rows])[:2] for rows in chunks]
    scores, value = (np.concatenate(each).reshape(*lanes, -1) for each in zip(*outputs, strict=True))

    distribution = tempered_distribution(actions, scores, seen.action_mask, 1).astype(np.float32)
    now = replace(rollout, distribution=distribution, value=value, lag=0)
    log_ratio = _log_prob(actions, now) - _log_prob(actions, rollout)
    return now, log_ratio.exp().clamp(max=MAX_IMPORTANCE_WEIGHT).numpy().reshape(lanes)


def _by_env(array: Array) -> Array:
    """[T, B, ...] to [T × B, ...]"""
    return array.reshape(len(array) * array.shape[1], *array.shape[2:])


def _log_prob(actions: ActionSpec, rollout: Rollout) -> torch.Tensor:
    """[T × B × N], of the actions that were taken."""
    recorded, mask = (
        torch.from_numpy(each).flatten(0, 2)
        for each in (rollout.distribution, rollout.observation.action_mask[:-1])
    )
    columns = torch.from_numpy(actions.columns(rollout.action))
    return recorded_distribution(actions, recorded, mask).log_prob(columns)
