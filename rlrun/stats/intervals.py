"""95% confidence intervals that keep their coverage with few samples, and with scores of 0 or 1.

They use `scipy.special`, since `scipy.stats` takes a second to import.
"""

import math
from collections.abc import Sequence

import numpy as np

from rlrun.core.records import Array
from rlrun.stats.aggregates import interquartile_mean

Limits = tuple[float, float]  # what a score is known to lie within
UNLIMITED: Limits = -math.inf, math.inf
_TAIL = 0.025
_FEW = 16  # values, whose middle half may lie close by chance


def share_interval95(share: Array | float, count: float) -> Array:
    """[2, ...]: Clopper and Pearson's exact interval for a share of `count` trials."""
    from scipy.special import betaincinv

    hits, misses = np.multiply(share, count), (1 - np.asarray(share)) * count
    low, high = betaincinv(hits, misses + 1, _TAIL), betaincinv(hits + 1, misses, 1 - _TAIL)
    return np.array([np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)])


def mean_interval95(values: Sequence[float], limits: Limits = UNLIMITED) -> list[float] | None:
    """For the mean over episodes: exact for successes and failures, and otherwise Student's."""
    scores = np.array(values, float)
    if len(scores) < 2:
        return None
    if is_binary(scores) and limits in (UNLIMITED, (0, 1)):
        return share_interval95(scores.mean(), len(scores)).tolist()
    bounds = _students(scores.mean(), scores.var(ddof=1) / len(scores), len(scores) - 1)
    return _finished(bounds, scores, scores.mean(), limits)


def iqm_bounds(values: Array) -> Array:
    """[2, ...]: Tukey and McLaughlin's interval for the interquartile mean along the last axis.

    Under 4 values it is Student's. It has no width where all the values are equal.
    """
    count, ordered = values.shape[-1], np.sort(values, -1)
    cut, kept = count // 4, count - 2 * (count // 4)
    variance = ordered.clip(ordered[..., [cut]], ordered[..., [-1 - cut]]).var(-1)
    variance = _floored(variance * count / (kept * (kept - 1)), values.var(-1, ddof=1) / count, count)
    return _students(interquartile_mean(values), variance, kept - 1)


def iqm_interval95(strata: Sequence[Array], limits: Limits = UNLIMITED) -> list[float] | None:
    """For the interquartile mean of all runs. A stratum holds one task's, and must have two or more."""
    if min(map(len, strata)) < 2:
        return None
    pooled = np.concatenate(strata)
    middle = float(interquartile_mean(pooled))
    if len(strata) == 1:
        return _finished(iqm_bounds(pooled), pooled, middle, limits)
    # As above, with each task's spread taken around its own mean.
    cut, ordered = len(pooled) // 4, np.sort(pooled)
    kept = len(pooled) - 2 * cut
    parts = [len(each) * each.clip(ordered[cut], ordered[-1 - cut]).var(ddof=1) for each in strata]
    winsorized = sum(parts) / (kept * (kept - 1)) * (len(pooled) - 1) / len(pooled)
    plain = [len(each) * each.var(ddof=1) / len(pooled) ** 2 for each in strata]
    degrees = _welchs_degrees(parts if any(parts) else plain, [len(each) - 1 for each in strata])
    bounds = _students(
        middle, _floored(winsorized, sum(plain), len(pooled)), max(degrees * kept / len(pooled), 1)
    )
    return _finished(bounds, pooled, middle, limits)


def paired_difference(first: Array, second: Array) -> tuple[float, list[float] | None]:
    """The mean of `first` less that of `second`, and its interval. Both are [seeds, the same episodes].

    The interval counts the spread over the episodes, and over the seeds of each side that has several.
    """
    gaps = first.mean(0) - second.mean(0)  # [episodes]
    if len(gaps) < 2:
        return float(gaps.mean()), None
    # With successes, one added win and one added loss keep the coverage when few pairs differ.
    distinct = np.union1d(first, second)
    prize = 1.0 if is_binary(distinct) else float(np.ptp(distinct)) * (len(distinct) == 2)
    padded = np.append(gaps, [-prize, prize] * bool(prize))
    samples = [padded, *(each.mean(1) for each in (first, second) if len(each) > 1)]
    # Banerjee's margin. Welch's is too narrow where two seeds happen to lie close.
    margin = math.hypot(*(_students(0, each.var(ddof=1) / len(each), len(each) - 1)[1] for each in samples))
    difference, bounds = float(gaps.mean()), padded.mean() + np.array([-margin, margin])
    if prize:
        return difference, [max(min(bounds[0], difference), -prize), min(max(bounds[1], difference), prize)]
    if not (gaps.any() or margin):
        return difference, None
    return difference, _finished(bounds, gaps, difference, UNLIMITED)


def wins_clearly(gaps: Array) -> bool:
    """By the sign test, which one huge gap cannot sway."""
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    return wins > 0 and bool(share_interval95(wins / (wins + losses), wins + losses)[0] > 0.5)


def is_binary(scores: Array) -> bool:
    return bool(np.isin(scores, (0, 1)).all())


def _floored(winsorized: Array | float, of_the_mean: Array | float, count: int) -> Array:
    """Where the middle values are few or equal, the outer ones still show that a seed can differ."""
    is_telling = (count >= _FEW) & np.greater(winsorized, 1e-12 * of_the_mean)
    return np.where(is_telling, winsorized, np.maximum(winsorized, of_the_mean))


def _students(middle: Array | float, variance: Array | float, degrees: float) -> Array:
    from scipy.special import stdtrit

    margin = stdtrit(degrees, 1 - _TAIL) * np.sqrt(variance)
    return np.array([middle - margin, middle + margin])


def _welchs_degrees(variances: Sequence[float], degrees: Sequence[int]) -> float:
    if not any(variances):
        return min(degrees)
    shares = np.divide(variances, sum(variances))
    return float(1 / (shares**2 / degrees).sum())


def _finished(bounds: Array, values: Array, middle: float, limits: Limits) -> list[float]:
    """Widened where the values are too alike to show their spread, and cut at the limits."""
    distinct = np.unique(values)
    if len(distinct) == 2:  # a success and a failure in other units
        own = distinct[0] + np.ptp(distinct) * share_interval95((values == distinct[1]).mean(), len(values))
        bounds = np.array([min(bounds[0], own[0]), max(bounds[1], own[1])])
    elif math.isclose(bounds[0], bounds[1], rel_tol=1e-12):
        # This share of further values may differ: as far as the limits, or else by the score's size.
        reach = np.where(
            np.isfinite(limits), np.subtract(limits, middle), np.array([-1, 1]) * (abs(middle) or 1)
        )
        bounds = middle + share_interval95(0, len(values))[1] * reach
    return bounds.clip(*limits).tolist()
