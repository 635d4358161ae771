"""Finds observations that float32 would lose: tiny ones, huge ones, and small changes on a large offset."""

import numpy as np

from rlrun.core.records import Array
from rlrun.core.traits import HUGE, Scale

_LEAST_SPREAD = 1e-3  # below it, the normalisers' ε takes over
_ORDINARY = 1e6  # a component that is either below this or huge uses the huge value for "out of range"
_NOISE = 1e-12  # beside ordinary components, a smaller one is rounding noise
_LARGEST_OFFSET = 1e4  # in spreads
_NO_LIMIT = float(np.finfo(np.float64).max)


def capped(values: Array, limit: Array) -> Array:
    """Ordinary values pass, however far beyond those of the trial. So does infinity, to be refused."""
    return np.where((np.abs(values) < HUGE) | np.isinf(values), values, values.clip(-limit, limit))


def vector_scale(samples: Array, largest: float) -> Scale | None:
    """For [S, D] float64 samples, or None if they need none. `largest` is over the whole observation."""
    sizes = np.abs(samples)
    ordinary = np.where(sizes < HUGE, sizes, 0).max(0)
    has_gap = (sizes.max(0) >= HUGE) & (ordinary > _LEAST_SPREAD) & (ordinary < _ORDINARY)
    limit = np.where(has_gap, 2 * ordinary, _NO_LIMIT)
    samples = capped(samples, limit)

    peak, spread = np.abs(samples).max(0), np.ptp(samples / 2, axis=0) * 2
    origin = np.where((spread > 0) & (peak / _LARGEST_OFFSET > spread), samples[0], 0)
    size = np.where(spread > 0, spread, peak)
    is_known = size > _NOISE * min(largest, 1)
    if is_known.any():  # one that has not moved yet is probably in the others' units
        size = np.where(peak == 0, np.median(size[is_known]), size)
        is_known |= peak == 0
    is_odd = is_known & ((size < _LEAST_SPREAD) | (size >= HUGE))
    factor = 1 / np.where(is_odd, size, 1)
    if not (is_odd.any() or origin.any() or has_gap.any()):
        return None
    return Scale(origin.tolist(), factor.tolist(), limit.tolist())


def image_scale(samples: Array, grey_levels: float) -> Scale | None:
    """For [S, ...] samples of which 1 is read as `grey_levels`. The range seen becomes 0 to 255 instead."""
    change = float(np.ptp(samples, axis=0).max()) * grey_levels
    if not (0 < change < 1 or float(np.abs(samples).max()) * grey_levels >= HUGE) or not np.ptp(samples):
        return None
    return Scale([float(samples.min())], [255 / float(np.ptp(samples))], [_NO_LIMIT])
