"""The right to write in a folder. The kernel takes it back however the process ends."""

import contextlib
import fcntl
import logging
import time
from collections.abc import Iterator
from pathlib import Path

from rlrun.core.errors import UsageError
from rlrun.runs.files import short_path, writing

logger = logging.getLogger(__name__)

_NAME = ".lock"
_PATIENCE_SECONDS = 0.25  # `is_in_use` holds the lock for an instant


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    with writing(folder / _NAME):
        lock = (folder / _NAME).open("ab")
    with lock:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() < deadline:
                    time.sleep(0.01)
                    continue
                raise UsageError(
                    f"{short_path(folder)} is in use by another process. Stop that one first."
                ) from None
            except OSError:
                logger.warning(
                    f"The file system of {short_path(folder)} has no locks. Do not start it twice."
                )
            break
        yield


def is_in_use(folder: Path) -> bool | None:
    """None if that cannot be told."""
    try:
        with (folder / _NAME).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    except OSError:
        return None
    return False
