"""Bounds on a config's size, far above real use. Past them, walking it would hang or overflow the stack."""

from collections.abc import Callable, Iterable
from typing import Any

from rlrun.core.errors import UsageError

MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_FILE_BYTES = 1_000_000


def _items(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


def too_deep(source: object) -> UsageError:
    return UsageError(f"{source} is nested more than {MAX_DEPTH} deep, or refers to itself.")


def check_extent(root: Any, source: object, children: Callable[[Any], Iterable[Any]] = _items) -> None:
    """A value that is referred to twice counts twice."""
    waiting, count = [(root, 0)], 0
    while waiting:
        value, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise too_deep(source)
        if (count := count + 1) > MAX_VALUES:
            raise UsageError(f"{source} holds more than {MAX_VALUES:,} values.")
        waiting += ((child, depth + 1) for child in children(value))
