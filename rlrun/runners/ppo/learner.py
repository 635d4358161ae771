"""Proximal policy optimisation (Schulman et al., 2017). R is the number of rows in a minibatch."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rlrun.core.losses import clipped_surrogate
from rlrun.core.protocols import Wrapper
from rlrun.core.records import LazyMetrics
from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.transfer import to_device
from rlrun.runners.actor_critic import ActorCritic
from rlrun.runners.hidden_critic import HIDDEN_STATE, HiddenCritic
from rlrun.runners.ppo.config import PPOConfig
from rlrun.runners.samples import Batch, cut_into_sequences, minibatches


class PPO(ActorCritic[PPOConfig]):
    SAVED = "_rng", "_hidden_critic"

    def __init__(
        self, config: PPOConfig, policy: ActorCriticPolicy, wrapper: Wrapper | None, seed: int
    ) -> None:
        super().__init__(config, policy, wrapper)
        self._rng = REDUCER.own_rng(seed, "minibatches")
        size = policy.spec.privileged.get(HIDDEN_STATE, 0) * config.hidden_critic
        self._hidden_critic = HiddenCritic(size) if size else None
        self._ratios: list[tuple[Tensor, Tensor]] = []  # of each minibatch in this update, with their weights

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        self._ratios = []
        metrics = super().update(rollout, progress)
        if not self._ratios:  # a subclass has another `policy_loss`
            return metrics
        ratio, weight = map(torch.cat, zip(*self._ratios, strict=True))
        weight /= len(self._ratios)
        return {
            **metrics,
            "loss/approx_kl": weight.dot(ratio - 1 - ratio.clamp(min=1e-30).log()),
            "loss/clip_fraction": weight.dot(((ratio - 1).abs() > self.config.clip).float()),
        }

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        ratio = (log_probability - batch.old_log_probability).exp()  # [R]
        self._ratios.append((ratio.detach(), batch.weight))
        return -batch.mean(clipped_surrogate(ratio, batch.advantage, self.config.clip))

    def batches(self, whole: Batch, rollout: Rollout) -> Iterator[Batch]:
        """Each epoch shuffles single steps, or with memory short sequences of them."""
        config, policy = self.config, self.policy
        longest = config.sequence_length if policy.memory_size else 1
        sequences = cut_into_sequences(len(rollout.reward), rollout.reward[0].numel(), longest)
        length, count = sequences.shape
        order = np.concatenate([self._rng.permutation(count) for _ in range(config.epochs)])
        memories, shuffled = to_device([rollout.memory.flatten(0, 2), sequences[:, order]], policy.device)
        per_epoch = min(math.ceil(count * REDUCER.group.size / max(config.batch_size // length, 1)), count)
        pieces = [piece for epoch in shuffled.split(count, 1) for piece in epoch.tensor_split(per_epoch, 1)]
        return minibatches(whole, memories, pieces)
