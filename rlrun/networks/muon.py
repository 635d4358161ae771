"""Muon (Jordan et al., 2024): momentum whose singular values are all moved to about 1 before the step.

A rare feature, such as a ball in one place, then learns as fast as a common one.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

_MOMENTUM = 0.9
# Each iteration maps a singular value x to a x + b x³ + c x⁵.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
# The root mean square of a typical Adam step, so that one learning rate serves both (Liu et al., 2025).
_STEP_SIZE = 0.2
# Up to so many numbers, a torch call costs more than its arithmetic. The same lines then run in NumPy.
_SMALL = 128 * 128


def orthogonalized(matrices: Any) -> Any:
    """U Vᵀ of each of [count, rows, columns] matrices U S Vᵀ, to within about 30%. Tensors or arrays.

    The Newton-Schulz iterations run on the small Gram matrix, and touch the long side only twice.
    """
    count, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalized(matrices.mT).mT
    gram = matrices @ matrices.mT
    squared_norm = gram.diagonal(0, 1, 2).sum(1).reshape(-1, 1, 1) + 1e-24
    gram /= squared_norm
    product = None
    for remaining in range(_ITERATIONS - 1, -1, -1):
        factor = gram @ gram
        factor *= _C
        factor += _B * gram
        factor.reshape(count, -1)[:, :: rows + 1] += _A  # the diagonal
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return (product / squared_norm**0.5) @ matrices


def muon_step(weights: list[Tensor], grads: list[Tensor], momenta: list[Tensor], lr: float) -> None:
    """Each weight is [outputs, ...]. Those of one shape go together, which saves calls."""
    by_shape: dict[torch.Size, list[tuple[Any, Any]]] = {}
    for tensors in zip(weights, grads, momenta, strict=True):
        in_numpy = tensors[0].is_cpu and tensors[0].numel() <= _SMALL
        weight, grad, momentum = (each.detach().numpy() if in_numpy else each for each in tensors)
        momentum += (1 - _MOMENTUM) * (change := grad - momentum)
        nesterov = grad - _MOMENTUM**2 * change
        by_shape.setdefault(tensors[0].shape, []).append((weight, nesterov.reshape(len(weight), -1)))
    for shape, pairs in by_shape.items():
        matrices = [nesterov for _, nesterov in pairs]
        directions = orthogonalized(
            torch.stack(matrices) if torch.is_tensor(matrices[0]) else np.array(matrices)
        )
        directions *= lr * _STEP_SIZE * math.sqrt(max(directions.shape[1:]))
        for (weight, _), direction in zip(pairs, directions, strict=True):
            weight -= direction.reshape(shape)
