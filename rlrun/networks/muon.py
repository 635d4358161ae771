"""Muon (Jordan et al., 2024): momentum whose singular values are all moved to about 1 before the step.

A rare feature, such as a ball in one place, then learns as fast as a common one.
"""

import functools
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

    For a long matrix, the Newton-Schulz iterations run on its small Gram matrix, and touch the long side
    only twice. For one that is nearly square, it is cheaper to apply each iteration at once.
    """
    count, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalized(matrices.mT).mT
    a, b = _diagonals(rows, None if isinstance(matrices, np.ndarray) else (matrices.dtype, matrices.device))
    flat = matrices.reshape(count, 1, -1)
    matrices = matrices * (flat @ flat.mT + 1e-24) ** -0.5
    for iterations in (_ITERATIONS,) if columns > 1.5 * rows else (1,) * _ITERATIONS:
        gram, product = matrices @ matrices.mT, None
        for remaining in range(iterations - 1, -1, -1):
            factor = gram * _C
            factor += b
            factor = gram @ factor
            factor += a
            product = factor if product is None else factor @ product
            if remaining:
                gram = factor @ gram @ factor
        matrices = product @ matrices
    return matrices


@functools.cache
def _diagonals(size: int, kind: tuple[torch.dtype, torch.device] | None) -> Any:
    """a I and b I: arrays, or tensors of that type and device."""
    both = np.multiply.outer([_A, _B], np.eye(size)).astype(np.float32)
    return torch.from_numpy(both).to(kind[1], kind[0]) if kind else both


def muon_step(weights: list[Tensor], grads: list[Tensor], momenta: list[Tensor], lr: float) -> None:
    """Each weight is [outputs, ...]. Those of one shape go together, which saves calls."""
    by_shape: dict[torch.Size, list[tuple[Any, Any]]] = {}
    for tensors in zip(weights, grads, momenta, strict=True):
        in_numpy = tensors[0].is_cpu and tensors[0].numel() <= _SMALL
        weight, grad, momentum = (each.numpy(force=True) if in_numpy else each for each in tensors)
        momentum += (1 - _MOMENTUM) * (change := grad - momentum)
        nesterov = grad - _MOMENTUM**2 * change
        by_shape.setdefault(tensors[0].shape, []).append((weight, nesterov.reshape(len(weight), -1)))
    for shape, pairs in by_shape.items():
        matrices = [nesterov for _, nesterov in pairs]
        stack = torch.stack if torch.is_tensor(matrices[0]) else np.array
        directions = orthogonalized(stack(matrices))
        directions *= lr * _STEP_SIZE * math.sqrt(max(directions.shape[1:]))
        for (weight, _), direction in zip(pairs, directions, strict=True):
            weight -= direction.reshape(shape)
