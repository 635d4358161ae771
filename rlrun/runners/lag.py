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
# Of observations and features at once, so that a batch stays in the cache, or within a small GPU's memory.
_BYTES_ON_A_CPU, _BYTES_ON_A_GPU = 500_000, 10_000_000


def reevaluated(rollout: Rollout, policy: Policy) -> Rollout:
    """With the distributions, values and memories that `policy` gives now."""
    agent, pieces = PolicyAgent(policy), list[tuple[Tensor, ...]]()
    length = 1 if policy.memory_size else _steps_at_once(rollout, policy)
    for start in range(0, len(rollout.reward), length):
        steps = slice(start, start + length)
        memory = rollout.memory[steps]
        if start and policy.memory_size:  # the update unrolls the new weights too
            memory = pieces[-1][-1] * ~rollout.first[steps, ..., None]
        pieces.append((memory, *agent.evaluate(rollout.observation.select(steps), memory)))
    before, distribution, value, after = map(torch.cat, zip(*pieces, strict=True))
    return replace(rollout, distribution=distribution, value=value, memory=before, next_memory=after, lag=0)


@torch.no_grad()
def with_values(rollout: Rollout, policy: Policy) -> Rollout:
    """For a rollout whose agent has spared a critic that shares no layer with the actor."""
    assert policy.critic_encoder
    (_, head), (parts, _) = policy.acting_heads(), policy.rows(rollout.observation.arrays, rollout.valid)
    rows = _steps_at_once(rollout, policy) * rollout.valid[0].numel()
    pieces = zip(*(part.split(rows) for part in parts), strict=True)
    with torch.inference_mode():  # in float32, as all values are
        features = (policy.critic_encoder(policy.normalized([*piece])) for piece in pieces)
        values = [*map(head, features)]
    return replace(rollout, value=torch.cat(values).to(rollout.valid.device).view(*rollout.valid.shape, -1))


def _steps_at_once(rollout: Rollout, policy: Policy) -> int:
    room = _BYTES_ON_A_CPU if policy.device.type == "cpu" else _BYTES_ON_A_GPU
    step_bytes = sum(each[0].nbytes for each in rollout.observation.arrays.values())
    step_bytes += 4 * rollout.valid[0].numel() * (policy.actor_size + policy.critic_size)
    return max(room // step_bytes, 1)


def importance_weights(actions: ActionSpec, now: Rollout, played: Rollout) -> Tensor:
    """[T, B, N]"""
    log_ratio = _log_prob(actions, now) - _log_prob(actions, played)
    return log_ratio.exp().clamp(max=MAX_IMPORTANCE_WEIGHT).view_as(now.reward)


def _log_prob(actions: ActionSpec, rollout: Rollout) -> Tensor:
    """[T × B × N], of the actions that were taken."""
    tensors = rollout.distribution, rollout.observation.action_mask, rollout.action
    distribution, action_mask, action = (each.reshape(rollout.reward.numel(), -1) for each in tensors)
    return recorded_distribution(actions, distribution, action_mask).log_prob(action)
