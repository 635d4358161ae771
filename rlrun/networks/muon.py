"""Muon (Jordan et al., 2024): momentum whose singular values are all moved to about 1 before the step.

A rare feature, such as a ball in one place, then learns as fast as a common one.
"""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.networks.precision import IN_BFLOAT16

_MOMENTUM = 0.9
# Each iteration maps a singular value x to a x + b x³ + c x⁵.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
# The root mean square of a typical Adam step, so that one learning rate serves both (Liu et al., 2025).
_STEP_SIZE = 0.2
# Up to so many numbers, a torch call costs more than its arithmetic. The same lines then run in NumPy.
_SMALL = 128 * 128
_LEAST_SIDE_FOR_BFLOAT16 = 96


def orthogonalized(matrices: Any) -> Any:
    """U Vᵀ of each of [..., rows, columns] matrices U S Vᵀ, to within about 30%. Tensors or arrays.

    For a long matrix, the Newton-Schulz iterations run on its small Gram matrix, and touch the long side
    only twice. For one that is nearly square, it is cheaper to apply each iteration at once.
    """
    *_, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalized(matrices.mT).mT
    a, b = _diagonals(rows, None if isinstance(matrices, np.ndarray) else (matrices.dtype, matrices.device))
    # In bfloat16, rounding gives the Gram matrix negative eigenvalues, which five iterations would blow up.
    on_the_gram = (2, 3) if matrices.dtype is torch.bfloat16 else (_ITERATIONS,)
    for turn, iterations in enumerate(on_the_gram if columns > 1.5 * rows else (1,) * _ITERATIONS):
        gram, product = matrices @ matrices.mT, None
        if not turn:  # to a norm of 1, whose square is the trace
            scale = (gram.diagonal(0, -2, -1).sum(-1)[..., None, None] + 1e-24) ** -0.5
            gram *= scale * scale
        for remaining in range(iterations - 1, -1, -1):
            factor = gram * _C
            factor += b
            factor = gram @ factor
            factor += a
            product = factor if product is None else factor @ product
            if remaining:
                gram = factor @ gram @ factor
        matrices = (product if turn else scale * product) @ matrices
    return matrices


@functools.cache
def _diagonals(size: int, kind: tuple[torch.dtype, torch.device] | None) -> Any:
    """a I and b I: arrays, or tensors of that type and device."""
    both = np.multiply.outer([_A, _B], np.eye(size)).astype(np.float32)
    return torch.from_numpy(both).to(kind[1], kind[0]) if kind else both


def muon_step(weights: list[Tensor], grads: list[Tensor], momenta: list[Tensor], lr: float) -> None:
    """Each weight is [outputs, ...]. Those of one shape go together, which saves calls."""
    torch._foreach_lerp_(momenta, grads, 1 - _MOMENTUM)
    by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
    for weight, nesterov in zip(weights, torch._foreach_lerp(grads, momenta, _MOMENTUM), strict=True):
        by_shape.setdefault(weight.shape, []).append((weight, nesterov))
    for shape, pairs in by_shape.items():
        # One alone gets no leading axis, with which torch would copy its transpose.
        matrices = (
            torch.stack([each for _, each in pairs]).flatten(2) if pairs[1:] else pairs[0][1].flatten(1)
        )
        if IN_BFLOAT16.get() and min(matrices.shape[-2:]) >= _LEAST_SIDE_FOR_BFLOAT16:
            directions = orthogonalized(matrices.bfloat16()).float()
        elif matrices.is_cpu and shape.numel() <= _SMALL:
            directions = torch.from_numpy(orthogonalized(matrices.numpy()))
        else:
            directions = orthogonalized(matrices)
        size = lr * _STEP_SIZE * math.sqrt(max(matrices.shape[-2:]))
        torch._foreach_sub_(
            [weight for weight, _ in pairs], directions.reshape(-1, *shape).unbind(), alpha=size
        )
