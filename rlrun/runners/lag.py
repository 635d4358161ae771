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
# At once, so that a batch of images stays in the cache, or within a small GPU's memory.
_ROWS_ON_A_CPU, _ROWS_ON_A_GPU = 32, 512


def without_lag(rollout: Rollout, agent: PolicyAgent) -> tuple[Rollout, Array]:
    """The rollout as `agent` sees it now, and [T, B, N] importance weights."""
    actions = agent.policy.spec.actions
    now, scores = _unrolled(rollout, agent) if agent.memory_size else _evaluated(rollout, agent)
    distribution = tempered_distribution(actions, scores, rollout.observation.action_mask[:-1], 1)
    # The update takes their logarithm.
    options = distribution[..., : actions.num_options]
    np.maximum(options, np.finfo(np.float32).tiny, out=options)
    now = replace(now, distribution=distribution.astype(np.float32), lag=0)
    log_ratio = _log_prob(actions, now) - _log_prob(actions, rollout)
    return now, log_ratio.exp().clamp(max=MAX_IMPORTANCE_WEIGHT).numpy().reshape(rollout.reward.shape)


def _evaluated(rollout: Rollout, agent: PolicyAgent) -> tuple[Rollout, Array]:
    """The rollout with new values, and [T, B, N, ·] scores."""
    seen, memory = rollout.observation.select(slice(-1)), _by_env(rollout.memory[:-1])
    states = Observation(
        {key: _by_env(array) for key, array in seen.arrays.items()}, _by_env(seen.action_mask)
    )
    size = _ROWS_ON_A_CPU if agent.policy.device.type == "cpu" else _ROWS_ON_A_GPU
    chunks = (slice(start, start + size) for start in range(0, len(memory), size))
    outputs = [agent.evaluate(states.select(rows), memory[rows])[:2] for rows in chunks]
    scores, value = (
        np.concatenate(each).reshape(*rollout.reward.shape, -1) for each in zip(*outputs, strict=True)
    )
    return replace(rollout, value=value), scores


def _unrolled(rollout: Rollout, agent: PolicyAgent) -> tuple[Rollout, Array]:
    """The same with new memories, from the first one on, because the update unrolls the new weights too."""
    memory, value, endings = rollout.memory.copy(), rollout.value.copy(), rollout.endings
    at_endings, scores = endings.memory.copy(), []
    for time in range(len(value)):
        own, value[time], memory[time + 1] = agent.evaluate(rollout.observation.select(time), memory[time])
        scores.append(own)
        ended = endings.env[endings.time == time]
        at_endings[endings.time == time], memory[time + 1, ended] = memory[time + 1, ended], 0
    return replace(
        rollout, value=value, memory=memory, endings=replace(endings, memory=at_endings)
    ), np.array(scores)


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
