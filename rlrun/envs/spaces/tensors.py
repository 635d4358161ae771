"""The codecs in torch, for R rows at once: in an exported policy, and for an env that gives tensors."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlrun.core.traits import HUGE
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.nested import KeyPath, leaves
from rlrun.envs.spaces.observations import Recipe


def type_of(space: spaces.Space[Any]) -> np.dtype[Any]:
    dtype = np.dtype(space.dtype)
    return np.dtype(np.float32) if dtype.kind == "f" else dtype


class PartReader:
    """From [R, ...] values of one part of the env's observation to what networks read."""

    def __init__(self, recipe: Recipe, device: torch.device | str = "cpu") -> None:
        def constant(array: Any) -> Tensor | None:
            return None if array is None else torch.from_numpy(np.array(array).ravel()).to(device)

        self._shape, self._type = recipe.source.shape, torch.float64 if recipe.is_scaled else torch.float32
        self._offset, self._factor = map(constant, recipe.offset_and_factor or (None, None))
        self._limit, self._equals = constant(recipe.limit), constant(recipe.equals)
        is_in_order = np.array_equal(recipe.source.ravel(), np.arange(np.prod(recipe.space.shape or 1)))
        self._source = None if is_in_order else constant(recipe.source)

    def __call__(self, value: Tensor) -> Tensor:
        numbers = value.reshape(value.shape[0], -1)
        if self._offset is not None and self._factor is not None:
            numbers = numbers.to(self._type)
            if self._limit is not None:
                numbers = numbers.where(
                    numbers.abs() < HUGE, numbers.minimum(self._limit).maximum(-self._limit)
                )
            numbers = (numbers - self._offset) * self._factor
        if self._source is not None:
            numbers = numbers.index_select(1, self._source)
        if self._equals is not None:
            numbers = numbers.float() == self._equals.float()
        return numbers.reshape(-1, *self._shape)


class ActionWriter:
    """From [R, G + A] actions to each leaf of the env's action space."""

    def __init__(self, space: spaces.Space[Any], revision: int, device: torch.device | str = "cpu") -> None:
        self._leaves, own = {}, dict(leaves(space))
        for path, codec, place in action_codec(space, revision).parts():
            leaf = own[path]
            bounds = (leaf.low, leaf.high) if isinstance(leaf, spaces.Box) else ()
            constants = (np.array(each, np.float32) for each in (*codec.offset_and_factor(), *bounds))
            dtype = getattr(torch, type_of(leaf).name)
            self._leaves[path] = (
                place,
                leaf.shape,
                dtype,
                [torch.from_numpy(each).to(device) for each in constants],
            )
        self.paths = list(self._leaves)

    def __call__(self, action: Tensor) -> dict[KeyPath, Tensor]:
        written = {}
        for path, (place, shape, dtype, (offset, factor, *bounds)) in self._leaves.items():
            values = offset + factor * action[:, place].float().reshape(-1, *shape or ())
            if bounds:
                values = (
                    (values if dtype.is_floating_point else values.round())
                    .maximum(bounds[0])
                    .minimum(bounds[1])
                )
            written[path] = values.to(dtype)
        return written
