"""A group's learning curves: each run's smoothed figure, and their interquartile mean with its band."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import METRICS, episode_rows, read_columns, read_rows
from rlrun.stats.aggregates import interquartile_mean
from rlrun.stats.intervals import UNLIMITED, Limits, iqm_bounds
from rlrun.stats.smoothing import MIN_EPISODES, smoothed

AXES = "step", "seconds"
OF_EPISODES = "episode/"
_POINTS = 80


@dataclass(frozen=True)
class Curves:
    """One run's."""

    points: dict[str, Array]  # by metric, [P, 3]: the step, the seconds and the value
    logged: set[str]
    is_damaged: bool = False


@dataclass(frozen=True)
class Band:
    along: Array  # [P]
    steps: Array  # [P]: along the seconds, those that the runs had made on average
    middle: Array  # [P]
    bounds: Array | None  # [2, P]
    runs: int
    reach: tuple[float, float]  # the least and the most of any run


def read_curves(run: RunFolder, metrics: Collection[str], share: float) -> Curves:
    """A figure of episodes is read from the episodes themselves: log rows hold unequal numbers of them."""
    try:
        rows = list(read_rows(run.path / METRICS))
        columns = read_columns(rows, {*metrics, "seconds"})
        names = [name.removeprefix(OF_EPISODES) for name in metrics if name.startswith(OF_EPISODES)]
        episodes, points = read_columns(episode_rows(run), names), {}
        for name in metrics:
            own = episodes[name.removeprefix(OF_EPISODES)] if name.startswith(OF_EPISODES) else ()
            if len(samples := np.asarray(own if len(own) else columns[name])):
                steps, values = smoothed(samples, share, MIN_EPISODES if len(own) else 1).T
                points[name] = np.stack([steps, np.interp(steps, *columns["seconds"].T), values], 1)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return Curves({}, set(), is_damaged=True)
    return Curves(points, set().union(*rows))


def band_of(curves: list[Curves], metric: str, axis: str, limits: Limits = UNLIMITED) -> Band | None:
    """Over the stretch that all runs cover, so that no run enters or leaves the mean on the way."""
    column = AXES.index(axis)
    if not (runs := [each.points[metric] for each in curves if metric in each.points]):
        return None
    first, last = max(run[0, column] for run in runs), min(run[-1, column] for run in runs)
    if first > last:
        return None
    along = np.linspace(first, last, _POINTS if first < last else 1)
    steps, values = (
        np.stack([np.interp(along, run[:, column], run[:, place]) for run in runs], -1) for place in (0, 2)
    )
    if values.min() < limits[0] or values.max() > limits[1]:  # a count may end with only 0s and 1s
        limits = UNLIMITED
    # Where all runs are level, they show no spread, and get no band.
    bounds = (
        np.where(np.ptp(values, axis=-1), iqm_bounds(values).clip(*limits), np.nan) if len(runs) > 1 else None
    )
    return Band(
        along, steps.mean(-1), interquartile_mean(values), bounds, len(runs), (values.min(), values.max())
    )
