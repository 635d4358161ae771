"""A squashed Gaussian actor and twin critics. R is the number of rows, and A of action dimensions."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import EnvSpec
from rlrun.core.seeding import derive_seed
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder, dense_layers
from rlrun.networks.layers import zeroed
from rlrun.networks.policy import Head, Policy

_LOG_STD_RANGE = -10, 2
_LOG_SQRT_TAU = math.log(math.tau) / 2


class TwinCritic(nn.Module):
    """Two estimates of Q(s, a). They share an encoder, which passes vectors on as they are."""

    def __init__(
        self, config: NetworkConfig, hidden: list[int], spec: EnvSpec, seed: int, clipped: bool
    ) -> None:
        super().__init__()
        self._clipped = clipped
        generator = torch.Generator().manual_seed(seed)
        # An image's thousands of features are narrowed first, or they would drown the action.
        self.encoder = Encoder(
            config if spec.image_keys else replace(config, hidden=[]), spec.observation, generator
        )
        inputs, dense = self.encoder.size + spec.num_actions, replace(config, hidden=hidden)
        self.twins = nn.ModuleList(
            nn.Sequential(
                *dense_layers(dense, inputs, generator), zeroed(nn.Linear([inputs, *hidden][-1], 1))
            )
            for _ in range(2)
        )

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """[R, 2], from the encoder's features and [R, A] actions."""
        both = torch.cat([features, action], 1)
        return torch.cat([twin(both) for twin in self.twins], 1)

    def joined(self, features: Tensor, action: Tensor) -> Tensor:
        """[R]: the lower estimate if they are clipped, and otherwise their mean."""
        q = self(features, action)
        return q.amin(1) if self._clipped else q.mean(1)

    def raise_by(self, amount: Tensor) -> None:
        """Adds it to every Q-value."""
        for head in self._heads():
            head.bias.detach().add_(amount)

    def multiply_by(self, factor: Tensor) -> None:
        for head in self._heads():
            for parameter in head.parameters():
                parameter.detach().mul_(factor)

    def _heads(self) -> list[nn.Linear]:
        return [twin[-1] for twin in self.twins]  # type: ignore[index]


class SACNetwork(Policy):
    """The actor starts as the tanh of a unit Gaussian, which is nearly uniform between the bounds."""

    SQUASHED = True

    reward_scale: Tensor  # the critics' unit

    def __init__(
        self, config: NetworkConfig, critic_hidden: list[int], spec: EnvSpec, seed: int, clipped: bool = True
    ) -> None:
        super().__init__(replace(config, shared=True), spec, seed)
        self.action_head = zeroed(nn.Linear(self.actor_size, 2 * spec.num_actions))
        self.value_head = TwinCritic(config, critic_hidden, spec, derive_seed(seed, "critics"), clipped)
        self.register_buffer("reward_scale", torch.ones(()))

    def forward(self, inputs: list[Tensor], noise: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
        """From normalised inputs and [R, A] unit noise to a ~ π(· | s), and [R] log π(a | s)."""
        mean, log_std = self._scores(self.encoder(inputs)).chunk(2, 1)
        unbounded = mean + log_std.exp() * noise
        # log(1 − tanh² u), in a form that stays finite for a large u.
        log_slope = 2 * (math.log(2) - unbounded - functional.softplus(-2 * unbounded))
        log_prob = -(noise.square() / 2 + _LOG_SQRT_TAU) - log_std - log_slope
        return unbounded.tanh(), (log_prob * action_mask).sum(1)

    def features(
        self, parts: list[Tensor], memory: Tensor | None = None, episode_starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor, None]:
        """A state's value is the Q-value of its greedy action, so the critics' features end in that."""
        actors = self.encoder(inputs := self.normalized(parts))
        greedy = self.action_head(actors)[:, : self.spec.num_actions].tanh()
        return actors, torch.cat([self.value_head.encoder(inputs), greedy], 1), None

    def acting_heads(self) -> tuple[Head, Head]:
        return self._scores, self._value

    def _scores(self, features: Tensor) -> Tensor:
        mean, log_std = self.action_head(features).chunk(2, 1)
        return torch.cat([mean, log_std.clamp(*_LOG_STD_RANGE)], 1)

    def _value(self, features: Tensor) -> Tensor:
        edge = -self.spec.num_actions
        return self.reward_scale * self.value_head.joined(features[:, :edge], features[:, edge:])[:, None]
