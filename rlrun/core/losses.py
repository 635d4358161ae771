"""Losses as pure functions. R is the number of rows in a minibatch."""

import torch
from torch import Tensor


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """[R] min(r A, clamp(r, 1 − ε, 1 + ε) A), which PPO maximises (Schulman et al., 2017, equation 7)."""
    # Where the clipped term is the lower one it is a constant, and `where` is far quicker to differentiate.
    free, clipped = ratio * advantage, ratio.detach().clamp(1 - clip, 1 + clip).mul_(advantage)
    return torch.where(free <= clipped, free, clipped)
