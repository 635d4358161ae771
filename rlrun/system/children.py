"""A helper process that cannot outlive its parent, and the socket to it."""

import contextlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import rlrun
from rlrun.system import janitor

# Imports can be slow on a cluster's shared disk.
START_UP_SECONDS = 120.0
POLL_SECONDS = 0.25


class Child:
    """Runs `python -m MODULE`, which calls `serve_parent`. In a session of its own, Ctrl-C spares it."""

    def __init__(self, module: str, environment: dict[str, str], descriptors: Sequence[int]) -> None:
        self._folder = janitor.new_scratch_folder("worker-")
        ours, theirs = socket.socketpair()
        with theirs:
            # Only this package's own folder is added: nothing in the current one can shadow an import.
            search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), _package_parent()]))
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), self._folder],
                stdin=subprocess.DEVNULL,
                stdout=2,  # an env's prints must not end up in a JSON answer
                pass_fds=(theirs.fileno(), *descriptors),
                env={**os.environ, **environment, "PYTHONPATH": search_path, janitor.MARK: str(self._folder)},
                start_new_session=True,
            )
        (self._folder / janitor.NOTE).write_text(str(self.process.pid))
        self.connection = Connection(ours.detach())
        self.poller = select.poll()
        self.poller.register(self.connection, select.POLLIN)
        self.post(sys.path)

    def post(self, message: Any) -> None:
        """A dead child is noticed when its answer is due."""
        with contextlib.suppress(ConnectionError):
            self.connection.send_bytes(pickle.dumps(message))  # `send` sets up a pickler each time

    def how_it_died(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired, ValueError):
            return f"died of {signal.Signals(-self.process.wait(1)).name}"
        return "died"

    def end(self, seconds_to_leave: float) -> None:
        self.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds_to_leave)
        # The group holds whatever the child has started, also once the child itself is dead.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        _clean_up(self._folder)


def serve_parent(serve: Callable[[Connection, Path], None]) -> None:
    """A child's main program. `serve` gets its socket and its scratch folder, and runs until a hang-up."""
    ignore_stop_signals()
    janitor.use_scratch_folder(folder := Path(sys.argv[2]))
    with contextlib.suppress(EOFError, ConnectionError):
        sys.path[:] = (connection := Connection(int(sys.argv[1]))).recv()
        sys.dont_write_bytecode = True
        serve(connection, folder)
    _clean_up(folder)


def ignore_stop_signals() -> None:
    """A scheduler may signal every process of a job. The main process decides when the others end."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)


def nameless_file(size: int) -> int:
    """A descriptor for memory to share with children. No way of ending can leave it behind in /dev/shm."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("rlrun")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor


def _clean_up(folder: Path) -> None:
    (folder / janitor.NOTE).unlink(missing_ok=True)
    janitor.end_descendants(folder)
    janitor.sweep(folder)


def _package_parent() -> str | None:
    """Where to find rlrun when it runs from a checkout that is not installed."""
    parent = Path(rlrun.__file__).parents[1]
    return str(parent) if (parent / "pyproject.toml").exists() else None
