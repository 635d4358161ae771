"""Advantage actor-critic: the synchronous form of Mnih et al. (2016), one gradient step a rollout."""

import numpy as np
import torch
from torch import Tensor

from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, Rollout, State
from rlrun.networks.normalizers import RunningMoments
from rlrun.networks.policy import Policy
from rlrun.runners.actor_critic import ActorCritic
from rlrun.runners.config import A2CConfig
from rlrun.runners.samples import Batch

_SCALE_WINDOW = 100  # updates


class A2C(ActorCritic):
    # A short rollout's mean error is mostly noise. And under a cost for each step, values that fall only
    # where the agent has been are what draws it elsewhere.
    MEAN_ERROR_SHARE = 0.02

    def __init__(self, config: A2CConfig, policy: Policy, wrapper: Wrapper | None) -> None:
        super().__init__(config, policy, wrapper)
        self._advantage_moments = RunningMoments((), _SCALE_WINDOW)

    def scaled(self, advantage: Array) -> Array:
        """Standardised by itself, a short rollout in which nothing happens would be all noise."""
        moments = self._advantage_moments
        moments.update(torch.from_numpy(advantage))
        return (advantage - moments.mean.item()) / (np.sqrt(moments.variance.item()) + 1e-8)

    def batches(self, whole: Batch, rollout: Rollout) -> list[Batch]:
        return [whole]

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        return -(log_probability * batch.advantage).mean()

    def policy_loss_by_hand(self, log_probability: Array, batch: Batch) -> tuple[float, Array]:
        slopes = batch.advantage.numpy() / -len(log_probability)
        return float(slopes.dot(log_probability)), slopes

    def state_dict(self) -> State:
        return super().state_dict() | {"advantage_moments": self._advantage_moments.state_dict()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._advantage_moments.load_state_dict(state["advantage_moments"])
