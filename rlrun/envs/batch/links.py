"""How a batch reaches a host: by a plain call, or through a worker process that it watches."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

from rlrun.core.errors import RlrunError, SimulatorCrash
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.host import Host
from rlrun.envs.config import EnvConfig
from rlrun.system import janitor
from rlrun.system.affinity import pin_process, pinned
from rlrun.system.children import POLL_SECONDS, START_UP_SECONDS, Child

_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # glibc would hand each large block, such as a frame, back to the kernel, and fault the next one in.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 25)),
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
    """Plays in the calling thread. Its envs' engines keep to `cores`, and are killed if they hang."""

    def __init__(
        self,
        config: EnvConfig,
        render: bool,
        buffers: Buffers,
        indices: range,
        timeout: float,
        cores: list[int],
    ) -> None:
        self.indices, self._cores, self._timeout = indices, cores, timeout
        self._host = Host(config, render, buffers, lambda: self._while_waiting and self._while_waiting())
        self._while_waiting: Callable[[], None] | None = None
        self._heartbeats, self._has_engines = buffers.heartbeats, config.spec.has_engines
        self._calls = 0  # odd during one
        self._made = self._has_hung = False
        self.reopen()

    def send(self, method: str, argument: Any) -> None:
        self._request = method, argument

    def receive(self, while_waiting: Callable[[], None] | None = None) -> Any:
        self._while_waiting = while_waiting
        self._calls += 1
        try:
            if not self._made:
                with pinned(self._cores):
                    for index in self.indices:
                        self._host.serve("make", index)
                self._made = True
            return self._host.serve(*self._request)
        except SimulatorCrash as error:
            if self._has_hung:
                raise _no_answer(self._timeout) from error
            raise
        finally:
            self._calls += 1

    def _watch(self, closed: threading.Event) -> None:
        idle_seconds, last = 0.0, None
        while not closed.wait(POLL_SECONDS):
            now = self._calls, int(self._heartbeats.sum())
            idle_seconds, last = (idle_seconds + POLL_SECONDS if now == last and now[0] % 2 else 0), now
            if idle_seconds > (self._timeout if self._made else max(self._timeout, START_UP_SECONDS)):
                self._has_hung, idle_seconds = True, 0
                janitor.end_engines()

    def close(self, after_a_crash: bool = False) -> None:
        self._calls += 1  # an engine that hangs would not close either
        self._host.close()
        self._calls += 1
        self._closed.set()

    def reopen(self) -> None:
        self._made = self._has_hung = False
        self._closed = threading.Event()
        if self._has_engines:
            threading.Thread(target=self._watch, args=[self._closed], daemon=True).start()


def _no_answer(timeout: float) -> SimulatorCrash:
    return SimulatorCrash(f"it gave no answer within env_timeout={timeout:g} seconds")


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
        self._heartbeats[:] = 0
        self._awaiting_answer, self._is_open = False, True
        self.child = Child("rlrun.envs.batch.worker", _WORKER_ENVIRONMENT, [self._descriptor])
        if self._cores:
            pin_process(self.child.process.pid, self._cores)
        self.child.post(self._set_up)

    def send(self, method: str, argument: Any) -> None:
        self._awaiting_answer = True
        self.child.post((method, argument))

    def receive(self, while_waiting: Callable[[], None] | None = None) -> Any:
        # Counting polls, not clock time, keeps a suspended laptop from looking like a hang.
        child, idle_seconds, last_beats = self.child, 0.0, -1
        while not child.poller.poll(POLL_SECONDS * 1000):
            if child.process.poll() is not None:
                raise self._died()
            if while_waiting:
                while_waiting()
            beats = int(self._heartbeats.sum())
            idle_seconds = (idle_seconds if beats == last_beats else 0) + POLL_SECONDS
            last_beats = beats
            if idle_seconds > (self._timeout if beats else max(self._timeout, START_UP_SECONDS)):
                raise _no_answer(self._timeout)
        try:
            answer = child.connection.recv()
        except (EOFError, OSError) as error:
            raise self._died() from error
        self._awaiting_answer = False
        if isinstance(answer, RlrunError):
            raise answer
        return answer

    def _died(self) -> SimulatorCrash:
        return SimulatorCrash(f"its worker process {self.child.how_it_died()}")

    def hang_up(self) -> None:
        """Let the worker begin to close its envs."""
        self.child.connection.close()

    def close(self, after_a_crash: bool = False) -> None:
        if self._is_open:
            self._is_open = False
            self.child.end(0 if after_a_crash else 1 if self._awaiting_answer else 3)
