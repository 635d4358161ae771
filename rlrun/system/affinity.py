"""Keeps threads and processes to chosen cores, on Linux. It changes their speed, and never a result."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path


def one_core_each(workers: int) -> list[int]:
    """All cores, if there is a worker for every one: a worker and its engines then wake each other
    on a warm core. Fewer workers get none, or runs side by side would pile onto the same cores.
    """
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return sorted(cores) if len(cores) == workers else []


def pin_thread(cores: Collection[int], thread: int = 0) -> None:
    """By default the calling one. What it starts from then on inherits the cores."""
    with contextlib.suppress(OSError):
        os.sched_setaffinity(thread, cores)


def pin_process(process: int, cores: Collection[int]) -> None:
    """With all its threads and descendants. psutil would read every process of the machine to find them."""
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            pin_thread(cores, int(thread.name))
            for child in (thread / "children").read_bytes().split():
                pin_process(int(child), cores)
