"""Muon (Jordan et al., 2024): momentum whose singular values are all moved to about 1 before the step.

A rare feature, such as a ball in one place, then learns as fast as a common one.
"""

import math

import torch
from torch import Tensor

_MOMENTUM = 0.9
# Each iteration maps a singular value x to a x + b x³ + c x⁵.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
# The root mean square of a typical Adam step, so that one learning rate serves both (Liu et al., 2025).
_STEP_SIZE = 0.2


def orthogonalized(matrix: Tensor) -> Tensor:
    """U Vᵀ of matrix = U S Vᵀ, to within about 30%, by Newton-Schulz iterations.

    They run on the small Gram matrix, and touch the long side only at the start and the end.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    gram = matrix @ matrix.T
    squared_norm = gram.trace() + 1e-24
    gram /= squared_norm
    product = None
    for remaining in range(_ITERATIONS - 1, -1, -1):
        factor = torch.addmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal().add_(_A)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return product.mul_(squared_norm.rsqrt()) @ matrix


def muon_step(weight: Tensor, grad: Tensor, momentum: Tensor, lr: float) -> None:
    """All three are [outputs, inputs]."""
    momentum.lerp_(grad, 1 - _MOMENTUM)
    direction = orthogonalized(grad.lerp(momentum, _MOMENTUM))  # Nesterov's look-ahead
    weight.add_(direction, alpha=-lr * _STEP_SIZE * math.sqrt(max(weight.shape)))
