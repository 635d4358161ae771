"""The keys that have each role, as their fields declare it."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import get_type_hints

from rlrun.config.parsing.options import Role
from rlrun.config.schema import Config


def keys_with(role: Role, cls: type = Config, prefix: str = "") -> tuple[str, ...]:
    """A name that ends in a dot stands for its whole section."""
    return tuple(_keys_with(role, cls, prefix))


def is_among(key: str, keys: tuple[str, ...]) -> bool:
    return any(f"{key}.".startswith(f"{each.removesuffix('.')}.") for each in keys)


def _keys_with(role: Role, cls: type, prefix: str) -> Iterator[str]:
    kinds = get_type_hints(cls)
    for name, declared in get_type_hints(cls, include_extras=True).items():
        is_section = is_dataclass(kinds[name])
        if any(isinstance(each, Role) and role in each for each in getattr(declared, "__metadata__", ())):
            yield prefix + name + "." * is_section
        elif is_section:
            yield from _keys_with(role, kinds[name], f"{prefix}{name}.")
