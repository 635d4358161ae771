"""Means, and confidence intervals for scores."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

import numpy as np


def column_means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """Each figure's mean over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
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
