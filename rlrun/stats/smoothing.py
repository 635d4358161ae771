"""Learning curves as means over a moving window, in which each sample counts once."""

import numpy as np

from rlrun.core.records import Array

DEFAULT_SHARE = 0.05
MIN_EPISODES = 10  # so that one lucky episode cannot draw a point by itself
_POINTS = 100


def smoothed(samples: Array, share: float, at_least: int = 1) -> Array:
    """From [S, C] samples, ordered by their steps in column 0, to [P, C] means.

    A window spans a `share` of the steps, and widens until it holds `at_least` samples. With a `share` of 0,
    windows just touch and never widen.
    """
    steps, at_least = samples[:, 0], min(at_least if share else 0, len(samples))
    centres = np.linspace(steps[0], steps[-1], _POINTS)
    reach = max(share, 1 / (_POINTS - 1)) * (steps[-1] - steps[0]) / 2
    starts, ends = np.searchsorted(steps, centres - reach), np.searchsorted(steps, centres + reach, "right")
    missing = np.maximum(at_least - (ends - starts), 0)
    sizes = ends - starts + missing
    starts = (starts - missing // 2).clip(0, len(samples) - sizes)
    windows = np.unique(np.stack([starts, starts + sizes], 1), axis=0)
    means = np.array([samples[start:end].mean(0) for start, end in windows if end > start])
    return means[np.argsort(means[:, 0], kind="stable")]


def smoothing_in_words(share: float, of_episodes: bool) -> str:
    what = "episodes" if of_episodes else "log rows"
    if not share:
        return f"Not smoothed: each point is the mean of the {what} in 1% of a run's steps."
    floor = f", and of at least {MIN_EPISODES}" * of_episodes
    return (
        f"Smoothed: each point is the mean of the {what} in {max(100 * share, 1):g}% of a run's steps{floor}."
    )
