"""Corrects a rollout that older weights played, as decoupled PPO does (Hilton et al., 2022).

The policy μ acted, and π is the one that the update starts from. The rollout gets π's probabilities and
values, so that the trust region lies around π. Each advantage then counts π(a | s) / μ(a | s) times.
"""

from dataclasses import replace

import torch
from torch import Tensor

from rlrun.agents.policy import PolicyAgent
from rlrun.core.records import ActionSpec
from rlrun.core.rollout import Rollout
from rlrun.networks.distributions import recorded_distribution
from rlrun.networks.policy import Policy

# A rare action that has become likely must not outweigh a whole minibatch.
MAX_IMPORTANCE_WEIGHT = 4.0
# At once, so that a batch of images stays in the cache, or within a small GPU's memory.
_ROWS_ON_A_CPU, _ROWS_ON_A_GPU = 32, 512


def without_lag(rollout: Rollout, policy: Policy) -> tuple[Rollout, Tensor]:
    """The rollout as `policy` sees it now, and [T, B, N] importance weights."""
    outputs = {
        name: getattr(rollout, name).clone() for name in ("distribution", "value", "memory", "next_memory")
    }
    fresh = replace(rollout, lag=0, **outputs)
    agent, now = PolicyAgent(policy), fresh.numpy()
    rows = _ROWS_ON_A_CPU if policy.device.type == "cpu" else _ROWS_ON_A_GPU
    length = 1 if policy.memory_size else max(rows // now.reward[0].size, 1)
    for start in range(0, len(now.reward), length):
        if start and policy.memory_size:  # the update unrolls the new weights too
            now.memory[start] = now.next_memory[start - 1] * ~now.first[start, ..., None]
        steps = slice(start, start + length)
        evaluated = agent.evaluate(now.observation.select(steps), now.memory[steps])
        now.distribution[steps], now.value[steps], now.next_memory[steps] = evaluated
    log_ratio = _log_prob(policy.spec.actions, fresh) - _log_prob(policy.spec.actions, rollout)
    return fresh, torch.exp(log_ratio).clamp(max=MAX_IMPORTANCE_WEIGHT).view_as(rollout.reward)


def _log_prob(actions: ActionSpec, rollout: Rollout) -> Tensor:
    """[T × B × N], of the actions that were taken."""
    tensors = rollout.distribution, rollout.observation.action_mask, rollout.action
    distribution, action_mask, action = (each.reshape(rollout.reward.numel(), -1) for each in tensors)
    return recorded_distribution(actions, distribution, action_mask).log_prob(action)
