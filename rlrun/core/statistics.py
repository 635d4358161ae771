"""Means and other aggregates of scores."""

import math
import numbers
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from rlrun.core.errors import NumericError
from rlrun.core.records import Array, Figures, Metrics


def column_means(rows: Iterable[Figures]) -> Metrics:
    """Each figure's mean over the rows that have it.

    Tensors are read from their device only here, so this is where a loss that went wrong is noticed.
    """
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(number := float(value))
            if not (isinstance(value, numbers.Real) or math.isfinite(number)):
                raise NumericError(f"NaN or infinity in {name}.")
    return {name: fmean(values) for name, values in columns.items()}


def by_seed(scores: Array, seeds: Sequence[int]) -> Array:
    """[..., episodes] to [..., distinct seeds]. Episodes that start alike are one sample, their mean."""
    distinct, which, counts = np.unique(seeds, return_inverse=True, return_counts=True)
    if len(distinct) == len(seeds):
        return scores
    return scores @ (which[:, None] == np.arange(len(distinct))) / counts


def interquartile_mean(values: Array) -> Array:
    """Along the last axis: the mean without the lowest and the highest quarter, each rounded down."""
    count = values.shape[-1]
    return np.sort(values, -1)[..., count // 4 : count - count // 4].mean(-1)


def pooled_iqm(strata: Sequence[Array]) -> Array:
    return interquartile_mean(np.concatenate(strata, -1))


def performance_profile(strata: Sequence[Array], thresholds: Array) -> Array:
    """[K, ...]: the share of runs above each of K thresholds, as a mean over tasks (Agarwal et al., 2021)."""
    return np.mean([np.less.outer(thresholds, each).mean(-1) for each in strata], 0)


def probability_of_improvement(strata: Sequence[Array]) -> Array:
    """[...]: the mean over tasks of `chance_to_exceed`. One method's strata come first, then the other's."""
    half = len(strata) // 2
    return np.mean([chance_to_exceed(*pair) for pair in zip(strata[:half], strata[half:], strict=True)], 0)


def chance_to_exceed(first: Array, second: Array) -> Array:
    """That a value from the last axis of `first` is above one from that of `second`. A tie counts half."""
    return (np.sign(first[..., :, None] - second[..., None, :]).mean((-2, -1)) + 1) / 2
