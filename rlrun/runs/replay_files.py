"""replay/step_<N>.npz: the rows that the rings gained between the checkpoint before step N and that one."""

import logging
import os
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.ring_buffers import RingBuffer
from rlrun.runs.files import partial_beside, put_in_place, remove
from rlrun.runs.migrations.checkpoints import add_missing_rings

logger = logging.getLogger(__name__)

# An entry for each file, oldest first: its "step", and each ring's "first" and "count" at that step.
Index = list[dict[str, Any]]


class ReplayFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index: Index = []

    def save(self, step: int, rings: dict[str, RingBuffer]) -> Index:
        """Write what is new. Returns what the step's checkpoint must hold to get the rings back."""
        if not rings:
            return []
        saved = self._index[-1]["count"] if self._index else {}
        pieces: dict[str, Any] = {
            f"{start}:{name}": piece
            for name, ring in rings.items()
            for start, piece in ring.pieces_from(saved.get(name, 0))
        }
        with partial_beside(self._path(step)) as partial:
            with partial.open("wb") as file:
                compressed = any(ring.COMPRESSED for ring in rings.values())
                (np.savez_compressed if compressed else np.savez)(file, **pieces)
                file.flush()
                os.fsync(file.fileno())
            put_in_place(partial, self._path(step))
        entry = {
            side: {name: getattr(ring, side) for name, ring in rings.items()} for side in ("first", "count")
        }
        self._index = [*self._index, {"step": step, **entry}]
        return self._index

    def is_whole(self, index: Index) -> bool:
        for entry in _needed(index):
            path = self._path(entry["step"])
            try:
                with zipfile.ZipFile(path) as archive:
                    good = archive.testzip() is None
            except Exception:  # a flipped bit in a zip's directory can raise nearly anything
                good = False
            if not good:
                logger.warning(f"{path} is {'damaged' if path.exists() else 'missing'}.")
                return False
        return True

    def load(self, index: Index, rings: dict[str, RingBuffer]) -> None:
        for entry in _needed(index):
            with np.load(self._path(entry["step"]), allow_pickle=False) as pieces:
                for key in pieces.files:
                    start, _, name = key.partition(":")
                    if name in rings:
                        rings[name].put_back(int(start), pieces[key])
        add_missing_rings(rings)
        self._index = index

    def prune(self, keep: int) -> None:
        """Remove the files that none of the newest `keep` checkpoints needs."""
        if len(self._index) >= keep:
            oldest = _needed(self._index[: len(self._index) - keep + 1])[0]["step"]
            self._index = [entry for entry in self._index if entry["step"] >= oldest]
            self._remove(range(oldest))

    def forget_after(self, step: int) -> None:
        self._remove(range(step + 1, 2**63))

    def _remove(self, steps: range) -> None:
        for path in self.folder.glob("step_*.npz"):
            if (name := re.fullmatch(r"step_(\d+)\.npz", path.name)) and int(name[1]) in steps:
                remove(path)

    def _path(self, step: int) -> Path:
        return self.folder / f"step_{step}.npz"


def _needed(index: Index) -> Index:
    """The newest file, and those with rows that the rings still held at its step."""
    return [
        entry
        for entry in index
        if entry is index[-1]
        or any(entry["count"].get(name, 0) > first for name, first in index[-1]["first"].items())
    ]
