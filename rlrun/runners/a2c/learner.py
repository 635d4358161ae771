"""Advantage actor-critic: the synchronous form of Mnih et al. (2016), one gradient step a rollout."""

from torch import Tensor

from rlrun.core.masked import standardized
from rlrun.core.protocols import Wrapper
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.normalizers import RunningMoments
from rlrun.runners.actor_critic import ActorCritic
from rlrun.runners.config import ActorCriticConfig

_SCALE_WINDOW = 100  # updates


class A2C(ActorCritic[ActorCriticConfig]):
    SAVED = ("_advantage_moments",)
    # A short rollout's mean error is mostly noise. And under a cost for each step, values that fall only
    # where the agent has been are what draws it elsewhere.
    MEAN_ERROR_SHARE = 0.02

    def __init__(self, config: ActorCriticConfig, policy: ActorCriticPolicy, wrapper: Wrapper | None) -> None:
        super().__init__(config, policy, wrapper)
        self._advantage_moments = RunningMoments((), _SCALE_WINDOW)

    def scaled(self, advantage: Tensor, valid: Tensor) -> Tensor:
        """Standardised by itself, a short rollout in which nothing happens would be all noise."""
        moments = self._advantage_moments
        moments.update(advantage, valid)
        return standardized(advantage, moments.mean, moments.variance)
