"""Means, and confidence intervals for scores."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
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
    """Student's 95% interval for the mean, within what is possible. One value has none."""
    if len(values) < 2:
        return None
    margin = student_t975(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    least, most = possible_range(values)
    return max(fmean(values) - margin, least), min(fmean(values) + margin, most)


def possible_range(values: Sequence[float]) -> tuple[float, float]:
    """An env declares no bounds for its scores, so they are read off the values.

    Counts and costs keep their sign, and shares stay within 0 and 1. An extreme that most of the values
    share, and at least three, is a floor or a ceiling, such as Pong's 21.
    """
    low, high = min(values), max(values)
    least, most = 0.0 if low >= 0 else -math.inf, 0.0 if high <= 0 else math.inf
    if low >= 0 and 0 < high <= 1:
        most = 1.0
    shared = max(3, len(values) // 2 + 1)
    return low if values.count(low) >= shared else least, high if values.count(high) >= shared else most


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


def pooled_iqm(strata: Sequence[Array]) -> Array:
    return interquartile_mean(np.concatenate(strata, -1))


def bootstrap_interval95(
    strata: Sequence[Array],
    resamples: int = 10_000,
    statistic: Callable[[Sequence[Array]], Array] = pooled_iqm,
) -> Array | None:
    """[2, ...]: the percentile interval for a statistic of all strata, which it takes along their last axis.

    Each stratum is [..., seeds], and is resampled on its own. With a single seed in one, there is none.
    """
    if min(stratum.shape[-1] for stratum in strata) < 2:
        return None
    rng = np.random.default_rng(0)
    drawn = [each[..., rng.integers(each.shape[-1], size=(resamples, each.shape[-1]))] for each in strata]
    return np.percentile(statistic(drawn), [2.5, 97.5], axis=-1)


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
