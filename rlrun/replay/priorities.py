"""Prioritised replay (Schaul et al., 2016). R is the size of a batch."""

import numpy as np

from rlrun.core.records import Array, State
from rlrun.core.reducer import REDUCER
from rlrun.replay.storage import Storage

_BLOCK = 256  # transitions. A draw picks a block by its sum, and then one of these.
_IMPORTANCE_EXPONENT = 0.5  # β, fixed as in Dopamine's Rainbow
_SMALLEST_ERROR = 1e-8  # so that every transition can still be drawn


class Priorities:
    """A transition is drawn in proportion to its last error to the power of `exponent`."""

    def __init__(self, storage: Storage, exponent: float) -> None:
        self._storage, self._exponent = storage, exponent
        blocks = -(-storage.capacity * storage.agents // _BLOCK)
        self._values, self._sums = np.zeros((blocks, _BLOCK), np.float32), np.zeros(blocks)
        self._largest = 1.0

    def take_in(self, count: int) -> None:
        """The storage's newest `count` steps get the largest priority so far, so that each is soon seen."""
        storage, agents = self._storage, np.arange(self._storage.agents)
        if storage.steps == count:  # a resume may have lost the replay
            self._values[:], self._sums[:] = 0, 0
        steps, acted = np.arange(storage.steps - count, storage.steps)[:, None], storage.rings.get("acted")
        self._set(steps, agents, self._largest * (acted.at(steps, agents) if acted else np.ones(())))
        without_frames = np.arange(storage.rings["action"].first, storage.oldest_whole_step())
        self._set(without_frames[:, None], agents, np.zeros(()))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """[R] steps and agents."""
        storage, (outer, inner) = self._storage, rng.random((2, count))
        totals = self._sums.cumsum()
        blocks = totals.searchsorted(outer * totals[-1], "right")
        within = self._values[blocks].cumsum(1, dtype=float)  # [R, _BLOCK]
        places = blocks * _BLOCK + (within <= inner[:, None] * within[:, -1:]).sum(1)
        rows, agents = np.divmod(places, storage.agents)
        return storage.steps - 1 - (storage.steps - 1 - rows) % storage.capacity, agents

    def importance(self, steps: Array, agents: Array) -> Array:
        """[R] weights that undo part of the bias. The batch's largest is 1."""
        values = self._values.ravel()[self._places(steps, agents)]
        return (-REDUCER.max(-values.min()) / values) ** _IMPORTANCE_EXPONENT

    def update(self, steps: Array, agents: Array, errors: Array) -> None:
        values = np.fmax(errors, _SMALLEST_ERROR) ** self._exponent
        self._largest = max(self._largest, REDUCER.max(float(values.max())))
        self._set(steps, agents, values)

    def _places(self, steps: Array, agents: Array) -> Array:
        return steps % self._storage.capacity * self._storage.agents + agents

    def _set(self, steps: Array, agents: Array, values: Array) -> None:
        places = self._places(steps, agents)
        self._values.ravel()[places] = values
        blocks = np.unique(places // _BLOCK)
        self._sums[blocks] = self._values[blocks].sum(1, dtype=float)

    def state_dict(self) -> State:
        return {"values": self._values.copy(), "largest": self._largest}

    def load_state_dict(self, state: State) -> None:
        self._values[:], self._largest = state["values"], state["largest"]
        self._sums = self._values.sum(1, dtype=float)
