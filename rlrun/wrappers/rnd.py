"""Random network distillation (Burda et al., 2018). R is the number of rows."""

import torch
from torch import Tensor
from torch.nn import functional

from rlrun.core.records import Array, EnvSpec
from rlrun.core.transitions import Transitions
from rlrun.networks.normalizers import RunningMoments
from rlrun.wrappers.config import LearnedBonusConfig
from rlrun.wrappers.embedding import observation_embedding, plain_scale
from rlrun.wrappers.learned import BonusModel
from rlrun.wrappers.view import View

_INPUT_CLIP = 5.0


class RND(BonusModel):
    """How badly a trained predictor matches a fixed random target on the next observation."""

    NAME = "RND"

    def __init__(self, config: LearnedBonusConfig, spec: EnvSpec, generator: torch.Generator) -> None:
        super().__init__(config, spec, generator)
        # Only the newest frame of a stack is new.
        self.view = View(config.observed_keys(spec), spec, newest_frame=True)
        part = self.view.part
        self.input_specs = [part]
        self._whitens = config.normalize_obs
        # The predictor is a layer deeper than the target, so that it can fit it.
        hidden = [] if part.is_image else [128]
        self.target = observation_embedding(part, hidden, config.features, generator).requires_grad_(False)
        self.predictor = observation_embedding(part, [*hidden, 128], config.features, generator)
        self.moments = RunningMoments(part.shape)
        # For images, one grey level: a pixel that flickers by less is not news.
        self._min_variance = 1.0 if part.is_image else 1e-8

    def inputs(self, transitions: Transitions) -> list[Array]:
        return [self.view.of(transitions.after)]

    def update_normalizer(self, *inputs: Tensor) -> None:
        self.moments.update(inputs[0])

    def forward(self, reached: Tensor) -> Tensor:
        """[R]: the mean squared difference."""
        rows = reached.to(torch.float32, copy=True)
        if self._whitens:
            scale = self.moments.variance.clamp(min=self._min_variance).rsqrt_()
            rows.sub_(self.moments.mean).mul_(scale).clamp_(-_INPUT_CLIP, _INPUT_CLIP)
        else:
            rows *= plain_scale(self.view.part)
        return functional.mse_loss(self.predictor(rows), self.target(rows), reduction="none").mean(1)

    def losses(self, *inputs: Tensor) -> dict[str, Tensor]:
        return {"predictor_loss": self(*inputs).mean()}
