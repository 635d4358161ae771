"""Progress and messages, as plain lines on standard error."""

import contextlib
import logging
import sys
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from typing import Self

_SECONDS_BETWEEN_LINES = 10.0
_SECONDS_BETWEEN_REDRAWS = 0.2
_SPEED_WINDOW = 50  # redraws


class PlainDisplay(logging.Handler):
    """With `quiet`, it shows warnings alone."""

    def __init__(self, quiet: bool = False) -> None:
        super().__init__(logging.WARNING if quiet else logging.INFO)
        self._quiet = quiet
        self._last_line_at = 0.0
        self._warned: set[str] = set()
        self._reset("", 0, 0)

    @contextlib.contextmanager
    def shown(self) -> Iterator[Self]:
        logger = logging.getLogger("rlrun")
        level = logger.level
        logger.setLevel(self.level)
        logger.addHandler(self)
        try:
            yield self
        finally:
            logger.removeHandler(self)
            logger.setLevel(level)
            self.clear()

    def emit(self, record: logging.LogRecord) -> None:
        """A warning is shown once, though each job of a sweep may give it."""
        if record.levelno < logging.WARNING:
            self.say(record.getMessage())
        elif (text := record.getMessage()) not in self._warned:
            self._warned.add(text)
            self.say(f"Warning: {text}", True)

    def say(self, text: str, warning: bool = False) -> None:
        if warning or not self._quiet:
            print(text, file=sys.stderr)

    def begin(self, task: str, total: int, done: int = 0) -> None:
        self.clear()
        self._reset(task, total, done)
        self._announce(done)

    def advance(self, done: int, note: str = "") -> None:
        if (now := time.monotonic()) - self._samples[-1][0] >= _SECONDS_BETWEEN_REDRAWS:
            self._samples.append((now, done))
            with contextlib.suppress(OSError):  # a terminal closes a moment before its signal comes
                self._redraw(done, note)

    def clear(self) -> None:
        pass

    def _announce(self, done: int) -> None:
        self.say(f"{self._task}...")

    def _redraw(self, done: int, note: str) -> None:
        if (now := time.monotonic()) - self._last_line_at >= _SECONDS_BETWEEN_LINES:
            self._last_line_at = now
            self.say(f"{self._task}: {self._status(note)}")

    def _reset(self, task: str, total: int, done: int) -> None:
        self._task, self._total = task, total
        self._samples: deque[tuple[float, int]] = deque([(time.monotonic(), done)], maxlen=_SPEED_WINDOW)
        self._last_line_at = time.monotonic()

    def _status(self, note: str) -> str:
        (first_time, first_done), (now, done) = self._samples[0], self._samples[-1]
        speed = (done - first_done) / (now - first_time)
        parts = [f"{done:,}/{self._total:,}" if self._total else f"{done:,}"]
        if self._task == "Training" and speed:
            parts += [
                f"{speed:,.0f} steps/s",
                f"{timedelta(seconds=round((self._total - done) / speed))} left",
            ]
        return "  ".join(filter(None, [*parts, note]))
