"""Puts an env's action mask into its `info`, from `action_masks()` or from the observation."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces.actions import action_codec

MASK = "action_mask"


def mask_in(*sources: Any) -> Any:
    """The first action mask in an observation or an info, or None."""
    masks = (each.get(MASK) for each in sources if isinstance(each, Mapping))
    return next((mask for mask in masks if mask is not None), None)


def observed_mask(observation: Any, space: Any) -> Any:
    """One that can hold only 0 and 1 says what is legal. It cannot mean Gymnasium's codes for switches."""
    part, mask = space[MASK], observation[MASK]
    is_binary = isinstance(part, spaces.MultiBinary) or (
        isinstance(part, spaces.Box) and part.high.max() <= 1
    )
    return np.asarray(mask, bool) if is_binary else mask


def observes_a_mask(env: gymnasium.Env[Any, Any]) -> bool:
    """Whether its observation has a part `action_mask` that fits its actions."""
    space = getattr(env, "observation_space", None)
    if not (isinstance(space, spaces.Dict) and MASK in space.spaces):
        return False
    try:
        action_codec(env.action_space).read_mask(space[MASK].sample())
    except (ValueError, TypeError):
        return False
    return True


def with_mask_in_info(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    return _MaskFromMethod(env) if env.has_wrapper_attr("action_masks") else env


class _MaskInInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    def _mask(self, observation: Any, info: dict[str, Any]) -> Any:
        raise NotImplementedError

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {**info, MASK: self._mask(observation, info)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, {**info, MASK: self._mask(observation, info)}


class _MaskFromMethod(_MaskInInfo):
    def action_masks(self) -> Any:
        return self.env.get_wrapper_attr("action_masks")()

    def _mask(self, observation: Any, info: dict[str, Any]) -> Any:
        return self.action_masks()


class MaskFromObservation(_MaskInInfo):
    def _mask(self, observation: Any, info: dict[str, Any]) -> Any:
        given = mask_in(info)
        return observed_mask(observation, self.observation_space) if given is None else given
