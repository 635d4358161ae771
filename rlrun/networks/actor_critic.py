"""The network of PPO and A2C, and of any runner that builds no other. R is the number of rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.distributions import Distribution, distribution_of
from rlrun.networks.heads import ValueHead
from rlrun.networks.layers import Affine, zeroed
from rlrun.networks.policy import Head, Policy

# A std of 0.6, where the bounds are −1 and 1: most draws are within them, and some reach them.
_FIRST_LOG_STD = -0.5


class ActorCriticPolicy(Policy):
    """Both heads start at zero. A new policy is therefore uniform and worth 0 whatever its inputs' scale,
    and its first rollout doubles as the random play to which the normalisers are fitted.
    """

    def __init__(self, config: NetworkConfig, spec: EnvSpec, value_heads: int, seed: int) -> None:
        super().__init__(config, spec, seed)
        self.action_head = zeroed(nn.Linear(self.actor_size, spec.num_actions))
        self.value_head = ValueHead(self.critic_size, value_heads)
        count = spec.actions.num_continuous
        self.log_std = nn.Parameter(torch.full((count,), _FIRST_LOG_STD)) if count else None

    def forward(
        self,
        parts: list[Tensor],
        action_mask: Tensor,
        memory: Tensor | None = None,
        episode_starts: Tensor | None = None,
    ) -> tuple[Distribution, Tensor, Tensor | None]:
        """π(· | s), [R, H] values on the unit scale, and the next memory."""
        actors, critics, memory = self.features(parts, memory, episode_starts)
        distribution = distribution_of(self.spec.actions, self._score_head()(actors), action_mask)
        return distribution, self.value_head(critics), memory

    def acting_heads(self) -> tuple[Head, Head]:
        return self._score_head(), self.value_head.on_reward_scale()

    def _score_head(self) -> Affine:
        """The log stds are outputs without weights, so they do not depend on the observation."""
        weight, bias = self.action_head.weight, self.action_head.bias
        if self.log_std is None:
            return Affine(weight, bias)
        return Affine(functional.pad(weight, (0, 0, 0, len(self.log_std))), torch.cat([bias, self.log_std]))
