"""Turns Gymnasium's spaces into the images and flat vectors that networks read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import Array, Arrays, ArraySpec, EnvSpec
from rlrun.envs.actions import action_codec

# Anything smaller is a grid of codes rather than a picture, and is read as a vector.
MIN_IMAGE_SIDE = 16
MAX_IMAGE_CHANNELS = 64


@dataclass(frozen=True)
class _Part:
    path: tuple[str | int, ...]  # how to reach it in a Dict or Tuple observation
    space: spaces.Space[Any]
    spec: ArraySpec
    layout: str  # "vector", or the image's axes: frames, height, width, channels

    @cached_property
    def sides(self) -> list[int]:
        return _sides(self.space.shape or ())


class ObservationCodec:
    """Writes an env's observations into arrays. With `stacked`, an image's first axis counts frames."""

    def __init__(self, space: spaces.Space[Any], stacked: bool = False) -> None:
        self._parts: dict[str, _Part] = {}
        for path, leaf in _leaves(space, ()):
            spec, layout = _spec_and_layout(leaf, stacked)
            key = ".".join(map(str, path)) or "obs"
            self._parts[key] = _Part(path, leaf, replace(spec, binary=_is_binary(leaf)), layout)
        self.specs = {key: part.spec for key, part in self._parts.items()}

    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"The observation '{key}' ({'×'.join(map(str, part.sides))}, {part.space.dtype}) is read as a "
            "flat vector. If it is an image, give it as uint8."
            for key, part in self._parts.items()
            if part.layout == "vector" and sum(side >= MIN_IMAGE_SIDE for side in part.sides) >= 2
        )

    def read(self, observation: Any) -> Arrays:
        arrays = {key: np.empty(spec.shape, spec.dtype) for key, spec in self.specs.items()}
        self.write(observation, arrays)
        return arrays

    def write(self, observation: Any, out: Arrays) -> None:
        """Copy, so that an env may reuse its own buffer. Raises `ValueError` for what would be misread."""
        for key, part in self._parts.items():
            value, target = observation, out[key]
            for step in part.path:
                value = value[step]
            if part.layout != "vector":
                image = np.asarray(value)
                if image.dtype.kind == "f" or _sides(image.shape) != part.sides:
                    raise _outside(key, f"{image.dtype} of shape {image.shape}", part.space)
                _write_image(image, part.layout, target)
            elif isinstance(part.space, spaces.Box):
                target[:] = np.asarray(value).reshape(target.shape)
            elif _is_an_option(value, part.space):
                target[:] = spaces.flatten(part.space, value)
            else:
                raise _outside(key, str(value), part.space)


def _sides(shape: tuple[int, ...]) -> list[int]:
    """An axis of length 1 may come or go without moving a pixel."""
    return [side for side in shape if side != 1]


def _is_an_option(value: Any, space: spaces.Space[Any]) -> bool:
    """Laxer than `contains`, which refuses a right number of another type."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return True
    count = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return bool(np.all((space.start <= value) & (value < space.start + count)))


def _outside(key: str, found: str, space: spaces.Space[Any]) -> ValueError:
    return ValueError(f"The observation '{key}' is {found}, but its space is {space}.")


def _write_image(image: Array, layout: str, target: Array) -> None:
    if layout in ("hw", "hwc"):
        target[:] = image.reshape(target.shape)
    elif layout == "fhwc":
        np.concatenate(list(image), axis=-1, out=target)
    else:
        # Several times quicker than one transposed copy, whose inner loop would be a few bytes long.
        planes = image.reshape(target.shape[2], *target.shape[:2])  # refuses what would only broadcast
        for channel, plane in enumerate(planes):
            target[:, :, channel] = plane


def _leaves(
    space: spaces.Space[Any], path: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict):
        for key, child in space.spaces.items():
            yield from _leaves(child, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, child in enumerate(space.spaces):
            yield from _leaves(child, (*path, index))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space
    else:
        raise UsageError(
            f"This env observes a {type(space).__name__}, which rlrun cannot read. It reads Box, Discrete, "
            "MultiDiscrete and MultiBinary spaces, and Dicts and Tuples of them."
        )


def _spec_and_layout(space: spaces.Space[Any], stacked: bool) -> tuple[ArraySpec, str]:
    if isinstance(space, spaces.Box) and space.dtype == np.uint8:
        match space.shape:
            case (height, width) if min(height, width) >= MIN_IMAGE_SIDE:
                return ArraySpec((height, width, 1)), "hw"
            case (first, height, width) if min(height, width) >= MIN_IMAGE_SIDE and (
                stacked or first <= min(width, MAX_IMAGE_CHANNELS)
            ):
                return ArraySpec((height, width, first), frames=first if stacked else 1), "chw"
            case (height, width, channels) if min(height, width) >= MIN_IMAGE_SIDE:
                return ArraySpec((height, width, channels)), "hwc"
            case (frames, height, width, channels) if min(height, width) >= MIN_IMAGE_SIDE:
                return ArraySpec((height, width, frames * channels), frames=frames), "fhwc"
    return ArraySpec((spaces.flatdim(space),)), "vector"


def _is_binary(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box):
        return True  # switches, or one-hot once flattened
    whole = not np.issubdtype(space.dtype, np.floating)
    return bool(whole and space.low.min() >= 0 and space.high.max() <= 1)


def codec_for(env: gymnasium.Env[Any, Any]) -> ObservationCodec:
    return ObservationCodec(env.observation_space, _stacks_frames(env))


def _stacks_frames(env: gymnasium.Env[Any, Any]) -> bool:
    if env.metadata.get("stacked_frames") or isinstance(env, gymnasium.wrappers.FrameStackObservation):
        return True
    return isinstance(env, gymnasium.Wrapper) and _stacks_frames(env.env)


def describe_env(env: gymnasium.Env[Any, Any]) -> EnvSpec:
    codec = codec_for(env)
    return EnvSpec(
        observation=codec.specs,
        warnings=codec.warnings(),
        actions=action_codec(env.action_space).spec,
        can_render="rgb_array" in env.metadata.get("render_modes", ()),
        steps_per_second=float(env.metadata.get("render_fps") or 30),
        why_no_reseeding=env.metadata.get("why_no_reseeding"),
    )
