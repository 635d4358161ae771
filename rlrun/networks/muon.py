"""Muon (Jordan et al., 2024): momentum whose singular values are all moved to about 1 before the step.

A rare feature, such as a ball in one place, then learns as fast as a common one.
"""

import math

import torch
from torch import Tensor

from rlrun.networks import polar
from rlrun.networks.precision import IN_BFLOAT16

_MOMENTUM = 0.9
# The root mean square of a typical Adam step, so that one learning rate serves both (Liu et al., 2025).
_STEP_SIZE = 0.2
_LEAST_SIDE_FOR_BFLOAT16 = 96


def muon_step(weights: list[Tensor], grads: list[Tensor], momenta: list[Tensor], lr: float) -> None:
    """Each weight is [outputs, ...]."""
    torch._foreach_lerp_(momenta, grads, 1 - _MOMENTUM)
    matrices = [nesterov.flatten(1) for nesterov in torch._foreach_lerp(grads, momenta, _MOMENTUM)]
    with polar.one_thread():
        for weight, matrix in zip(weights, matrices, strict=True):
            size = lr * _STEP_SIZE * math.sqrt(max(matrix.shape))
            weight.sub_(_orthogonalized(matrix).reshape(weight.shape), alpha=size)


def _orthogonalized(matrix: Tensor) -> Tensor:
    if IN_BFLOAT16.get() and min(matrix.shape) >= _LEAST_SIDE_FOR_BFLOAT16:
        return polar.by_iterations(matrix.bfloat16()).float()
    return polar.by_inverses(matrix) if matrix.is_cpu else polar.by_iterations(matrix)
