"""Copies the state of a Gymnasium env, with its wrappers, into another env that was made in the same way.

A layer that has `save_snapshot()` and `load_snapshot(state)` answers for itself and for all inside it. Of
any other layer, the attributes are copied. Pickling the env itself would not do: an `EzPickle` env comes
back as its constructor left it.
"""

from __future__ import annotations

import copy
import io
import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium

from rlrun.core.records import EnvSpec
from rlrun.core.seeding import derive_seed
from rlrun.envs.config import AnyEnv, EnvConfig
from rlrun.envs.state.attributes import GENERATORS, reseed

# These are the same in every copy, and slow to pickle.
_FIXED = {
    prefix + name
    for name in (
        "env",
        "observation_space",
        "action_space",
        "metadata",
        "spec",
        "cached_spec",
        "saved_kwargs",
    )
    for prefix in ("", "_")
}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes every random generator, and leaves out the layers, which attributes may point back to."""

    def __init__(self, file: io.BytesIO, layers: list[AnyEnv]) -> None:
        super().__init__(file)
        self.generators: list[Any] = []
        self._depths = {id(layer): depth for depth, layer in enumerate(layers)}

    def reducer_override(self, obj: Any) -> Any:
        if id(obj) in self._depths:
            return _layer_at, (self._depths[id(obj)],)
        if isinstance(obj, GENERATORS):
            self.generators.append(obj)
        return super().reducer_override(obj)


def _layer_at(depth: int) -> AnyEnv:
    raise pickle.UnpicklingError("A snapshot can only be loaded into an env.")


class _Unpickler(pickle.Unpickler):
    def __init__(self, snapshot: bytes, layers: list[AnyEnv]) -> None:
        super().__init__(io.BytesIO(snapshot))
        self._layers = layers

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _layer_at.__name__):
            return self._layers.__getitem__
        return super().find_class(module, name)


def take_snapshot(env: AnyEnv, extra: Any = None) -> bytes:
    layers, file = _layers(env), io.BytesIO()
    states = [layer.save_snapshot() if _saves_itself(layer) else _attributes(layer) for layer in layers]  # type: ignore[attr-defined]
    pickler = _Pickler(file, layers)
    # The list is last, so it is full by the time it is written.
    pickler.dump((states, extra, pickler.generators))
    return file.getvalue()


def restore_snapshot(env: AnyEnv, snapshot: bytes, seed: int | None = None) -> Any:
    """With a seed, every random generator in the state starts anew. Returns the snapshot's `extra`."""
    layers = _layers(env)
    states, extra, generators = _Unpickler(snapshot, layers).load()
    if seed is not None:
        for place, generator in enumerate(generators):
            reseed(generator, derive_seed(seed, place))
    for layer, state in zip(layers, states, strict=True):
        if _saves_itself(layer):
            layer.load_snapshot(state)  # type: ignore[attr-defined]
        else:
            for name in _attributes(layer).keys() - state.keys():
                del vars(layer)[name]
            vars(layer).update(state)
    return extra


def _layers(env: AnyEnv) -> list[AnyEnv]:
    """From the outside in."""
    has_inner = isinstance(env, gymnasium.Wrapper) and not _saves_itself(env)
    return [env, *(_layers(env.env) if has_inner else [])]  # type: ignore[attr-defined]


def _saves_itself(layer: AnyEnv) -> bool:
    return hasattr(type(layer), "save_snapshot")


def _attributes(layer: AnyEnv) -> dict[str, Any]:
    return {name: value for name, value in vars(layer).items() if name not in _FIXED}


class _Replayed(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._start = seed, options
        self._actions: list[Any] = []
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._actions.append(copy.copy(action))
        return self.env.step(action)

    def save_snapshot(self) -> Any:
        return self._start, self._actions

    def load_snapshot(self, state: Any) -> None:
        (seed, options), actions = state
        self.reset(seed=seed, options=options)
        for action in actions:
            self.step(action)


@dataclass(frozen=True, kw_only=True)
class ReplayedEnvConfig(EnvConfig):
    """An env whose snapshot is its seed and its actions. Loading one plays the whole episode again."""

    env: EnvConfig

    @property
    def label(self) -> str:
        return self.env.label

    def make(self, render: bool = False) -> AnyEnv:
        return _Replayed(self.env.make(render))

    def describe(self) -> EnvSpec:
        return self.env.spec
