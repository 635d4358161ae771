"""Means and other aggregates of scores."""

from collections.abc import Sequence

import numpy as np

from rlrun.core.records import Array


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
