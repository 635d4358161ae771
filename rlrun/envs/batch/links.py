"""How a batch reaches a host: by a plain call, or through a worker process that it watches."""

import contextlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import rlrun
from rlrun.core.errors import RlrunError, SimulatorCrash
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.host import Host
from rlrun.envs.config import EnvConfig
from rlrun.system import janitor
from rlrun.system.affinity import pin_process

_POLL_SECONDS = 0.25
# Imports can be slow on a cluster's shared disk.
_START_UP_SECONDS = 120.0
_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Some envs open pygame's display and mixer even to draw into an array.
    **dict.fromkeys(("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"), "dummy"),
}


class Link(Protocol):
    indices: range

    def send(self, method: str, argument: Any) -> None: ...

    def receive(self, while_waiting: Callable[[], None] | None = None) -> Any:
        """The answer to the last request. Raises `SimulatorCrash` if the simulator died or hung."""

    def close(self, after_a_crash: bool = False) -> None: ...

    def reopen(self) -> None:
        """After `close`: with new envs, which are in no episode."""


class LocalLink:
    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, indices: range) -> None:
        self.indices = indices
        self._host = Host(config, render, buffers, lambda: self._while_waiting and self._while_waiting())
        self._while_waiting: Callable[[], None] | None = None
        self._made = False

    def send(self, method: str, argument: Any) -> None:
        self._request = method, argument

    def receive(self, while_waiting: Callable[[], None] | None = None) -> Any:
        self._while_waiting = while_waiting
        if not self._made:
            for index in self.indices:
                self._host.serve("make", index)
            self._made = True
        return self._host.serve(*self._request)

    def close(self, after_a_crash: bool = False) -> None:
        self._host.close()

    def reopen(self) -> None:
        self._made = False


class WorkerLink:
    """Starts its worker without waiting, so that engines come up while the caller imports torch."""

    def __init__(
        self,
        config: EnvConfig,
        render: bool,
        buffers: Buffers,
        indices: range,
        timeout: float,
        cores: list[int],
    ) -> None:
        """With no `cores`, it may run on any."""
        self.indices = indices
        self._set_up = config, render, len(buffers.reward), buffers.descriptor, indices
        self._descriptor = buffers.descriptor
        self._heartbeats = buffers.heartbeats[indices.start : indices.stop]
        self._timeout = timeout
        self._cores = cores
        self.reopen()

    def reopen(self) -> None:
        self._folder = janitor.new_scratch_folder("worker-")
        self._heartbeats[:] = 0
        self._awaiting_answer, self._is_open = False, True
        ours, theirs = socket.socketpair()
        with theirs:
            # Only this package's own folder is added: nothing in the current one can shadow an import.
            search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), _package_parent()]))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rlrun.envs.batch.worker", str(theirs.fileno()), self._folder],
                stdin=subprocess.DEVNULL,
                stdout=2,  # an env's prints must not end up in a JSON answer
                pass_fds=(theirs.fileno(), self._descriptor),
                env={
                    **os.environ,
                    **_WORKER_ENVIRONMENT,
                    "PYTHONPATH": search_path,
                    janitor.MARK: str(self._folder),
                },
                start_new_session=True,
            )
        (self._folder / janitor.NOTE).write_text(str(self._process.pid))
        if self._cores:
            pin_process(self._process.pid, self._cores)
        self._connection = Connection(ours.detach())
        self._poller = select.poll()
        self._poller.register(self._connection, select.POLLIN)
        self._post(sys.path)
        self._post(self._set_up)

    def pin(self, cores: list[int]) -> None:
        """Move the worker, with whatever its envs have started."""
        if cores != self._cores:
            self._cores = cores
            pin_process(self._process.pid, cores)

    def _post(self, message: Any) -> None:
        # A dead worker is noticed when its answer is due.
        with contextlib.suppress(ConnectionError):
            self._connection.send_bytes(
                pickle.dumps(message)
            )  # `send` sets up a pickler of its own each time

    def send(self, method: str, argument: Any) -> None:
        self._awaiting_answer = True
        self._post((method, argument))

    def receive(self, while_waiting: Callable[[], None] | None = None) -> Any:
        # Counting polls, not clock time, keeps a suspended laptop from looking like a hang.
        idle_seconds, last_beats = 0.0, -1
        while not self._poller.poll(_POLL_SECONDS * 1000):
            if self._process.poll() is not None:
                raise self._died()
            if while_waiting:
                while_waiting()
            beats = int(self._heartbeats.sum())
            idle_seconds = (idle_seconds if beats == last_beats else 0) + _POLL_SECONDS
            last_beats = beats
            if idle_seconds > (self._timeout if beats else max(self._timeout, _START_UP_SECONDS)):
                raise SimulatorCrash(f"it gave no answer within env_timeout={self._timeout:g} seconds")
        try:
            answer = self._connection.recv()
        except (EOFError, OSError) as error:
            raise self._died() from error
        self._awaiting_answer = False
        if isinstance(answer, RlrunError):
            raise answer
        return answer

    def _died(self) -> SimulatorCrash:
        with contextlib.suppress(subprocess.TimeoutExpired, ValueError):
            return SimulatorCrash(f"its worker process died of {signal.Signals(-self._process.wait(1)).name}")
        return SimulatorCrash("its worker process died")

    def hang_up(self) -> None:
        """Let the worker begin to close its envs."""
        self._connection.close()

    def close(self, after_a_crash: bool = False) -> None:
        if not self._is_open:
            return
        self._is_open = False
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if after_a_crash else 1 if self._awaiting_answer else 3)
        # The group holds whatever the env has started, also once the worker itself is dead.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        janitor.end_descendants(self._folder)
        (self._folder / janitor.NOTE).unlink(missing_ok=True)
        janitor.sweep(self._folder)


def _package_parent() -> str | None:
    """Where to find rlrun when it runs from a checkout that is not installed."""
    parent = Path(rlrun.__file__).parents[1]
    return str(parent) if (parent / "pyproject.toml").exists() else None
