"""Pays 1 for an observation that is far from all those that its episode has been paid for.

A hash's cells are tiny where many planes meet, and an agent that finds such a place stays to collect them.
Here no two paid observations are near each other. R is the number of rows, and D the size of a summary.
"""

import numpy as np

from rlrun.core.records import Array, EnvSpec
from rlrun.wrappers.config import HashOptions
from rlrun.wrappers.first_visit import Visits


class Landmarks(Visits):
    """A code is a [D] summary, and a memory the [K, D] paid ones. They stay unscaled, as the scale moves."""

    def __init__(self, options: HashOptions, radius: float, spec: EnvSpec) -> None:
        super().__init__(options, spec)
        self._radius = radius

    def codes(self, rows: Array) -> Array:
        return self.summary(rows).astype(np.float32)

    def remembering(self, first: Array) -> Array:
        return first[None]

    def visit(self, memory: Array, codes: Array) -> tuple[Array, Array]:
        std, is_first = self.summary.std(), np.zeros(len(codes))
        for step, code in enumerate(codes):
            if np.square((memory - code) / std).mean(1).min() > self._radius**2:
                is_first[step], memory = 1, np.concatenate([memory, code[None]])
        return is_first, memory
