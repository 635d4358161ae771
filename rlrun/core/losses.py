"""Losses as pure functions. R is the number of rows in a minibatch."""

import math

import torch
from torch import Tensor

from rlrun.core.records import ActionSpec

# Finite, so that an illegal action's 0 × log 0 is 0 and not NaN.
ILLEGAL_LOGIT = -1e9
_LOG_SQRT_TAU = math.log(math.tau) / 2


def log_probability_and_entropy(
    actions: ActionSpec, scores: Tensor, legal: Tensor, columns: Tensor
) -> tuple[Tensor, Tensor]:
    """[R] log π(a | s) of the actions in `columns`, and the mean entropy. An action's parts are independent.

    Illegal options, and amounts that an agent does not have, get no weight and no gradient.
    """
    if actions.mixed:
        first, second = (
            log_probability_and_entropy(*half) for half in _halves(actions, scores, legal, columns)
        )
        return first[0] + second[0], first[1] + second[1]
    if actions.continuous:
        mean, log_deviation = scores.chunk(2, 1)
        entropy = ((log_deviation + _LOG_SQRT_TAU + 0.5) * legal).sum(1).mean()
        return _gaussian_log_density(columns, mean, log_deviation, legal), entropy
    log_probabilities = log_softmax_by_choice(actions, torch.where(legal, scores, ILLEGAL_LOGIT))
    return log_probabilities.gather(1, columns).sum(1), mean_entropy(log_probabilities)


def recorded_log_probability(
    actions: ActionSpec, distribution: Tensor, legal: Tensor, columns: Tensor
) -> Tensor:
    """[R] log π(a | s) under the distribution that the actions were drawn from."""
    if actions.mixed:
        first, second = (
            recorded_log_probability(*half) for half in _halves(actions, distribution, legal, columns)
        )
        return first + second
    if actions.continuous:
        mean, deviation = distribution.chunk(2, 1)
        return _gaussian_log_density(columns, mean, deviation.log(), legal)
    return distribution.gather(1, columns).log().sum(1)


def _halves(
    actions: ActionSpec, scores: Tensor, legal: Tensor, columns: Tensor
) -> list[tuple[ActionSpec, Tensor, Tensor, Tensor]]:
    """The arguments for a mixed action's choices, and those for its amounts."""
    (choices, amounts), edge, count = actions.halves, actions.num_options, len(actions.choices)
    return [
        (choices, scores[:, :edge], legal[:, :edge], columns[:, :count].long()),
        (amounts, scores[:, edge:], legal[:, edge:], columns[:, count:]),
    ]


def log_softmax_by_choice(actions: ActionSpec, logits: Tensor) -> Tensor:
    """[R, A] log-probabilities, each among the options of its own choice."""
    if not actions.choices:
        return logits.log_softmax(-1)
    return torch.cat([logits[:, group].log_softmax(-1) for group in actions.groups], 1)


def _gaussian_log_density(amounts: Tensor, mean: Tensor, log_deviation: Tensor, used: Tensor) -> Tensor:
    standardised = (amounts - mean) / log_deviation.exp()
    return -((standardised.square() / 2 + log_deviation + _LOG_SQRT_TAU) * used).sum(1)


def mean_entropy(log_probabilities: Tensor) -> Tensor:
    """The mean over [R, A] rows of −Σ p log p."""
    return (log_probabilities.exp() * log_probabilities).sum() / -len(log_probabilities)


def clipped_surrogate_loss(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """−mean min(r A, clamp(r, 1 − ε, 1 + ε) A) over [R] (Schulman et al., 2017, equation 7)."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
