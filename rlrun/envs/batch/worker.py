"""A worker process's main program: `python -m rlrun.envs.batch.worker SOCKET SCRATCH_FOLDER`."""

import contextlib
import os
import pickle
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from rlrun.core.errors import RlrunError
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.host import Host
from rlrun.system import janitor


def _serve(connection: Connection, folder: Path) -> None:
    sys.path[:] = connection.recv()
    sys.dont_write_bytecode = True
    config, render, num_envs, descriptor, indices = connection.recv()

    def check_for_hang_up() -> None:
        if connection.poll():  # no request comes before the last one's answer
            raise EOFError

    host = Host(config, render, Buffers(config.spec, num_envs, descriptor), check_for_hang_up)
    parent = os.getppid()
    failure = None
    try:
        for index in indices:
            if os.getppid() != parent or not folder.exists():
                break
            host.serve("make", index)
    except RlrunError as error:
        failure = error
    try:
        while True:
            request = connection.recv()
            try:
                connection.send_bytes(pickle.dumps(failure or host.serve(*request)))
            except RlrunError as error:
                connection.send(error)
    finally:
        host.close()


def _main() -> None:
    # A scheduler may signal every process of a job. The main process decides when workers end.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)
    if hasattr(os, "SCHED_BATCH"):
        # Otherwise the first worker to be woken takes the main process's core before it has woken the rest.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    folder = Path(sys.argv[2])
    janitor.use_scratch_folder(folder)
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])), folder)
    (folder / janitor.NOTE).unlink(missing_ok=True)
    janitor.end_descendants(folder)
    janitor.sweep(folder)


if __name__ == "__main__":
    _main()
