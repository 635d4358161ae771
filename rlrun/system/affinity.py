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


@contextlib.contextmanager
def pinned(cores: Collection[int]) -> Iterator[None]:
    """With no cores, it changes nothing."""
    before = os.sched_getaffinity(0) if cores else None
    if before:
        pin_process(0, cores)
    try:
        yield
    finally:
        if before:
            pin_process(0, before)
