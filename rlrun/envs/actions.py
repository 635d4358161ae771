"""Between Gymnasium's action spaces and the choices and amounts that agents deal in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import ActionSpec, Array


class ActionCodec(ABC):
    spec: ActionSpec

    @abstractmethod
    def for_env(self, action: Any) -> Any:
        """One agent's action as a member of the env's space."""

    @abstractmethod
    def from_env(self, action: Any) -> Array: ...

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

    def for_env(self, action: Any) -> int:
        return self._start + int(action)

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

    def for_env(self, action: Any) -> Array:
        return (np.reshape(action, self._starts.shape) + self._starts).astype(self._dtype)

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
    """−1 and 1 stand for the bounds. Without both, an amount keeps its units, and starts beside its bound."""

    def __init__(self, space: spaces.Box) -> None:
        self._space = space
        self._whole = not np.issubdtype(space.dtype, np.floating)
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        # Some envs write the largest float where they mean no bound.
        has_low, has_high = low > -1e18, high < 1e18
        low = np.where(has_low, low, np.where(has_high, high - 2, -1))
        high = np.where(has_high, high, low + 2)
        self._centre, self._reach = (low + high) / 2, (high - low) / 2
        names = tuple(f"[{place}]" for place in range(low.size))
        self.spec = ActionSpec(names, continuous=True, bounded=bool((has_low & has_high).all()))

    def for_env(self, action: Any) -> Array:
        space = self._space
        amounts = self._centre + self._reach * np.reshape(action, space.shape)
        amounts = np.clip(np.rint(amounts) if self._whole else amounts, space.low, space.high)
        return np.asarray(amounts, space.dtype)

    def from_env(self, action: Any) -> Array:
        offsets = np.reshape(action, self._space.shape) - self._centre
        return np.ravel(offsets / np.where(self._reach, self._reach, 1)).astype(np.float32)

    def read_mask(self, mask: Any) -> Array:
        raise ValueError("An action mask cannot apply to Box actions.")


def action_codec(space: spaces.Space[Any]) -> ActionCodec:
    match space:
        case spaces.Discrete():
            return _Discrete(space)
        case spaces.MultiDiscrete():
            return _MultiDiscrete(space.nvec.astype(np.int64), space.start.astype(np.int64), space.dtype)
        case spaces.MultiBinary():
            return _MultiBinary(space)
        case spaces.Box():
            return _Box(space)
    raise UsageError(
        f"This env's actions are a {type(space).__name__}, which rlrun cannot play. It plays Discrete, "
        "MultiDiscrete, MultiBinary and Box actions; a gymnasium.ActionWrapper can offer one of those."
    )


def check_action(action: Any, count: int) -> None:
    """A negative index would silently pick another action."""
    if not 0 <= action < count:
        raise ValueError(f"The action {action} is not one of 0 to {count - 1}.")
