"""Proximal policy optimisation (Schulman et al., 2017)."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rlrun.core.losses import clipped_surrogate_loss
from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, Metrics, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.networks.policy import Policy
from rlrun.runners.actor_critic import ActorCritic
from rlrun.runners.config import PPOConfig
from rlrun.runners.samples import Batch, as_rows, cut_into_sequences, minibatch


class PPO(ActorCritic):
    _config: PPOConfig

    def __init__(self, config: PPOConfig, policy: Policy, wrapper: Wrapper | None, seed: int) -> None:
        super().__init__(config, policy, wrapper)
        self._rng = derive_rng(seed, "minibatches")
        self._ratios: list[Tensor] = []  # of the update in progress

    def scaled(self, advantage: Array) -> Array:
        return (advantage - advantage.mean()) / (advantage.std() + 1e-8)

    def batches(self, whole: Batch, rollout: Rollout) -> Iterator[Batch]:
        config, policy = self._config, self._policy
        longest = config.sequence_length if policy.memory_size else 1
        sequences = cut_into_sequences(len(rollout.reward), rollout.reward[0].size, longest).to(policy.device)
        memories = as_rows(rollout.memory[:-1], policy)
        count = sequences.shape[1]
        for _ in range(config.epochs):
            order = torch.from_numpy(self._rng.permutation(count)).to(policy.device)
            for chosen in order.tensor_split(math.ceil(count / max(config.batch_size // len(sequences), 1))):
                yield minibatch(whole, memories, sequences.index_select(1, chosen))

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        ratio = (log_probability - batch.old_log_probability).exp()
        self._ratios.append(ratio.detach())
        return clipped_surrogate_loss(ratio, batch.advantage, self._config.clip)

    def policy_loss_by_hand(self, log_probability: Array, batch: Batch) -> tuple[float, Array]:
        ratio, clip = np.exp(log_probability - batch.old_log_probability.numpy()), self._config.clip
        self._ratios.append(torch.from_numpy(ratio))
        weights = batch.advantage.numpy() / -len(ratio)
        free, clipped = ratio * weights, np.minimum(np.maximum(ratio, 1 - clip), 1 + clip) * weights
        return float(np.maximum(free, clipped).sum()), free * (free >= clipped)

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        self._ratios = []
        metrics = super().update(rollout, progress)
        ratio = torch.cat(self._ratios)
        return metrics | {
            "loss/approx_kl": (ratio - 1 - ratio.clamp(min=1e-30).log()).mean().item(),
            "loss/clip_fraction": ((ratio - 1).abs() > self._config.clip).float().mean().item(),
        }

    def state_dict(self) -> State:
        return super().state_dict() | {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._rng.bit_generator.state = state["rng"]
