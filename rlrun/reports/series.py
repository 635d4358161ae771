"""A group's learning curves: each run's logged figure, and their interquartile mean with its band."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array
from rlrun.core.statistics import bootstrap_interval95, interquartile_mean
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import METRICS, read_rows

logger = logging.getLogger(__name__)

AXES = "step", "seconds"
_POINTS_PER_RUN = 40
_POINTS = 80
_RESAMPLES = 500


@dataclass(frozen=True)
class Curves:
    """One run's."""

    points: dict[str, Array]  # by metric, [P, 3]: the step, the seconds and the value
    logged: set[str]


@dataclass(frozen=True)
class Band:
    along: Array  # [P]
    middle: Array  # [P]
    bounds: Array | None  # [2, P]
    runs: int


def read_curves(run: RunFolder, metrics: Collection[str]) -> Curves:
    points: dict[str, list[tuple[float, float, float]]] = {name: [] for name in metrics}
    logged: set[str] = set()
    try:
        for row in read_rows(run.path / METRICS):
            logged.update(row)
            for name in metrics:
                if row.get(name) is not None:
                    points[name].append((float(row["step"]), float(row["seconds"]), float(row[name])))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        logger.warning(f"{run}/{METRICS} is missing or damaged. The run has a score, and no curve.")
        return Curves({}, logged)
    return Curves({name: _averaged(np.array(each)) for name, each in points.items() if each}, logged)


def _averaged(points: Array) -> Array:
    return np.array([piece.mean(0) for piece in np.array_split(points, min(len(points), _POINTS_PER_RUN))])


def band_of(curves: list[Curves], metric: str, axis: str) -> Band | None:
    """Over the stretch that all runs cover, so that no run enters or leaves the mean on the way."""
    column = AXES.index(axis)
    if not (runs := [each.points[metric] for each in curves if metric in each.points]):
        return None
    first, last = max(run[0, column] for run in runs), min(run[-1, column] for run in runs)
    if first > last:
        return None
    along = np.linspace(first, last, _POINTS if first < last else 1)
    values = np.stack([np.interp(along, run[:, column], run[:, 2]) for run in runs], -1)
    return Band(along, interquartile_mean(values), bootstrap_interval95([values], _RESAMPLES), len(runs))
