"""Means, and confidence intervals for scores."""

import math
import numbers
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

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


def mean_interval95(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval for the mean. One value has none."""
    if len(values) < 2:
        return None
    margin = student_t975(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


def student_t975(degrees: int) -> float:
    """The 97.5% quantile of Student's t, to about seven digits.

    With t = √n tan θ, for n degrees, the density is proportional to cos^(n − 1) θ: easy to integrate.
    """
    edges = np.linspace(0, math.pi / 2, 100_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def interquartile_mean(values: Array) -> Array:
    """Along the last axis: the mean without the lowest and the highest quarter, each rounded down."""
    count = values.shape[-1]
    return np.sort(values, -1)[..., count // 4 : count - count // 4].mean(-1)


def bootstrap_interval95(strata: Sequence[Array], resamples: int = 10_000) -> Array | None:
    """[2, ...]: the percentile interval for the interquartile mean of all strata's values together.

    Each stratum is [..., seeds], and is resampled on its own. With a single seed in one, there is none.
    """
    if min(stratum.shape[-1] for stratum in strata) < 2:
        return None
    rng = np.random.default_rng(0)
    drawn = [each[..., rng.integers(each.shape[-1], size=(resamples, each.shape[-1]))] for each in strata]
    return np.percentile(interquartile_mean(np.concatenate(drawn, -1)), [2.5, 97.5], axis=-1)


def chance_to_exceed(first: Array, second: Array) -> float:
    """That a value drawn from `first` is above one drawn from `second`. A tie counts half."""
    return float((np.sign(first[:, None] - second).mean() + 1) / 2)
