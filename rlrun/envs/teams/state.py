"""Finds out whether a team's env has a global state that a critic can read."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.traits import Reading
from rlrun.envs.spaces.masks import mask_in
from rlrun.envs.spaces.observations import ObservationCodec

_TRIAL_STEPS = 200


class UnusableState(Exception):
    """Its message says why."""


def state_codec(env: Any, reading: Reading) -> ObservationCodec | None:
    """None if the env has no state.

    It plays the start of an episode, because a `state()` may fail only once an agent has left.
    """
    observations, infos = env.reset(seed=0)
    try:
        if (state := env.state()) is None:
            return None
    except NotImplementedError:
        return None
    except Exception as error:
        raise UnusableState(f"{type(error).__name__}: {error}") from error
    codec = ObservationCodec(_space_of(state, env), reading=reading)
    actions = {name: copy.deepcopy(env.action_space(name)) for name in env.possible_agents}
    for seed, space in enumerate(actions.values()):
        space.seed(seed)
    for _ in range(_TRIAL_STEPS):
        try:
            codec.read(env.state())
        except Exception as error:
            raise UnusableState(f"{type(error).__name__}: {error}") from error
        try:
            masks = {name: mask_in(observations[name], infos.get(name)) for name in env.agents}
            if not masks:
                break
            observations, *_, infos = env.step({name: _drawn(actions[name], masks[name]) for name in masks})
        except Exception:  # training meets this too, and reports it in full
            break
    return codec


def _drawn(space: spaces.Space[Any], mask: Any) -> Any:
    return space.sample(None if mask is None else np.asarray(mask, np.int8))


def _space_of(state: Any, env: Any) -> spaces.Space[Any]:
    if isinstance(state, Mapping) or isinstance(getattr(env, "state_space", None), spaces.Tuple):
        if not hasattr(env, "state_space"):
            raise UnusableState("it is a dict, and the env has no state_space to describe it")
        try:
            ObservationCodec(env.state_space)
        except UsageError as error:
            raise UnusableState("rlrun cannot read its state_space") from error
        return env.state_space
    # Many envs have no `state_space`, so an array speaks for itself.
    try:
        state = np.atleast_1d(state)
    except ValueError as error:
        raise UnusableState("it is no array") from error
    if state.dtype == np.uint8:
        return spaces.Box(0, 255, state.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, state.shape)
