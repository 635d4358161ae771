"""Which bounds of a Box are real. People write 1e10, or the limits of a type, where they mean none."""

import numpy as np
from gymnasium import spaces

from rlrun.core.records import Array

_NO_BOUND = {1: 1e18, 2: 1e9}  # by revision


def real_bounds(space: spaces.Box, revision: int) -> tuple[Array, Array]:
    """Whether each component has a lower bound, and an upper one."""
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    has_low, has_high = low > -_NO_BOUND[revision], high < _NO_BOUND[revision]
    if revision == 1:
        return has_low, has_high
    is_a_band = (high / 1000 < low) | (low / 1000 > high)  # such as 2.4e9 to 2.5e9 hertz
    return space.bounded_below & (has_low | is_a_band), space.bounded_above & (has_high | is_a_band)
