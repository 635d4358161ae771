"""Turns Ctrl-C, SIGTERM, SIGHUP and SIGUSR2 into a clean stop."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

from rlrun.core.errors import Stopped
from rlrun.core.protocols import Progress

# `timeout`, `make` and `uv run` pass on a signal that the process also gets from its group.
_ECHO_SECONDS = 0.05
# From a sweep or from Slurm, which may both send it, and SIGTERM as well. It never counts as a second signal.
STOP_REQUEST = signal.SIGUSR2


class StopSignals:
    """The first signal raises `Stopped`, or is only noted while deferred. The second ends the process."""

    def __init__(self, in_a_library: bool = False) -> None:
        """`in_a_library`, the process is the caller's: each signal is passed on once the job has stopped."""
        self._in_a_library = in_a_library
        self.number: int | None = None
        self._received_at: float | None = None  # of the first signal that was no `STOP_REQUEST`
        self._deferred = False

    @contextlib.contextmanager
    def installed(self) -> Iterator["StopSignals"]:
        numbers = [signal.SIGINT, signal.SIGTERM, STOP_REQUEST]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            numbers.append(signal.SIGHUP)
        if threading.current_thread() is not threading.main_thread():  # no other may set handlers
            yield self
            return
        earlier = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield self
        finally:
            # After a signal the process is on its way out, and an echo must not interrupt that.
            if self.number is None or self._in_a_library:
                for number, handler in earlier.items():
                    signal.signal(number, signal.SIG_DFL if handler is None else handler)
            if self.number is not None and self._in_a_library:
                signal.raise_signal(self.number)

    def defer(self) -> None:
        self._deferred = True

    def check(self) -> None:
        if self.number is not None:
            raise Stopped(self.number)

    def _receive(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:  # the terminal and the shell both send it
            _mute_a_closed_terminal()
        elif number != STOP_REQUEST:
            self._received_at = self._received_at or time.monotonic()
            if time.monotonic() - self._received_at > _ECHO_SECONDS:
                if self._in_a_library:
                    raise KeyboardInterrupt
                # Every file is whole at every moment, and the janitor ends the simulators.
                os._exit(128 + number)
        if self.number is None:
            self.number = number
            if not self._deferred:
                raise Stopped(number)
            with contextlib.suppress(OSError):
                os.write(2, b"\nStopping at the next checkpoint. A second signal stops at once.\n")


def _mute_a_closed_terminal() -> None:
    """Each write to it would raise."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


class StoppableProgress:
    """Lets a deferred signal end a job that has nothing to save."""

    def __init__(self, progress: Progress, signals: StopSignals) -> None:
        self._progress = progress
        self._signals = signals

    def begin(self, task: str, total: int, done: int = 0) -> None:
        self._progress.begin(task, total, done)

    def advance(self, done: int, note: str = "") -> None:
        self._signals.check()
        self._progress.advance(done, note)
