"""Writes that happen whole or not at all."""

import contextlib
import errno
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rlrun.core.errors import StorageError, UsageError
from rlrun.runs.claims import check_claim

FORMAT = 4
PARTIAL_PREFIX = ".partial-"


def check_format(found: object, source: Path) -> None:
    if not isinstance(found, int):
        raise UsageError(f"{source} was not written by rlrun: it has no format version.")
    if found > FORMAT:
        raise UsageError(
            f"{source} has format {found}, and this rlrun reads up to format {FORMAT}. Upgrade rlrun."
        )


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk and its like into an error that names the file."""
    try:
        yield
    except OSError as error:
        check_claim(path)
        cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or error
        raise StorageError(f"{path} could not be written: {cause}.") from error


@contextlib.contextmanager
def partial_beside(path: Path) -> Iterator[Path]:
    """A hidden name to build `path` under. Whatever is still there afterwards is removed."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}")
    check_claim(path)
    try:
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            yield partial
    finally:
        _remove(partial)


def write_whole(path: Path, content: bytes) -> None:
    with partial_beside(path) as partial:
        _write_to_disk(partial, content)
        put_in_place(partial, path)


def put_in_place(partial: Path, path: Path) -> None:
    # A folder that is swapped after this check takes the partial file with it.
    check_claim(path)
    partial.replace(path)


def sync_folders(*folders: Path) -> None:
    """Until then, a power cut can undo a rename, and leave a later deletion in place."""
    for folder in folders:
        with contextlib.suppress(OSError):  # some file systems cannot
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def numbered_names(folder: Path, ending: str) -> list[Path]:
    """Names for a new file, from one past the highest number in use. The spares are for a race."""
    numbers = (re.match(r"\d+", path.name) for path in folder.glob("*"))
    first = max((int(number[0]) for number in numbers if number), default=0) + 1
    return [folder / f"{number:03}{ending}" for number in range(first, first + 1000)]


def write_new(names: list[Path], content: bytes) -> Path:
    """Write under the first of `names` that is free."""
    with partial_beside(names[0]) as partial:
        _write_to_disk(partial, content)
        return publish(partial, names)


def publish(partial: Path, names: Iterable[Path]) -> Path:
    """Give a finished file or folder the first free name, even if another process is doing the same."""
    check_claim(partial)
    for name in names:
        try:
            os.link(partial, name)
        except FileExistsError:
            continue
        except OSError:  # a folder, or a file system without hard links
            if name.exists():
                continue
            partial.rename(name)
        return name
    raise FileExistsError(errno.EEXIST, "it exists already")


def remove(path: Path) -> None:
    check_claim(path)
    _remove(path)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def short_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def to_json(document: Any, indent: int | None = None) -> bytes:
    return (json.dumps(document, indent=indent, allow_nan=False) + "\n").encode()


def _write_to_disk(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
