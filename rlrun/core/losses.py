"""Losses as pure functions. R is the number of rows in a minibatch."""

import torch
from torch import Tensor

# Finite, so that an illegal action's 0 × log 0 is 0 and not NaN.
ILLEGAL_LOGIT = -1e9


def masked_log_softmax(logits: Tensor, legal: Tensor) -> Tensor:
    """[R, A] log-probabilities that give illegal actions no weight and no gradient."""
    return torch.where(legal, logits, ILLEGAL_LOGIT).log_softmax(-1)


def mean_entropy(log_probabilities: Tensor) -> Tensor:
    """The mean over [R, A] rows of −Σ p log p."""
    return (log_probabilities.exp() * log_probabilities).sum() / -len(log_probabilities)


def clipped_surrogate_loss(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """−mean min(r A, clamp(r, 1 − ε, 1 + ε) A) over [R] (Schulman et al., 2017, equation 7)."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()
