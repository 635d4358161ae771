"""A dueling Q-network (Wang et al., 2016). R is the number of rows."""

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.core.records import Array, EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.distributions import argmax_by_choice
from rlrun.networks.heads import ValueHead
from rlrun.networks.layers import Affine, zeroed
from rlrun.networks.policy import Head, Policy


class QNetwork(Policy):
    """Q(s, a) = V(s) + A(s, a), where a choice's advantages average 0. Several choices add theirs.

    It plays with the advantages as scores, because a softmax over them is one over the Q-values.
    """

    centring: Tensor  # [A, A]: takes each choice's mean off its options

    def __init__(self, config: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__(config, spec, seed)
        self.action_head = zeroed(nn.Linear(self.actor_size, spec.num_actions))
        self.value_head = ValueHead(self.critic_size, 1)
        sizes = [group.stop - group.start for group in spec.actions.groups]
        self.register_buffer("centring", torch.block_diag(*(torch.eye(size) - 1 / size for size in sizes)))

    def forward(self, parts: list[Tensor], action: Tensor) -> Tensor:
        """[R] Q-values of [R, G] actions, on the value head's unit scale."""
        actors, critics, _ = self.features(parts)
        advantages = self.action_head(actors) @ self.centring
        return self.value_head(critics)[:, 0] + advantages.gather(1, action).sum(1)

    def to_reward_scale(self, q: Tensor) -> Tensor:
        return self.value_head.moments.mean + self.value_head.std() * q

    def acting_heads(self) -> tuple[Head, Head]:
        centring = self.centring * self.value_head.std()
        advantages = Affine(centring @ self.action_head.weight, centring @ self.action_head.bias)
        return advantages, self.value_head.on_reward_scale()

    def state_value(self, scores: Array, value: Array, action_mask: Array) -> Array:
        """The best legal action's Q-value."""
        scores = np.where(action_mask, scores, -np.inf)
        return value + sum(scores[..., group].max(-1, keepdims=True) for group in self.spec.actions.groups)

    def greedy_action(self, parts: list[Tensor], action_mask: Tensor) -> Tensor:
        """[R, G]. Centring does not change which option is best."""
        advantages = self.action_head(self.features(parts)[0])
        return argmax_by_choice(advantages.where(action_mask, -torch.inf), self.spec.actions.groups)

    @torch.no_grad()
    def rescale(self, targets: Tensor, predicted: Tensor) -> None:
        """Follow the scale of [R] targets. Differences between Q-values stay as they are."""
        before = self.value_head.std()
        self.value_head.rescale(targets[:, None], predicted[:, None])
        for parameter in self.action_head.parameters():
            parameter.mul_(before / self.value_head.std())
