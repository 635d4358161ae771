"""A Q-network that predicts the return's distribution (C51; Bellemare et al., 2017).

R is the number of rows, A of options, G of choices in an action, and K of atoms.
"""

from dataclasses import replace

import torch
from torch import Tensor

from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.policy import Head
from rlrun.networks.support import Support
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import Fit, QNetwork


class CategoricalQNetwork(QNetwork):
    """The value and the advantages add up as logits. With several choices, each learns the whole return."""

    def __init__(self, config: DQNConfig, network: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__(config, replace(network, shared=True), spec, seed)
        self.support = Support(config.atoms or 0, config.largest_return)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """From normalised inputs to [R, A, K] logits."""
        return self._logits(self.encoder(inputs))

    def _logits(self, features: Tensor) -> Tensor:
        advantages = self.action_head(features).unflatten(1, (self.spec.num_actions, -1))
        return self.value_head(features)[:, None] + self.centred(advantages.mT).mT

    def advantages(self, outputs: Tensor) -> Tensor:
        return self.centred(self.support.mean(outputs))

    def entropy(self, log_policy: Tensor) -> Tensor:
        """A state is worth the mean of its choices' soft values."""
        return super().entropy(log_policy) / len(self.spec.actions.groups)

    def target(
        self, outputs: Tensor, probabilities: Tensor, reward: Tensor, by_choice: Tensor, discount: Tensor
    ) -> Tensor:
        """[R, G or 1, K]: the distribution of y.

        A choice gets its own term alone. Nothing would cancel the others', and its values would sink.
        """
        mixture = (probabilities[:, None] @ outputs.softmax(2))[:, 0] / len(self.spec.actions.groups)
        return torch.stack(
            [self.support.backed_up(mixture, reward + own, discount) for own in by_choice.unbind(1)], 1
        )

    def fit(self, outputs: Tensor, action: Tensor, target: Tensor) -> Fit:
        logits = outputs.take_along_dim(self.options_of(action)[..., None], 1)  # [R, G, K]
        cross_entropy = -(target * logits.log_softmax(2)).sum(2).mean(1)
        divergence = cross_entropy.detach() + target.xlogy(target).sum(2).mean(1)
        return Fit(cross_entropy, divergence, self.support.mean(logits.detach()).mean(1))

    def acting_heads(self) -> tuple[Head, Head]:
        return self._scores, self._value

    def _scores(self, features: Tensor) -> Tensor:
        """The choices share the advantages out, so that with the value they add up to one return."""
        return self.advantages(self._logits(features)) / (
            len(self.spec.actions.groups) * self.value_head.unit
        )

    def _value(self, features: Tensor) -> Tensor:
        q = self.support.mean(self._logits(features))
        return torch.stack([q[:, group].mean(1) for group in self.spec.actions.groups], 1).mean(1, True)

    def rescale(self, targets: Tensor, predicted: Tensor, importance: Tensor | None = None) -> None:
        """The atoms are fixed, on the rewards' scale."""
