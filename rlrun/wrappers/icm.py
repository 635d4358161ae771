"""The intrinsic curiosity module (Pathak et al., 2017). R is the number of rows, F of features."""

import torch
from torch import Tensor
from torch.nn import functional

from rlrun.core.records import ActionSpec, Array, ArraySpec, EnvSpec
from rlrun.core.transitions import Transitions
from rlrun.networks.distributions import log_softmax_by_choice
from rlrun.networks.normalizers import Normalizer
from rlrun.wrappers.config import LearnedBonusConfig
from rlrun.wrappers.embedding import Embedding, observation_embedding, plain_scale
from rlrun.wrappers.learned import BonusModel
from rlrun.wrappers.view import View

_HIDDEN = [128]


class ICM(BonusModel):
    """How badly a forward model foresees the next features. Only the inverse model, which names the action,
    trains the encoder, so the features keep what the agent can affect and leave out the rest.
    """

    NAME = "ICM"

    def __init__(self, config: LearnedBonusConfig, spec: EnvSpec, generator: torch.Generator) -> None:
        super().__init__(config, spec, generator)
        # The whole stack: what comes next depends on motion.
        self._view = View(config.observed_keys(spec), spec, newest_frame=False)
        self._actions = spec.actions
        part, features, actions = self._view.part, config.features, spec.num_actions
        self.input_specs = [part, part, ArraySpec((actions,))]
        self.normalizer = Normalizer(part) if config.normalize_obs else None
        self.encoder = observation_embedding(part, [] if part.is_image else _HIDDEN, features, generator)
        self.inverse_model = Embedding(ArraySpec((2 * features,)), _HIDDEN, actions, generator)
        self.forward_model = Embedding(ArraySpec((features + actions,)), _HIDDEN, features, generator)

    def inputs(self, transitions: Transitions) -> list[Array]:
        """Before, after, and the action as its [R, A] features."""
        action = self._actions.features(transitions.action)
        return [self._view.of(transitions.before), self._view.of(transitions.after), action]

    def update_normalizer(self, *inputs: Tensor) -> None:
        assert self.normalizer is not None
        self.normalizer.update(inputs[1])

    def forward(self, before: Tensor, after: Tensor, action: Tensor) -> Tensor:
        return self._forward_errors(self._features(before), self._features(after), action)

    def losses(self, *inputs: Tensor) -> dict[str, Tensor]:
        before, after, action = self._features(inputs[0]), self._features(inputs[1]), inputs[2]
        guess = self.inverse_model(torch.cat([before, after], 1))
        inverse = _inverse_loss(self._actions, guess, action)
        forward = self._forward_errors(before.detach(), after.detach(), action).mean()
        return {"inverse_loss": inverse, "forward_loss": forward}

    def _features(self, rows: Tensor) -> Tensor:
        """[R, F], of a fixed length, so that the bonus cannot grow or fade with the encoder's weights."""
        features = self.encoder(
            self.normalizer(rows) if self.normalizer else rows * plain_scale(self._view.part)
        )
        return features * (features.square().mean(1, keepdim=True) + 1e-5).rsqrt()

    def _forward_errors(self, before: Tensor, after: Tensor, action: Tensor) -> Tensor:
        """[R]: the mean squared error of the foreseen change in the features."""
        # A one-hot action is small beside the features, and would be ignored, so it is scaled to their norm.
        change = self.forward_model(torch.cat([before, action * before.shape[1] ** 0.5], 1))
        return functional.mse_loss(before + change, after, reduction="none").mean(1)


def _inverse_loss(actions: ActionSpec, guess: Tensor, action: Tensor) -> Tensor:
    """From two [R, A]: the cross-entropy of the choices, plus the squared error of the continuous values."""
    if actions.mixed:
        (choices, continuous), edge = actions.halves, actions.num_options
        of_choices = _inverse_loss(choices, guess[:, :edge], action[:, :edge])
        return of_choices + _inverse_loss(continuous, guess[:, edge:], action[:, edge:])
    if actions.continuous:
        return functional.mse_loss(guess, action)
    return -(log_softmax_by_choice(guess, actions.groups) * action).sum() / action.sum()
