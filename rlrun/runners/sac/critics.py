"""SAC's twin critics. R is the number of rows, A of action dimensions, and K of a twin's outputs."""

import functools
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder, dense_layers
from rlrun.networks.layers import zeroed
from rlrun.networks.precision import at_the_runs_precision
from rlrun.networks.support import Support
from rlrun.runners.sac.config import SACConfig
from rlrun.runners.sac.reward_scale import LARGEST_RETURN


class _Twin(nn.Sequential):
    """Hidden layers, and a head."""

    def forward(self, rows: Tensor) -> Tensor:
        *hidden, head = self

        def features(rows: Tensor) -> Tensor:
            return functools.reduce(lambda rows, layer: layer.forward(rows), hidden, rows)

        return head.forward(at_the_runs_precision(features, rows, rows.device))


class TwinCritic(nn.Module):
    """Two estimates of Q(s, a). They share an encoder, which passes vectors on as they are."""

    def __init__(self, config: SACConfig, network: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__()
        self._clipped = config.clipped_double_q
        generator = torch.Generator().manual_seed(seed)
        # An image's thousands of features are narrowed first, or they would drown the action.
        self.encoder = Encoder(
            network if spec.image_keys else replace(network, hidden=[]), spec.observation, generator
        )
        inputs, dense = self.encoder.size + spec.num_actions, replace(network, hidden=config.critic_hidden)
        width, outputs = [inputs, *dense.hidden][-1], config.atoms or 1
        self.twins = nn.ModuleList(
            _Twin(*dense_layers(dense, inputs, generator), zeroed(nn.Linear(width, outputs)))
            for _ in range(2)
        )

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """[2, R, K] outputs, from the encoder's features and [R, A] actions."""
        both = torch.cat([features, action], 1)
        return torch.stack([twin(both) for twin in self.twins])

    def q_values(self, outputs: Tensor) -> Tensor:
        """[2, R]"""
        return outputs[..., 0]

    def joined(self, outputs: Tensor) -> Tensor:
        """[R]: the lower Q-value if they are clipped, and otherwise their mean."""
        q = self.q_values(outputs)
        return q.amin(0) if self._clipped else q.mean(0)

    def target(self, next_outputs: Tensor, n_step_return: Tensor, discount: Tensor) -> Tensor:
        """[R] y = `n_step_return` + `discount` × Q(s', a')"""
        return n_step_return + discount * self.joined(next_outputs)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(outputs[..., 0], target.expand(2, -1))

    def multiply_by(self, factor: Tensor) -> None:
        """Every Q-value."""
        for twin in self.twins:
            for parameter in twin[-1].parameters():  # type: ignore[index]
                parameter.detach().mul_(factor)


class CategoricalTwinCritic(TwinCritic):
    """Each twin gives the logits of the return's distribution, as in SimbaV2 (Lee et al., 2025)."""

    def __init__(self, config: SACConfig, network: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__(config, network, spec, seed)
        self.support = Support(config.atoms or 0, LARGEST_RETURN)

    def q_values(self, outputs: Tensor) -> Tensor:
        return self.support.mean(outputs)

    def target(self, next_outputs: Tensor, n_step_return: Tensor, discount: Tensor) -> Tensor:
        """[R, K]: the distribution of y, by the twin with the lower mean, or by both."""
        probabilities = next_outputs.softmax(2)
        first, second = probabilities @ self.support.atoms
        share = (second < first).float()[:, None] if self._clipped else 0.5
        return self.support.backed_up(probabilities[0].lerp(probabilities[1], share), n_step_return, discount)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """The cross-entropy."""
        return (outputs.log_softmax(2) * target).sum() / (-2 * len(target))

    def multiply_by(self, factor: Tensor) -> None:
        """The atoms are tied to the unit, so these critics learn a change of it."""
