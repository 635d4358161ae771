"""Averages the metrics that updates and episodes report."""

import math
import numbers
from collections.abc import Iterable
from statistics import fmean

from rlrun.core.errors import NumericError
from rlrun.core.records import LazyMetrics, Metrics


def mean_of_each(rows: Iterable[LazyMetrics]) -> Metrics:
    """Each metric's mean over the rows that have it.

    Tensors are read from their device only here, so this is where a loss that went wrong is noticed.
    """
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(number := float(value))
            if not (isinstance(value, numbers.Real) or math.isfinite(number)):
                raise NumericError(f"NaN or infinity in {name}.")
    return {name: fmean(values) for name, values in columns.items()}
