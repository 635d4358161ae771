"""Turns Gymnasium's spaces into the images and flat vectors that networks read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import ACHIEVED, DESIRED, Array, Arrays, ArraySpec, EnvSpec
from rlrun.core.traits import Reading, Scale
from rlrun.envs.gym.goals import has_goals
from rlrun.envs.gym.grids import grid_categories
from rlrun.envs.gym.interface import Misfit, check_not_old_gym
from rlrun.envs.positions import known_position
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.images import (
    MIN_IMAGE_SIDE,
    ImageLayout,
    channels_last,
    fits_uint8,
    grey_level_map,
    image_layout,
)
from rlrun.envs.spaces.nested import KeyPath, key_of, leaves, part_at
from rlrun.envs.spaces.scales import capped, image_scale, vector_scale

_USUAL = Reading()


def _misfit(key: str, found: str, space: spaces.Space[Any]) -> Misfit:
    return Misfit(
        f"The observation '{key}' is {found}, but its space is {space}. "
        "Make observation_space describe what reset() and step() give."
    )


class Recipe(NamedTuple):
    """What `write` does to a part, as data from which an exported policy can do the same."""

    space: spaces.Space[Any]
    source: Array  # shaped like the result: where in the flattened value each number comes from
    equals: Array | None = None  # the result is whether the number equals this
    offset_and_factor: tuple[Array, Array] | None = None  # applied to the value first
    limit: Array | None = None  # of a huge value's size, before that

    @property
    def is_scaled(self) -> bool:
        """By a `Scale`, in float64."""
        return self.offset_and_factor is not None and self.offset_and_factor[0].dtype == np.float64


class _Part(ABC):
    spec: ArraySpec

    def __init__(self, space: Any) -> None:
        self.space = space

    @abstractmethod
    def write(self, value: Array, target: Array) -> bool:
        """False if `value` would be misread."""

    def recipe(self) -> Recipe:
        return Recipe(self.space, np.arange(self.spec.size))


class _Vector(_Part):
    def __init__(self, space: spaces.Box | spaces.MultiBinary) -> None:
        super().__init__(space)
        self.spec = ArraySpec((spaces.flatdim(space),), binary=_is_binary(space))

    def write(self, value: Array, target: Array) -> bool:
        if fits := value.size == target.size:
            target[:] = value.reshape(target.shape)
        return fits


class _ScaledVector(_Vector):
    def __init__(self, space: spaces.Box, scale: Scale) -> None:
        super().__init__(space)
        self._origin, self._factor, self._limit = map(np.array, (scale.origin, scale.factor, scale.limit))

    def write(self, value: Array, target: Array) -> bool:
        if fits := value.size == target.size:
            target[:] = (capped(value.ravel(), self._limit) - self._origin) * self._factor
        return fits

    def recipe(self) -> Recipe:
        return super().recipe()._replace(offset_and_factor=(self._origin, self._factor), limit=self._limit)


class _OneHot(_Part):
    def __init__(self, space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> None:
        super().__init__(space)
        self.spec = ArraySpec((spaces.flatdim(space),), binary=True)
        self._counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(
            np.int64
        )
        self._starts, self._places = np.ravel(space.start), self._counts.cumsum() - self._counts

    def write(self, value: Array, target: Array) -> bool:
        """Laxer than `contains`, which refuses a right number of another type."""
        if value.size != self._counts.size:
            return False
        if value.size == 1:  # a Discrete, for which plain Python is five times as quick
            offset = value.item() - self._starts.item()
            if fits := 0 <= offset < len(target) and offset == int(offset):
                target[:] = 0
                target[int(offset)] = 1
            return fits
        offsets = value.ravel() - self._starts
        options = offsets.astype(np.int64)
        if fits := bool(((options == offsets) & (options >= 0) & (options < self._counts)).all()):
            target[:] = 0
            target[self._places + options] = 1
        return fits

    def recipe(self) -> Recipe:
        source = np.repeat(np.arange(len(self._counts)), self._counts)
        return Recipe(self.space, source, np.arange(len(source)) + (self._starts - self._places)[source])


class _Image(_Part):
    def __init__(
        self,
        space: spaces.Box,
        layout: ImageLayout,
        revision: int,
        scale: Scale | None,
        one_hot: bool = False,
    ) -> None:
        super().__init__(space)
        self.spec = layout.spec(binary=_is_binary(space), floats=not fits_uint8(space), one_hot=one_hot)
        self._layout, self._sides = layout, _sides(space.shape)
        self.to_grey = grey_level_map(space, revision) if self.spec.floats else None
        if scale and self.to_grey:
            self.to_grey = np.full(space.shape, scale.origin[0]), np.full(space.shape, scale.factor[0])

    def write(self, value: Array, target: Array) -> bool:
        if _sides(value.shape) != self._sides or (value.dtype.kind == "f" and not self.to_grey):
            return False
        if self.to_grey:
            offset, factor = self.to_grey
            value = (value.reshape(offset.shape) - offset) * factor
        self._layout.write(value, target)
        return True

    def recipe(self) -> Recipe:
        return Recipe(self.space, self._layout.of(np.arange(self.spec.size)), None, self.to_grey)


class _Grid(_Part):
    """Each channel's code becomes one channel for each of its categories."""

    def __init__(self, space: spaces.Box, counts: tuple[int, ...]) -> None:
        super().__init__(space)
        layout = channels_last((*space.shape[:-1], sum(counts)))
        self.spec = layout.spec(one_hot=True)
        self._counts = np.broadcast_to(counts, space.shape).astype(np.uint8, order="C")
        channels = np.repeat(np.arange(len(counts)), counts)
        source = np.arange(spaces.flatdim(space)).reshape(space.shape)[..., channels]
        codes = np.concatenate([np.arange(count, dtype=np.uint8) for count in counts])
        self._source, self._codes = map(layout.of, np.broadcast_arrays(source, codes))

    def write(self, value: Array, target: Array) -> bool:
        if fits := value.shape == self.space.shape and bool((value < self._counts).all()):
            target[:] = value.take(self._source) == self._codes
        return fits

    def recipe(self) -> Recipe:
        return Recipe(self.space, self._source, self._codes)


class ObservationCodec:
    """Writes an env's observations into arrays.

    With `stacked`, an image's first axis counts frames. `grids` is as `grid_categories` gives it.
    """

    def __init__(
        self,
        space: spaces.Space[Any],
        stacked: bool = False,
        reading: Reading = _USUAL,
        grids: dict[tuple[int, ...], tuple[int, ...]] | None = None,
    ) -> None:
        self._stacked, self._reading, self._grids = stacked, reading, grids or {}
        self._uint8_only = reading.uint8_images_only
        self.samples: dict[str, list[Array]] | None = None  # during a trial, each part's values as they came
        self._parts: dict[str, tuple[KeyPath, _Part]] = {}
        self._texts: dict[str, None] = {}
        for path, leaf in leaves(space):
            if _is_text(leaf):
                # The frames of a stack are one part.
                self._texts[key_of(path[:-1] if stacked else path)] = None
            else:
                key = key_of(path) or "obs"
                self._parts[key] = path, self._part_for(leaf, reading.scales.get(key))
        if not self._parts:
            raise UsageError(
                "This env observes nothing but text, which rlrun cannot read. "
                "Turn it into numbers with a gymnasium.ObservationWrapper, named in env.wrappers."
            )
        self.specs = {
            key: replace(part.spec, cropped=part.spec.is_image and reading.revision == 1)
            for key, (_, part) in self._parts.items()
        }
        # Plain vectors are only copied, so `write` can take a whole vector env's at once.
        self.writes_batches = all(type(part) is _Vector for _, part in self._parts.values())

    def _part_for(self, space: spaces.Space[Any], scale: Scale | None) -> _Part:
        revision = self._reading.revision
        match space:
            case spaces.Discrete() | spaces.MultiDiscrete():
                return _OneHot(space)
            case spaces.MultiBinary():
                return _Vector(space)
            case spaces.Box() if self._is_grid(space) and not self._uint8_only:
                counts = self._grids[space.shape[-3:]]
                if counts:
                    return _Grid(space, counts)
                return _Image(space, channels_last(space.shape), revision, None, one_hot=True)
            case spaces.Box():
                layout = image_layout(space, self._stacked, revision)
                if layout and (space.dtype == np.uint8 or not self._uint8_only):
                    return _Image(space, layout, revision, scale)
                fits = scale and len(scale.origin) == spaces.flatdim(space)  # a team's agents may differ
                return _ScaledVector(space, scale) if scale and fits else _Vector(space)
        check_not_old_gym(space)
        raise UsageError(
            f"This env observes a {type(space).__name__}, which rlrun cannot read. It reads Box, Discrete, "
            "MultiDiscrete and MultiBinary spaces, and Dicts and Tuples of them; "
            "a gymnasium.ObservationWrapper can offer one of those."
        )

    def _is_grid(self, space: spaces.Box) -> bool:
        known = space.shape[-3:] in self._grids and len(space.shape) == 3 + self._stacked
        return known and space.dtype == np.uint8

    def warnings(self) -> tuple[str, ...]:
        found = [
            f"The observation '{key}' is text, and is left out: the agent cannot read it."
            for key in self._texts
        ]
        for key, (_, part) in self._parts.items():
            space = part.space
            if not (isinstance(part, _Vector) and isinstance(space, spaces.Box)):
                continue
            if self._is_grid(space) or sum(side >= MIN_IMAGE_SIDE for side in space.shape) >= 2:
                cause = (
                    ", because of env.uint8_images_only=true."
                    if self._uint8_only
                    else ". If it is an image, give it finite bounds or an axis of channels."
                )
                size = "×".join(map(str, _sides(space.shape)))
                found.append(
                    f"The observation '{key}' ({size}, {space.dtype}) is read as a flat vector{cause}"
                )
        return tuple(found)

    def scales_for(self, samples: dict[str, list[Array]]) -> dict[str, Scale]:
        """For the parts that need one. Goals keep their units, in which the env works out rewards."""
        stacks = {
            key: np.array([each.ravel() for each in samples[key] if each.size == part.spec.size], np.float64)
            for key, (_, part) in self._parts.items()
            if isinstance(part.space, spaces.Box) and part.spec.dtype == np.float32 and key in samples
        }
        largest = max((float(np.abs(each).max(initial=0)) for each in stacks.values()), default=0)
        scales = {}
        for key, stack in stacks.items():
            if isinstance(part := self._parts[key][1], _Image) and part.to_grey and len(stack):
                scales[key] = image_scale(stack, float(part.to_grey[1].max()))
            elif key not in (ACHIEVED, DESIRED) and len(stack):
                scales[key] = vector_scale(stack, largest)
        return {key: scale for key, scale in scales.items() if scale}

    def recipes(self) -> dict[str, tuple[KeyPath, Recipe]]:
        return {key: (path, part.recipe()) for key, (path, part) in self._parts.items()}

    def read(self, observation: Any) -> Arrays:
        arrays = {key: np.empty(spec.shape, spec.dtype) for key, spec in self.specs.items()}
        self.write(observation, arrays)
        return arrays

    def write(self, observation: Any, out: Arrays) -> None:
        """Copy, so that an env may reuse its own buffer. Raises `Misfit`."""
        for key, (path, part) in self._parts.items():
            try:
                value = part_at(observation, path)
            except (LookupError, TypeError):
                raise _misfit(key, "missing", part.space) from None
            try:
                array = np.asarray(value)
                if array.dtype.kind not in "biuf":
                    array = array.astype(np.float64) if value is not None else np.empty(0)
            except (ValueError, TypeError):
                array = np.empty(0)
            if self.samples is not None and part.spec.dtype == np.float32:
                self.samples.setdefault(key, []).append(array.copy())
            if not part.write(array, out[key]):
                raise _misfit(key, _described(value, array), part.space)


def _described(value: Any, array: Array) -> str:
    if not array.size and not isinstance(value, np.ndarray):
        return "None" if value is None else f"a {type(value).__name__}"
    numbers = f" ({value})" if array.ndim == 1 and array.size <= 8 and array.dtype.kind != "f" else ""
    return f"{array.dtype} of shape {array.shape}{numbers}" if array.ndim else str(value)


def _sides(shape: tuple[int, ...]) -> list[int]:
    """An axis of length 1 may come or go without moving a pixel."""
    return [side for side in shape if side != 1]


def _is_text(space: spaces.Space[Any]) -> bool:
    """Gymnasium's Text and MiniGrid's MissionSpace both have a string's dtype. A stack of them is a Tuple."""
    dtype = getattr(space, "dtype", None)
    return dtype is not None and np.dtype(dtype).kind in "US"


def _is_binary(space: spaces.Box | spaces.MultiBinary) -> bool:
    return isinstance(space, spaces.MultiBinary) or bool(fits_uint8(space) and space.high.max() <= 1)


def codec_for(env: gymnasium.Env[Any, Any], reading: Reading = _USUAL) -> ObservationCodec:
    return ObservationCodec(env.observation_space, _stacks_frames(env), reading, grid_categories(env))


def _stacks_frames(env: gymnasium.Env[Any, Any]) -> bool:
    if env.metadata.get("stacked_frames") or isinstance(env, gymnasium.wrappers.FrameStackObservation):
        return True
    return isinstance(env, gymnasium.Wrapper) and _stacks_frames(env.env)


def describe_env(env: gymnasium.Env[Any, Any], reading: Reading = _USUAL) -> EnvSpec:
    for name in ("observation_space", "action_space"):
        if getattr(env, name, None) is None:
            raise UsageError(f"This env has no {name}. Set self.{name} in its constructor.")
    codec = codec_for(env, reading)
    return EnvSpec(
        observation=codec.specs,
        warnings=codec.warnings(),
        reading=reading,
        actions=action_codec(env.action_space, reading.revision).spec,
        can_render="rgb_array" in env.metadata.get("render_modes", ()),
        physics=_physics_of(env.unwrapped),
        steps_per_second=float(env.metadata.get("render_fps") or 30),
        has_goals=has_goals(env, codec.specs),
        position=known_position(env),
        why_no_reseeding=env.metadata.get("why_no_reseeding"),
    )


def _physics_of(env: object) -> str | None:
    """An env holds its engine's world or model as an attribute, or holds an env that does."""
    held = list(getattr(env, "__dict__", {}).values())
    held += [each for inner in held if _is_an_env(inner) for each in vars(inner).values()]
    packages = {kind.__module__.split(".")[0].lower() for each in held for kind in type(each).__mro__}
    engines = {"mujoco": "mujoco", "dm_control": "mujoco", "box2d": "box2d"}
    return next((engine for package, engine in engines.items() if package in packages), None)


def _is_an_env(value: object) -> bool:
    return hasattr(type(value), "step") and hasattr(value, "__dict__")
