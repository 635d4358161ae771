"""Statistics over the valid entries of all replicas. Shapes stay fixed, and with none valid each is 0."""

from typing import NamedTuple

from torch import Tensor

from rlrun.core.reducer import REDUCER


class Moments(NamedTuple):
    samples: Tensor  # how many were valid
    mean: Tensor
    variance: Tensor


def masked_moments(values: Tensor, valid: Tensor) -> Moments:
    """Of [*rows, ...] finite values, over their leading axes, which are those of [*rows] `valid`."""
    values = values.flatten(0, valid.ndim - 1)
    weight = valid.reshape(-1, *[1] * (values.ndim - 1)).to(values.dtype)
    samples = REDUCER.sum(valid.sum())
    divisor = samples.clamp(min=1)
    mean = REDUCER.sum((values * weight).sum(0)) / divisor
    return Moments(samples, mean, REDUCER.sum((values - mean).mul_(weight).square_().sum(0)) / divisor)


def standardized(values: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    epsilon = 1e-8 * min(largest_size(values) or 1, 1)  # it shrinks with tiny rewards
    return (values - mean) / (variance.sqrt() + epsilon)


def largest_size(values: Tensor) -> float:
    return REDUCER.max(float(values.abs().max()))
