"""Bulk data that only grows at its end, and so can be saved a piece at a time."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from rlrun.core.records import Array


class RingBuffer:
    """The last `capacity` rows of all that were appended. A row keeps its number for good."""

    COMPRESSED: ClassVar[bool] = False  # on the disk

    def __init__(self, capacity: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.count = 0
        self._rows = np.zeros((capacity, *shape), dtype)

    @property
    def first(self) -> int:
        """The number of the oldest row that is still there."""
        return max(self.count - len(self._rows), 0)

    def append(self, rows: Array) -> Array:
        """Returns their numbers."""
        numbers = np.arange(self.count, self.count + len(rows))
        capacity = len(self._rows)
        self._rows[numbers[-capacity:] % capacity] = rows[-capacity:]
        self.count += len(rows)
        return numbers

    def at(self, numbers: Array | int, *within: Array) -> Array:
        """Rows by their numbers, or with `within` one entry of each."""
        return self._rows[numbers % len(self._rows), *within]

    def pieces_from(self, start: int) -> Iterator[tuple[int, Array]]:
        """Views of the rows from number `start` on that are still there, each with its first number."""
        start = max(start, self.first)
        while start < self.count:
            piece = self._rows[start % len(self._rows) :][: self.count - start]
            yield start, piece
            start += len(piece)

    def put_back(self, start: int, piece: Array) -> None:
        """Restore what `pieces_from` gave. Pieces must come oldest first."""
        self.count = start
        self.append(piece)


class GrowingRingBuffer(RingBuffer):
    """Keeps every row. Its capacity is only where it starts."""

    COMPRESSED = True

    def append(self, rows: Array) -> Array:
        if (needed := self.count + len(rows)) > len(self._rows):
            kept, self._rows = self._rows, np.zeros((2 * needed, *self._rows.shape[1:]), self._rows.dtype)
            self._rows[: len(kept)] = kept
        return super().append(rows)
