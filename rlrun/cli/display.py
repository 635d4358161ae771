"""Progress and messages on standard error: a live bar in a terminal, plain lines elsewhere."""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 10.0
_SECONDS_BETWEEN_REDRAWS = 0.2
_SPEED_WINDOW = 50  # redraws


class Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._bar: Progress | None = None
        self._reset("", 0, 0)

    @contextlib.contextmanager
    def shown(self) -> Iterator["Display"]:
        logger = logging.getLogger("rlrun")
        logger.setLevel(logging.INFO)
        logger.addHandler(self)
        try:
            yield self
        finally:
            logger.removeHandler(self)
            self.clear()

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        self.say(("Warning: " if warning else "") + record.getMessage(), "yellow" if warning else None)

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(text, style=style)

    def _reset(self, task: str, total: int, done: int) -> None:
        self._task, self._total = task, total
        self._samples: deque[tuple[float, int]] = deque([(time.monotonic(), done)], maxlen=_SPEED_WINDOW)
        self._last_line_at = time.monotonic()

    def begin(self, task: str, total: int, done: int = 0) -> None:
        self.clear()
        self._reset(task, total, done)
        if not self.console.is_interactive:
            self.say(f"{task}...")
            return
        # No refresh thread: it would take the interpreter from the training loop at random moments.
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[status]}", markup=False),
            console=self.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task(task, total=total or None, completed=done, status="")
        self._bar.start()

    def advance(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        if now - self._samples[-1][0] < _SECONDS_BETWEEN_REDRAWS:
            return
        self._samples.append((now, done))
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, status=self._status(note), refresh=True)
        elif now - self._last_line_at >= _SECONDS_BETWEEN_LINES:
            self._last_line_at = now
            self.say(f"{self._task}: {self._status(note)}")

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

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
