"""The parts of Dict and Tuple spaces, and of their members."""

from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

KeyPath = tuple[str | int, ...]  # the keys and indices that lead to a part


def leaves(space: spaces.Space[Any], path: KeyPath = ()) -> Iterator[tuple[KeyPath, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict):
        for key, child in space.spaces.items():
            yield from leaves(child, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, child in enumerate(space.spaces):
            yield from leaves(child, (*path, index))
    else:
        yield path, space


def assembled(space: spaces.Space[Any], values: dict[KeyPath, Any], path: KeyPath = ()) -> Any:
    """A member of `space`, from a value for each of its leaves."""
    if isinstance(space, spaces.Dict):
        return {key: assembled(child, values, (*path, key)) for key, child in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assembled(child, values, (*path, index)) for index, child in enumerate(space.spaces))
    return values[path]


def part_at(whole: Any, path: KeyPath) -> Any:
    for step in path:
        whole = whole[step]
    return whole


def key_of(path: KeyPath) -> str:
    return ".".join(map(str, path))
