"""A process that imports torch once, and forks a job whenever it is asked: `python -m MODULE SOCKET`."""

import contextlib
import ctypes
import gc
import importlib
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, NamedTuple

import rlrun
from rlrun.system.stopping import STOP_REQUEST
from rlrun.system.torch_setup import prepare_process

_PR_SET_PDEATHSIG = 1
_SLOW_IMPORTS = "rlrun.cli.commands", "rlrun.training.state", "matplotlib.backends.backend_agg"
_CAN_FORK = sys.platform == "linux"  # macOS's libraries do not survive it


class Request(NamedTuple):
    words: list[str]  # of the command line
    environment: dict[str, str]  # beyond the server's
    log: Path


class Exit(NamedTuple):
    status: int  # minus the signal's number, if one ended it
    answer: bytes = b""  # its standard output


class JobServer:
    """It runs one job at a time, and passes `STOP_REQUEST` on to it."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                # -P keeps a module in the current folder from shadowing an installed one.
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                preexec_fn=_stop_with_the_parent,
            )
        self._connection = Connection(ours.detach())

    def start(self, request: Request) -> None:
        with contextlib.suppress(ConnectionError):
            self._connection.send(tuple(request))

    def has_ended(self) -> bool:
        return self._connection.poll()

    def wait(self) -> Exit:
        try:
            return Exit(*self._connection.recv())
        except (EOFError, ConnectionError):
            return Exit(self.process.wait())

    def close(self) -> None:
        self._connection.close()
        self.process.wait()


def _stop_with_the_parent() -> None:
    """On Linux, a job whose sweep is killed saves a checkpoint and ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, STOP_REQUEST)


def _serve(connection: Connection) -> Request:
    """Returns only in a job's own process."""
    gc.set_threshold(10_000)
    prepare_process()
    for module in _SLOW_IMPORTS if _CAN_FORK else ():
        importlib.import_module(module)
    gc.freeze()  # a job's collections would copy every page that they look at
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request = Request(*connection.recv())
            with tempfile.TemporaryFile() as answer:
                if not (job := os.fork()):
                    connection.close()
                    _redirect(answer, request.log)
                    return request
                status = _waited_for(job)
                answer.seek(0)
                connection.send((status, answer.read()))
    os._exit(0)


def _redirect(answer: IO[bytes], log: Path) -> None:
    os.dup2(answer.fileno(), 1)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)


def _waited_for(job: int) -> int:
    signal.signal(STOP_REQUEST, lambda *_: os.kill(job, STOP_REQUEST))
    _, status = os.waitpid(job, 0)
    signal.signal(STOP_REQUEST, signal.SIG_DFL)
    return os.waitstatus_to_exitcode(status)


def _become_the_job(request: Request) -> None:
    _stop_with_the_parent()
    os.environ.update(request.environment)
    if not _CAN_FORK:
        os.execv(sys.executable, [sys.executable, "-P", "-m", "rlrun", *request.words])
    sys.argv[1:], rlrun.IMPORTED_AT = request.words, time.monotonic()
    runpy.run_module("rlrun")


if __name__ == "__main__":
    _become_the_job(_serve(Connection(int(sys.argv[1]))))
