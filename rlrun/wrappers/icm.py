"""The intrinsic curiosity module (Pathak et al., 2017). R is the number of rows, F of features."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from rlrun.core.records import ArraySpec, EnvSpec
from rlrun.wrappers.config import LearnedBonusConfig
from rlrun.wrappers.embedding import Embedding
from rlrun.wrappers.inverse_dynamics import HIDDEN, InverseDynamics


class ICM(InverseDynamics):
    """How badly a forward model foresees the next features."""

    NAME = "ICM"
    NEWEST_FRAME = False  # what comes next depends on motion
    # The paper's β / (1 − β). The forward loss trains the encoder too. Otherwise the features keep what
    # nobody can foresee, such as the next view after a turn, and the bonus pays for that for ever.
    LOSS_WEIGHTS: ClassVar[dict[str, float]] = {"forward_loss": 0.25}

    def __init__(self, config: LearnedBonusConfig, spec: EnvSpec, generator: torch.Generator) -> None:
        super().__init__(config, spec, generator)
        inputs = ArraySpec((config.features + spec.num_actions,))
        self.forward_model = Embedding(inputs, HIDDEN, config.features, generator)

    def forward(self, before: Tensor, after: Tensor, action: Tensor) -> Tensor:
        return self._forward_errors(self.features(before), self.features(after), action)

    def losses_of_features(self, before: Tensor, after: Tensor, action: Tensor) -> dict[str, Tensor]:
        inverse = super().losses_of_features(before, after, action)
        return inverse | {"forward_loss": self._forward_errors(before, after, action).mean()}

    def _forward_errors(self, before: Tensor, after: Tensor, action: Tensor) -> Tensor:
        """[R]: the mean squared error of the foreseen change in the features."""
        # A one-hot action is small beside the features, and would be ignored, so it is scaled to their norm.
        change = self.forward_model(torch.cat([before, action * before.shape[1] ** 0.5], 1))
        return functional.mse_loss(before + change, after, reduction="none").mean(1)
