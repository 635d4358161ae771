"""A worker process's main program: `python -m rlrun.envs.batch.worker SOCKET SCRATCH_FOLDER`."""

import os
import pickle
from multiprocessing.connection import Connection
from pathlib import Path

from rlrun.core.errors import RlrunError
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.host import Host
from rlrun.system.affinity import wake_without_preempting
from rlrun.system.children import serve_parent


def _serve(connection: Connection, folder: Path) -> None:
    wake_without_preempting()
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


if __name__ == "__main__":
    serve_parent(_serve)
