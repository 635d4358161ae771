"""Features that keep what the agent can affect, and leave out the rest. R counts rows, and F features."""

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

HIDDEN = [128]


class InverseDynamics(BonusModel):
    """An encoder, trained through an inverse model that names the action between two observations."""

    NAME = "inverse model"
    # With a whole stack, the action can be read off the later observation alone.
    NEWEST_FRAME = True

    def __init__(self, config: LearnedBonusConfig, spec: EnvSpec, generator: torch.Generator) -> None:
        super().__init__(config, spec, generator)
        self.view = View(config.observed_keys(spec), spec, self.NEWEST_FRAME)
        self._actions = spec.actions
        part, features, actions = self.view.part, config.features, spec.num_actions
        self.input_specs = [part, part, ArraySpec((actions,))]
        self.normalizer = Normalizer(part) if config.normalize_obs else None
        self.encoder = observation_embedding(part, [] if part.is_image else HIDDEN, features, generator)
        self.inverse_model = Embedding(ArraySpec((2 * features,)), HIDDEN, actions, generator)

    def inputs(self, transitions: Transitions) -> list[Array]:
        """Before, after, and the action as its [R, A] features."""
        action = self._actions.features(transitions.action)
        return [self.view.of(transitions.before), self.view.of(transitions.after), action]

    def update_normalizer(self, *inputs: Tensor) -> None:
        assert self.normalizer is not None
        self.normalizer.update(inputs[1])

    def features(self, rows: Tensor) -> Tensor:
        """[R, F], of a fixed length, so that a bonus cannot grow or fade with the encoder's weights."""
        features = self.encoder(
            self.normalizer(rows) if self.normalizer else rows * plain_scale(self.view.part)
        )
        return features * (features.square().mean(1, keepdim=True) + 1e-5).rsqrt()

    def losses(self, *inputs: Tensor) -> dict[str, Tensor]:
        return self.losses_of_features(self.features(inputs[0]), self.features(inputs[1]), inputs[2])

    def losses_of_features(self, before: Tensor, after: Tensor, action: Tensor) -> dict[str, Tensor]:
        guess = self.inverse_model(torch.cat([before, after], 1))
        return {"inverse_loss": _inverse_loss(self._actions, guess, action)}


def _inverse_loss(actions: ActionSpec, guess: Tensor, action: Tensor) -> Tensor:
    """From two [R, A]: the cross-entropy of the choices, plus the squared error of the continuous values."""
    if actions.mixed:
        (choices, continuous), edge = actions.halves, actions.num_options
        of_choices = _inverse_loss(choices, guess[:, :edge], action[:, :edge])
        return of_choices + _inverse_loss(continuous, guess[:, edge:], action[:, edge:])
    if actions.continuous:
        return functional.mse_loss(guess, action)
    return -(log_softmax_by_choice(guess, actions.groups) * action).sum() / action.sum()
