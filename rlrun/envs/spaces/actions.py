"""Between Gymnasium's action spaces and the choices and continuous values that agents deal in."""

from __future__ import annotations

import contextlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import ActionSpec, Array
from rlrun.core.traits import REVISION
from rlrun.envs.gym.interface import check_not_old_gym
from rlrun.envs.spaces.bounds import real_bounds
from rlrun.envs.spaces.nested import KeyPath, assembled, key_of, leaves, part_at


class ActionCodec(ABC):
    spec: ActionSpec

    @abstractmethod
    def for_env(self, action: Any, *rows: int) -> Any:
        """One agent's action as a member of the env's space, or so many rows of them for a vector env."""

    @abstractmethod
    def from_env(self, action: Any) -> Array: ...

    def offset_and_factor(self) -> tuple[Any, Any]:
        """Of what `for_env` does to the numbers, before it clips and rounds a Box's."""
        return self.for_env(np.zeros(self.spec.shape, self.spec.dtype)), 1

    def parts(self) -> list[tuple[KeyPath, ActionCodec, slice]]:
        """Each leaf of the space, and where it stands in an action."""
        return [((), self, slice(None))]

    def read_mask(self, mask: Any) -> Array:
        """[A] bool, true where legal."""
        if isinstance(mask, tuple | list) and np.ndim(mask[0]):  # one array for each choice
            mask = np.concatenate([np.ravel(part) for part in mask])
        legal = np.asarray(mask, bool).ravel()
        if len(legal) != len(self.spec.names):
            raise ValueError(f"The action mask has {len(legal)} entries, not {len(self.spec.names)}.")
        return legal

    def leaves_a_move(self, legal: Array) -> bool:
        return all(legal[group].any() for group in self.spec.groups)


class _Discrete(ActionCodec):
    def __init__(self, space: spaces.Discrete[Any]) -> None:
        self._start = int(space.start)
        self.spec = ActionSpec(tuple(str(self._start + index) for index in range(space.n)))

    def for_env(self, action: Any, *rows: int) -> Any:
        return self._start + (action.astype(np.int64) if rows else int(action))

    def from_env(self, action: Any) -> Array:
        return np.asarray(action, np.int64).reshape(()) - self._start


class _MultiDiscrete(ActionCodec):
    def __init__(self, counts: Array, starts: Array, dtype: Any) -> None:
        self._starts, self._dtype = starts, dtype
        names = (
            f"[{place}] {start + index}"
            for place, (count, start) in enumerate(zip(counts.flat, starts.flat, strict=True))
            for index in range(count)
        )
        self.spec = ActionSpec(tuple(names), choices=tuple(counts.ravel().tolist()))

    def for_env(self, action: Any, *rows: int) -> Array:
        return (np.reshape(action, rows + self._starts.shape) + self._starts).astype(self._dtype)

    def from_env(self, action: Any) -> Array:
        return np.ravel(action).astype(np.int64) - self._starts.ravel()


class _MultiBinary(_MultiDiscrete):
    def __init__(self, space: spaces.MultiBinary) -> None:
        super().__init__(np.full(space.shape, 2), np.zeros(space.shape, np.int64), space.dtype)

    def read_mask(self, mask: Any) -> Array:
        """One entry for each switch says whether it may be on, or is Gymnasium's 0 off, 1 on, 2 free."""
        mask = np.ravel(mask)
        if len(mask) == len(self.spec.choices):
            codes = 2 * mask if mask.dtype == bool else mask
            mask = np.stack([codes != 1, codes != 0], -1)
        return super().read_mask(mask)


class _Box(ActionCodec):
    """−1 and 1 stand for the bounds. Without both, a value keeps its units, and starts beside its bound."""

    def __init__(self, space: spaces.Box, revision: int) -> None:
        self._space = space
        self._whole = not np.issubdtype(space.dtype, np.floating)
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        has_low, has_high = real_bounds(space, revision)
        low = np.where(has_low, low, np.where(has_high, high - 2, -1))
        high = np.where(has_high, high, low + 2)
        self._centre, self._reach = (low + high) / 2, (high - low) / 2
        names = tuple(f"[{place}]" for place in range(low.size))
        self.spec = ActionSpec(names, continuous=True, bounded=bool((has_low & has_high).all()))

    def for_env(self, action: Any, *rows: int) -> Array:
        space = self._space
        values = self._centre + self._reach * np.reshape(action, rows + space.shape)
        values = np.clip(np.rint(values) if self._whole else values, space.low, space.high)
        return np.asarray(values, space.dtype)

    def from_env(self, action: Any) -> Array:
        offsets = np.reshape(action, self._space.shape) - self._centre
        return np.ravel(offsets / np.where(self._reach, self._reach, 1)).astype(np.float32)

    def offset_and_factor(self) -> tuple[Any, Any]:
        return self._centre, self._reach

    def read_mask(self, mask: Any) -> Array:
        raise ValueError("An action mask cannot apply to Box actions.")


class _Composite(ActionCodec):
    """A Dict or a Tuple of actions: all its parts' choices in a row, then all their continuous values."""

    def __init__(self, space: spaces.Space[Any], revision: int) -> None:
        self._space = space
        codecs = [(path, action_codec(leaf, revision)) for path, leaf in leaves(space)]
        if not codecs:
            raise UsageError(f"This env's action space, {space}, is empty.")
        self._parts = sorted(codecs, key=lambda part: part[1].spec.continuous)
        specs = [codec.spec for _, codec in self._parts]
        edges = itertools.accumulate((math.prod(spec.shape) for spec in specs), initial=0)
        self._places = [slice(*ends) for ends in itertools.pairwise(edges)]
        self.spec = ActionSpec(
            tuple(f"{key_of(path)} {name}" for path, codec in self._parts for name in codec.spec.names),
            tuple(
                size for spec in specs if not spec.continuous for size in spec.choices or [len(spec.names)]
            ),
            continuous=any(spec.continuous for spec in specs),
            bounded=all(spec.bounded for spec in specs),
        )

    def parts(self) -> list[tuple[KeyPath, ActionCodec, slice]]:
        return [(*part, place) for part, place in zip(self._parts, self._places, strict=True)]

    def for_env(self, action: Any, *rows: int) -> Any:
        action = np.asarray(action)
        values = {
            path: codec.for_env(action[..., place].reshape(rows + codec.spec.shape), *rows)
            for path, codec, place in self.parts()
        }
        return assembled(self._space, values)

    def from_env(self, action: Any) -> Array:
        parts = [np.ravel(codec.from_env(part_at(action, path))) for path, codec in self._parts]
        return np.concatenate(parts, dtype=self.spec.dtype)

    def read_mask(self, mask: Any) -> Array:
        """Shaped like the space, with None or no key for a free part; or all options in a row."""
        if np.isscalar(next(iter(mask.values() if isinstance(mask, Mapping) else mask), None)):
            return super().read_mask(np.append(mask, [True] * self.spec.num_continuous))
        if isinstance(mask, Mapping) and (unknown := mask.keys() - {path[0] for path, _ in self._parts}):
            raise ValueError(f"The action mask has the key {unknown.pop()!r}, which the action space lacks.")
        legal = []
        for path, codec in self._parts:
            own = None
            with contextlib.suppress(LookupError, TypeError):
                own = part_at(mask, path)
            legal.append(np.ones(len(codec.spec.names), bool) if own is None else codec.read_mask(own))
        return np.concatenate(legal)


def action_codec(space: spaces.Space[Any], revision: int = REVISION) -> ActionCodec:
    match space:
        case spaces.Discrete():
            return _Discrete(space)
        case spaces.MultiDiscrete():
            return _MultiDiscrete(space.nvec.astype(np.int64), space.start.astype(np.int64), space.dtype)
        case spaces.MultiBinary():
            return _MultiBinary(space)
        case spaces.Box():
            return _Box(space, revision)
        case spaces.Dict() | spaces.Tuple():
            return _Composite(space, revision)
    check_not_old_gym(space)
    raise UsageError(
        f"This env's actions are a {type(space).__name__}, which rlrun cannot play. It plays Discrete, "
        "MultiDiscrete, MultiBinary and Box actions, and Dicts and Tuples of them; "
        "a gymnasium.ActionWrapper can offer one of those."
    )


def check_action(action: Any, count: int) -> None:
    """A negative index would silently pick another action."""
    if not 0 <= action < count:
        raise ValueError(f"The action {action} is not one of 0 to {count - 1}.")
