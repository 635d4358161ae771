"""Keeps a released name at its import path after it has moved."""

import pkgutil
from collections.abc import Callable
from typing import Any


def forwarded(**places: str) -> Callable[[str], Any]:
    """A module's `__getattr__`. Each place is the module that holds the name now, imported on first use."""

    def find(name: str) -> Any:
        if name not in places:
            raise AttributeError(name)
        return pkgutil.resolve_name(f"{places[name]}:{name}")

    return find
