"""The logs that grow during training. A resume cuts them back to the checkpoint's sizes."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import os
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.records import Array, Episode, Metrics
from rlrun.runs.claims import check_claim
from rlrun.runs.evaluations import events_of
from rlrun.runs.events import events_header, hyperparameters_event, scalars_event
from rlrun.runs.files import to_json, write_whole, writing
from rlrun.runs.folder import RunFolder

logger = logging.getLogger(__name__)

METRICS = "metrics.jsonl"
EPISODES = "episodes.jsonl"
EVENTS = "tensorboard/events.out.tfevents.0.training"
_HYPERPARAMETERS = "tensorboard/events.out.tfevents.0.settings"  # read in the order of their names
_LONGEST_ROW = 65_536
_TAIL_BYTES = 4  # of an event, its checksum


class _Log:
    def __init__(self, path: Path, size: int) -> None:
        self._path = path
        check_claim(path)
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            if path.exists() and path.stat().st_nlink > 1:  # its other names must keep what they have
                write_whole(path, path.read_bytes())
            self._file = path.open("ab", buffering=0)
            if not _is_whole_up_to(path, size):
                logger.warning(
                    f"{path} is shorter than when the checkpoint was saved. Its lost rows stay lost."
                )
                whole = path.read_bytes()[:size].partition(b"\0")[0]
                size = whole.rfind(b"\n") + 1 if path.suffix == ".jsonl" else 0
            self._file.truncate(size)
        self.size = size

    def append(self, content: bytes) -> None:
        check_claim(self._path)
        with writing(self._path):
            try:
                remaining = memoryview(content)
                while remaining:
                    remaining = remaining[self._file.write(remaining) :]
            except OSError:
                with contextlib.suppress(OSError):
                    self._file.truncate(self.size)
                raise
        self.size += len(content)

    def sync(self) -> int:
        with writing(self._path):
            os.fsync(self._file.fileno())
        return self.size

    def close(self) -> None:
        self._file.close()


def _is_whole_up_to(path: Path, size: int) -> bool:
    """After a power cut, a file may have its length and NUL bytes in place of its end."""
    with path.open("rb") as file:
        file.seek(max(size - _TAIL_BYTES, 0))
        tail = file.read(min(size, _TAIL_BYTES))
    if len(tail) < min(size, _TAIL_BYTES):
        return False
    return not size or (tail.endswith(b"\n") if path.suffix == ".jsonl" else any(tail))


class TrainingLogs:
    def __init__(self, run: RunFolder, sizes: dict[str, int]) -> None:
        self._logs = {name: _Log(run.path / name, sizes.get(name, 0)) for name in (METRICS, EPISODES, EVENTS)}
        if not self._logs[EVENTS].size:
            self._logs[EVENTS].append(events_header())

    def __enter__(self) -> TrainingLogs:
        return self

    def __exit__(self, *exception: object) -> None:
        for log in self._logs.values():
            log.close()

    def write(self, step: int, seconds: float, metrics: Metrics, episodes: list[tuple[int, Episode]]) -> None:
        rows = (
            {
                "step": end,
                "env_index": each.env_index,
                "return": each.total_return,
                "length": each.length,
                "info": each.info,
                **({"agent_returns": each.agent_returns} if each.agent_returns else {}),
            }
            for end, each in episodes
        )
        self._logs[EPISODES].append(b"".join(map(to_json, rows)))
        finite = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
        self._logs[METRICS].append(to_json({"step": step, "seconds": round(seconds, 3), **finite}))
        self._logs[EVENTS].append(scalars_event(step, metrics))

    def write_evaluation(self, evaluation: dict[str, Any]) -> None:
        self._logs[EVENTS].append(events_of(evaluation, by_training=True))

    def sync(self) -> dict[str, int]:
        """Put everything on the disk, and give the sizes for a checkpoint."""
        return {name: log.sync() for name, log in self._logs.items()}


def write_hyperparameters(run: RunFolder, settings: dict[str, Any]) -> None:
    write_whole(run.path / _HYPERPARAMETERS, events_header() + hyperparameters_event(settings))


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        for line in file:
            # A running or killed run may end in half a row, and a power cut may leave NUL bytes.
            if line.endswith(b"\n") and b"\0" not in line:
                yield json.loads(line)


def episode_rows(run: RunFolder) -> Iterator[dict[str, Any]]:
    """Flat, with the names that their means have in the metrics after `episode/`."""
    for row in read_rows(run.path / EPISODES):
        agents = {f"agent_return/{name}": value for name, value in row.get("agent_returns", {}).items()}
        yield row | {f"info/{name}": value for name, value in row["info"].items()} | agents


def read_columns(rows: Iterable[dict[str, Any]], keys: Iterable[str]) -> dict[str, Array]:
    """For each key, [S, 2]: the step and the value of each row that has one."""
    columns = {key: array("d") for key in keys}
    for row in rows:
        for key, column in columns.items():
            if row.get(key) is not None:
                column.extend((row["step"], row[key]))
    return {key: np.reshape(column, (-1, 2)) for key, column in columns.items()}


def last_logged_step(run: RunFolder) -> int:
    """Without reading the whole log, unless its end is damaged. 0 if it has no whole row."""
    path = run.path / METRICS
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_ROW, 0))
        if b"\0" not in (end := file.read()):
            return int(json.loads(end.split(b"\n")[-2])["step"])
        return max(int(row["step"]) for row in read_rows(path))
    return 0
