"""Keeps a process from writing into another folder that has taken the path of its own.

A folder is known by its lock file. While a process holds that open, no other file can pass for it.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rlrun.core.errors import StorageError

LOCK = ".lock"

_claims: dict[Path, BinaryIO] = {}


class FolderLost(StorageError):
    pass


@contextlib.contextmanager
def claiming(folder: Path, lock: BinaryIO) -> Iterator[None]:
    folder = folder.absolute()
    is_first = _claims.setdefault(folder, lock) is lock
    try:
        yield
    finally:
        if is_first:
            del _claims[folder]


def check_claim(path: Path) -> None:
    """Before a change at or below a claimed folder."""
    for folder, lock in _claims.items():
        if path.absolute().is_relative_to(folder) and not _is_at(lock, folder / LOCK):
            raise FolderLost(f"{folder} was deleted, moved or replaced. This process writes no more to it.")


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except OSError:
        return False
