"""Keeps threads and processes to chosen cores, on Linux. It changes their speed, and never a result."""

import contextlib
import os
from collections.abc import Collection, Iterator


def one_core_each(workers: int) -> list[int]:
    """All cores, if there is a worker for every one: a worker and its engines then wake each other
    on a warm core. Fewer workers get none, or runs side by side would pile onto the same cores.
    """
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return sorted(cores) if len(cores) == workers else []


def pin_process(process: int, cores: Collection[int]) -> None:
    """Its main thread, or with 0 the calling one. What that starts from then on inherits the cores."""
    with contextlib.suppress(OSError):
        os.sched_setaffinity(process, cores)


def wake_without_preempting() -> None:
    """When this thread is woken, or whatever it starts from now on, the waker keeps its core.

    Otherwise each message to a worker or an engine on the same core costs two more context switches.
    """
    if hasattr(os, "SCHED_BATCH") and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


@contextlib.contextmanager
def pinned(cores: Collection[int]) -> Iterator[None]:
    """For a thread that shares the cores with its simulators. With no cores, it changes nothing."""
    if not cores:
        yield
        return
    before, policy = os.sched_getaffinity(0), os.sched_getscheduler(0)
    pin_process(0, cores)
    wake_without_preempting()
    try:
        yield
    finally:
        pin_process(0, before)
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, policy, os.sched_getparam(0))
