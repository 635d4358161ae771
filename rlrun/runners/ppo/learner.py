"""Proximal policy optimisation (Schulman et al., 2017). R is the number of rows in a minibatch."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rlrun.core.losses import clipped_surrogate_loss
from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, LazyMetrics, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.runners.actor_critic import ActorCritic
from rlrun.runners.hidden_critic import HiddenCritic
from rlrun.runners.ppo.config import PPOConfig
from rlrun.runners.samples import Batch, as_rows, cut_into_sequences, minibatch


class PPO(ActorCritic[PPOConfig]):
    def __init__(
        self, config: PPOConfig, policy: ActorCriticPolicy, wrapper: Wrapper | None, seed: int
    ) -> None:
        super().__init__(config, policy, wrapper)
        self._rng = derive_rng(seed, "minibatches")
        size = policy.spec.hidden_size * config.hidden_critic
        self._hidden_critic = HiddenCritic(size) if size else None
        self._ratios: list[Tensor] = []  # of each minibatch in the present update

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        self._ratios = []
        metrics = super().update(rollout, progress)
        if not self._ratios:  # a subclass has another `policy_loss`
            return metrics
        ratio = torch.cat(self._ratios)
        return {
            **metrics,
            "loss/approx_kl": (ratio - 1 - ratio.clamp(min=1e-30).log()).mean(),
            "loss/clip_fraction": ((ratio - 1).abs() > self.config.clip).float().mean(),
        }

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        ratio = (log_probability - batch.old_log_probability).exp()  # [R]
        self._ratios.append(ratio.detach())
        return clipped_surrogate_loss(ratio, batch.advantage, self.config.clip)

    def scaled(self, advantage: Array) -> Array:
        """Standardised over the whole rollout. The ε shrinks with tiny rewards."""
        epsilon = 1e-8 * min(float(np.abs(advantage).max()) or 1, 1)
        return (advantage - advantage.mean()) / (advantage.std() + epsilon)

    def batches(self, whole: Batch, rollout: Rollout) -> Iterator[Batch]:
        """Each epoch shuffles single steps, or with memory short sequences of them."""
        config, policy = self.config, self.policy
        longest = config.sequence_length if policy.memory_size else 1
        sequences = cut_into_sequences(len(rollout.reward), rollout.reward[0].size, longest)
        memories = as_rows(rollout.memory[:-1], policy)
        length, count = sequences.shape
        for _ in range(config.epochs):
            order = torch.from_numpy(self._rng.permutation(count))
            for chosen in order.tensor_split(math.ceil(count / max(config.batch_size // length, 1))):
                yield minibatch(whole, memories, sequences.index_select(1, chosen))

    def state_dict(self) -> State:
        hidden = {"hidden_critic": self._hidden_critic.state_dict()} if self._hidden_critic else {}
        return super().state_dict() | {"rng": self._rng.bit_generator.state, **hidden}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._rng.bit_generator.state = state["rng"]
        if self._hidden_critic:
            self._hidden_critic.load_state_dict(state["hidden_critic"])
