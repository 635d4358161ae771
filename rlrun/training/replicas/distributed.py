"""Replicas that torchrun has started, on any number of GPUs and machines."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, cast

import torch
from torch import Tensor, distributed
from torch.distributed.rendezvous import rendezvous

from rlrun.core.errors import ReplicaLost, RlrunError
from rlrun.core.reducer import REDUCER, Group
from rlrun.system.children import ignore_stop_signals
from rlrun.training.replicas.follower import follow

# Followers wait while the leader evaluates, and each waits while another replays a long episode.
# So it is a heartbeat, and no time-out, that tells a hang.
_PATIENCE = timedelta(days=7)
_SILENT_SECONDS = 20


def run_as_a_rank(command: Callable[[], int]) -> int:
    """The first rank runs the command, and the others follow it. Returns this one's exit status."""
    with contextlib.closing(Ranks()) as ranks, REDUCER.over(ranks):
        if not ranks.rank:
            if not (status := command()):  # otherwise the followers may be anywhere, and torchrun ends them
                ranks.announce(None)
            return status
        ignore_stop_signals()
        try:
            follow()
        except RlrunError as error:
            print(f"Error in replica {ranks.rank}: {error}", file=sys.stderr)
            return error.exit_status
    return 0


class Ranks(Group):
    def __init__(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        store, self.rank, self.size = next(rendezvous("env://"))
        # A restart by torchrun finds the keys of the attempt before it.
        store = cast(Any, distributed).PrefixStore(f"rlrun/{os.environ['TORCHELASTIC_RESTART_COUNT']}", store)
        backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        distributed.init_process_group(backend, None, _PATIENCE, self.size, self.rank, store)
        self._is_over = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=[store.clone()], daemon=True)
        self._watcher.start()

    def _watch(self, store: Any) -> None:
        """Each rank listens for the next one. Nothing can wake a thread that waits for a sum, so it exits."""
        watched, beats = (self.rank + 1) % self.size, deque[int](maxlen=_SILENT_SECONDS)
        with contextlib.suppress(distributed.DistError):  # torchrun is ending the job
            while not self._is_over.wait(1):
                store.add(f"beats/{self.rank}", 1)
                beats.append(store.add(f"beats/{watched}", 0))
                if beats.count(beats[-1]) == _SILENT_SECONDS:
                    print(
                        f"Error: Replica {watched} has not stirred for {_SILENT_SECONDS} seconds.",
                        file=sys.stderr,
                    )
                    os._exit(ReplicaLost.exit_status)

    def close(self) -> None:
        self._is_over.set()
        self._watcher.join()
        distributed.destroy_process_group()

    def exchange(self, own: Any) -> list[Any]:
        values = [None] * self.size
        with _naming_a_loss():
            distributed.all_gather_object(values, own)
        return values

    def sum_in_place(self, numbers: Tensor) -> None:
        with _naming_a_loss():
            distributed.all_reduce(numbers)


@contextlib.contextmanager
def _naming_a_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ReplicaLost(f"Another replica has died: {error}") from error
