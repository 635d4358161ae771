"""A folder from someone else may hold links, which would lead a read or a write out of it."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from rlrun.core.errors import UsageError


def refuse_links(folder: Path, is_used: Callable[[str], object]) -> None:
    """Among the entries whose names rlrun reads or writes. A pipe or a device counts as one."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_plain = entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)
            if not is_plain and is_used(entry.name):
                raise UsageError(
                    f"{entry.path} is a link or a special file, and rlrun follows none in a run or a sweep. "
                    "Remove it, or put a copy of the real thing in its place."
                )
