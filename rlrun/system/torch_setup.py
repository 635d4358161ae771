"""Process-wide settings for speed. A command keeps them, and a call from Python gives them back."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator

from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_process() -> None:
    """Call before torch is imported."""
    # Idle OpenMP threads spin for milliseconds by default, on cores that the simulators need.
    # A short spin still bridges the gaps between one update's kernels.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # NumPy's own threads spin too. With one, as in the workers, `workers=0` also rounds as they do.
    threadpool_limits(1, user_api="blas")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc hands large blocks back to the kernel at once, and each minibatch then faults them in again.
        mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@contextlib.contextmanager
def borrowed_process() -> Iterator[None]:
    """The settings of `prepare_process` that bear on results. Those of `set_up_torch` are undone too."""
    import torch

    threads, deterministic = torch.get_num_threads(), torch.backends.cudnn.deterministic
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cudnn.deterministic = deterministic


def same_torch_threads() -> Callable[[], None] | None:
    """An initializer that lets a new thread compute, and so round, as this one does."""
    torch = sys.modules.get("torch")
    return functools.partial(torch.set_num_threads, torch.get_num_threads()) if torch else None
