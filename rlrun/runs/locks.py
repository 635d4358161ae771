"""The right to write in a folder. The kernel takes it back however the process ends."""

import contextlib
import fcntl
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rlrun.core.errors import UsageError
from rlrun.runs.claims import LOCK, check_claim, claiming
from rlrun.runs.files import short_path, writing
from rlrun.runs.links import refuse_links

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.25  # `is_in_use` holds the lock for an instant


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[BinaryIO]:
    """For adding files beside whoever holds the lock. Writes fail once the folder is another one."""
    check_claim(folder)
    refuse_links(folder, LOCK.__eq__)
    with writing(folder / LOCK):
        # Someone else's lock file may be read-only in a folder that is not.
        read_only = (folder / LOCK).exists() and not os.access(folder / LOCK, os.W_OK)
        lock = (folder / LOCK).open("rb") if read_only else (folder / LOCK).open("ab")
    with lock, claiming(folder, lock):
        yield lock


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    with claimed(folder) as lock:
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
        check_claim(folder)
        yield


def is_in_use(folder: Path) -> bool | None:
    """None if that cannot be told."""
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    except OSError:
        return None
    return False
