"""A squashed Gaussian actor and twin critics. R is the number of rows, and A of action dimensions."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import EnvSpec
from rlrun.core.seeding import derive_seed
from rlrun.networks.config import NetworkConfig
from rlrun.networks.layers import zeroed
from rlrun.networks.policy import Head, Policy
from rlrun.runners.sac.config import SACConfig
from rlrun.runners.sac.critics import CategoricalTwinCritic, TwinCritic

_LOG_STD_RANGE = -10, 2
_LOG_SQRT_TAU = math.log(math.tau) / 2


class SACNetwork(Policy):
    """The actor starts as the tanh of a unit Gaussian, which is nearly uniform between the bounds."""

    SQUASHED = True

    reward_scale: Tensor  # the critics' unit

    def __init__(self, config: SACConfig, network: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__(replace(network, shared=True), spec, seed)
        self.action_head = zeroed(nn.Linear(self.actor_size, 2 * spec.num_actions))
        critic = CategoricalTwinCritic if config.atoms else TwinCritic
        self.value_head = critic(config, network, spec, derive_seed(seed, "critics"))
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
        critic, edge = self.value_head, -self.spec.num_actions
        return self.reward_scale * critic.joined(critic(features[:, :edge], features[:, edge:]))[:, None]
