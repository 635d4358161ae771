"""Which stored transitions a batch starts from. R is its size."""

import numpy as np

from rlrun.core.records import Array
from rlrun.replay.storage import Storage


def draw_uniformly(storage: Storage, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """[R] steps and lanes. Where the agent was absent, it draws again."""
    steps, lanes = np.zeros((2, count), np.int64)
    oldest, due, acted = storage.oldest_whole_step(), np.arange(count), storage.rings.get("acted")
    while len(due):
        steps[due] = rng.integers(oldest, storage.steps, len(due))
        lanes[due] = rng.integers(storage.lanes, size=len(due))
        due = due[~acted.at(steps[due], lanes[due])] if acted else due[:0]
    return steps, lanes
