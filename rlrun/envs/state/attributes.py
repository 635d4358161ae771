"""Looks inside an env and its wrappers: for state that survives a reset, and for random generators."""

import pickle
import random
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import gymnasium
import numpy as np

from rlrun.envs.state.sharing import is_users, shared_values

GENERATORS = np.random.Generator, np.random.RandomState, random.Random
# Their counters and buffers, such as RecordEpisodeStatistics', bear on no episode.
_LIBRARIES = "gymnasium", "pettingzoo", "rlrun"
_MOST_VALUES, _MOST_ITEMS, _LARGEST_ARRAY, _DEEPEST = 5000, 100, 10_000, 4


def layers_of(env: Any) -> list[Any]:
    """The env and each env inside it, from the outside in."""
    inner = next(
        (vars(env)[name] for name in ("env", "aec_env") if name in getattr(env, "__dict__", ())), None
    )
    return [env, *(layers_of(inner) if hasattr(inner, "step") and inner is not env else [])]


def attributes_of(env: Any) -> dict[str, Any]:
    """What the layers hold, by its path. Big containers and other packages' objects are cut short."""
    layers = layers_of(env)
    own = [layer for layer in layers if _package_of(layer) not in _LIBRARIES]
    walk = _Walk({_package_of(layer) for layer in own}, set(map(id, layers)))
    values = (
        each
        for layer in own
        for name, value in vars(layer).items()
        for each in walk.values(f"{type(layer).__name__}.{name}", value, depth=1)
    )
    return dict(islice(values, _MOST_VALUES))


def shared_attributes_of(env: Any) -> dict[str, Any]:
    """The same for what its copies in a process share. A cache may grow, so a dict's length is left out."""
    layers = layers_of(env)
    walk = _Walk(set(), set(map(id, layers)), sizes_dicts=False)
    values = (each for item in shared_values(layers).items() for each in walk.values(*item, depth=1))
    return dict(islice(values, _MOST_VALUES))


def digests_of(attributes: dict[str, Any]) -> dict[str, int]:
    """A checksum of each number, text and array."""
    digests = {}
    for path, value in attributes.items():
        if isinstance(value, np.ndarray) and value.size <= _LARGEST_ARRAY and value.dtype.kind in "biuf":
            digests[path] = zlib.crc32(value.tobytes())
        elif isinstance(value, int | float | str | np.generic | None):
            digests[path] = zlib.crc32(repr(value).encode())
    return digests


def generator_digests(attributes: dict[str, Any]) -> dict[str, int]:
    return {
        path: zlib.crc32(pickle.dumps(each))
        for path, each in attributes.items()
        if isinstance(each, GENERATORS) and not isinstance(each, random.SystemRandom)
    }


def held_generators(env: Any) -> list[Any]:
    """Those that the env made for itself, beside Gymnasium's."""
    return [
        each
        for path, each in attributes_of(env).items()
        if isinstance(each, GENERATORS) and not path.endswith("._np_random")
    ]


def generators_of(env: Any) -> list[Any]:
    """All that it can reach: also Gymnasium's `np_random`, the spaces' own and those of its module."""
    found = [each for each in attributes_of(env).values() if isinstance(each, (*GENERATORS, gymnasium.Space))]
    found += [each for each in shared_attributes_of(env).values() if isinstance(each, GENERATORS)]
    if isinstance(bare := layers_of(env)[-1], gymnasium.Env):
        found += [bare.np_random, bare.action_space, bare.observation_space]
    for each in found:  # it grows
        if isinstance(each, gymnasium.Space):
            parts = getattr(each, "spaces", ())
            found += [each.np_random, *(parts.values() if isinstance(parts, Mapping) else parts)]
    return list({id(each): each for each in found if isinstance(each, GENERATORS)}.values())


def reseed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed)


def _package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


class _Walk:
    def __init__(self, packages: set[str], seen: set[int], sizes_dicts: bool = True) -> None:
        self._packages, self._seen, self._sizes_dicts = packages, seen, sizes_dicts

    def values(self, path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
        items: Any
        if isinstance(value, dict | list | tuple | deque | set):
            if self._sizes_dicts or not isinstance(value, dict):
                yield f"{path}.length", len(value)
            items = (
                value.items()
                if isinstance(value, dict)
                else ()
                if isinstance(value, set)
                else enumerate(value)
            )
        elif self._is_part_of_the_env(value) and id(value) not in self._seen:
            self._seen.add(id(value))
            items = vars(value).items()
        else:
            yield path, value
            return
        for name, item in islice(items, _MOST_ITEMS if depth < _DEEPEST else 0):
            if isinstance(name, str | int | tuple):  # the text of another key may hold its address
                yield from self.values(f"{path}.{name}", item, depth + 1)

    def _is_part_of_the_env(self, value: Any) -> bool:
        if isinstance(value, (*GENERATORS, gymnasium.Space)) or not hasattr(value, "__dict__"):
            return False
        return _package_of(value) in self._packages or is_users(type(value))
