"""Replicas on one machine. The leader starts the others, and each has a socket to it.

Gradients are added up in shared memory, which takes a tenth of the time that gloo does.
"""

from __future__ import annotations

import mmap
import os
import pickle
import select
import threading
import time
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

import numpy as np

from rlrun.core.errors import ReplicaLost
from rlrun.core.reducer import Group
from rlrun.system.children import POLL_SECONDS, START_UP_SECONDS, Child, nameless_file

if TYPE_CHECKING:
    from torch import Tensor

_NUMBERS_AT_ONCE = 1 << 22
# Waking a core that has gone to sleep takes longer than most waits within an update.
_SPINNING_SECONDS = 0.002
_SILENT_SECONDS = 10.0  # after which a follower counts as hung


class _LocalGroup(Group):
    shares_memory = True

    def __init__(self, rank: int, size: int, descriptor: int | None = None) -> None:
        self.rank, self.size = rank, size
        shape = 2, size, _NUMBERS_AT_ONCE
        length = 4 * int(np.prod(shape)) + 8 * size
        self.descriptor = nameless_file(length) if descriptor is None else descriptor
        memory = mmap.mmap(self.descriptor, length)
        # Two sets take turns, so that one replica may write its next gradient while another still reads.
        self._slots = list(np.ndarray(shape, np.float32, memory))
        self.heartbeats = np.ndarray(size, np.int64, memory, length - 8 * size)

    def sum_in_place(self, numbers: Tensor) -> None:
        on_the_host = numbers.cpu()
        for piece in on_the_host.split(_NUMBERS_AT_ONCE):
            self._slots.reverse()
            own, slots = piece.numpy(), self._slots[0][:, : len(piece)]
            slots[self.rank] = own
            self.exchange(None)
            np.add(slots[0], slots[1], out=own)
            for slot in slots[2:]:
                own += slot
        numbers.copy_(on_the_host)


class Leader(_LocalGroup):
    def __init__(self, size: int) -> None:
        super().__init__(0, size)
        self._followers = [
            Child("rlrun.training.replicas.follower", {}, [self.descriptor]) for _ in range(1, size)
        ]
        for rank, follower in enumerate(self._followers, 1):
            follower.post((rank, size, self.descriptor))

    def exchange(self, own: Any) -> list[Any]:
        values = [own, *(self._receive(rank, each) for rank, each in enumerate(self._followers, 1))]
        for rank, follower in enumerate(self._followers, 1):
            follower.post(values[:rank] + values[rank + 1 :])
        return values

    def announce(self, message: Any) -> Any:
        for follower in self._followers:
            follower.post(message)
        return message

    def _receive(self, rank: int, follower: Child) -> Any:
        _spin(follower.poller)
        # Counting polls, not clock time, keeps a suspended laptop from looking like a hang.
        silent_seconds, last_beats = 0.0, -1
        while not follower.poller.poll(POLL_SECONDS * 1000):
            beats = int(self.heartbeats[rank])
            silent_seconds, last_beats = (silent_seconds if beats == last_beats else 0) + POLL_SECONDS, beats
            if silent_seconds > (_SILENT_SECONDS if beats else START_UP_SECONDS):
                raise ReplicaLost(f"Replica {rank} has not stirred for {silent_seconds:.0f} seconds.")
        try:
            value = follower.connection.recv()
        except (EOFError, OSError) as error:
            raise ReplicaLost(f"Replica {rank} {follower.how_it_died()}.") from error
        if isinstance(value, Exception):
            raise value
        return value

    def close(self) -> None:
        for follower in self._followers:
            follower.connection.close()
        for follower in self._followers:
            follower.end(seconds_to_leave=3)
        os.close(self.descriptor)


class Follower(_LocalGroup):
    def __init__(self, connection: Connection) -> None:
        super().__init__(*connection.recv())
        self._connection, self._poller = connection, select.poll()
        self._poller.register(connection, select.POLLIN)

    def exchange(self, own: Any) -> list[Any]:
        """The leader raises an exception that it is given."""
        self._connection.send_bytes(pickle.dumps(own))
        _spin(self._poller)
        others = self._connection.recv()
        return [*others[: self.rank], own, *others[self.rank :]]

    def announce(self, message: Any) -> Any:
        _spin(self._poller)
        return self._connection.recv()

    def start_heartbeat(self) -> None:
        """Call it once the imports, which can hold the interpreter for long, are done."""

        def beat() -> None:
            while True:
                self.heartbeats[self.rank] += 1
                time.sleep(1)

        threading.Thread(target=beat, daemon=True).start()


def _spin(poller: Any) -> None:
    """For a moment, and giving way to whatever else wants the core."""
    deadline = time.perf_counter() + _SPINNING_SECONDS
    while not poller.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()
