"""A dueling Q-network (Wang et al., 2016), in the shape of a policy. R is the number of rows."""

import numpy as np
import torch
from torch import Tensor

from rlrun.core.records import Array, EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.policy import Policy


class QPolicy(Policy):
    """Q(s, a) = value + score of a, where a choice's scores average 0. Several choices add their scores.

    A softmax over the scores is therefore one over the Q-values.
    """

    centring: Tensor  # [A, A]: takes each choice's mean off its options

    def __init__(self, config: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__(config, spec, value_heads=1, seed=seed)
        sizes = [group.stop - group.start for group in spec.actions.groups]
        self.register_buffer("centring", torch.block_diag(*(torch.eye(size) - 1 / size for size in sizes)))

    def action_weights(self, reward_scale: bool) -> tuple[Tensor, Tensor]:
        centring = self.centring * self.value_head.deviation() if reward_scale else self.centring
        return centring @ self.action_head.weight, centring @ self.action_head.bias

    def state_value(self, scores: Array, value: Array, legal: Array) -> Array:
        """The best legal action's Q-value."""
        scores = np.where(legal, scores, -np.inf)
        return value + sum(scores[..., group].max(-1, keepdims=True) for group in self.spec.actions.groups)

    def best_columns(self, scores: Tensor, legal: Tensor) -> Tensor:
        """[R, G]: where the best legal option of each choice stands."""
        scores = torch.where(legal, scores, -torch.inf)
        return torch.stack(
            [scores[:, group].argmax(1) + group.start for group in self.spec.actions.groups], 1
        )

    @torch.no_grad()
    def rescale(self, targets: Tensor, predicted: Tensor) -> None:
        """Follow the scale of [R] targets. Differences between Q-values stay as they are."""
        before = self.value_head.deviation()
        self.value_head.rescale(targets[:, None], predicted[:, None])
        for parameter in self.action_head.parameters():
            parameter.mul_(before / self.value_head.deviation())


def q_values(scores: Tensor, value: Tensor, columns: Tensor) -> Tensor:
    """[R] Q-values of the actions in [R, G] `columns`."""
    return value[:, 0] + scores.gather(1, columns).sum(1)
