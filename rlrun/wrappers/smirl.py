"""Surprise minimising RL (Berseth et al., 2021). It fits a density to each episode, so it sits on the env."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import Array, ArraySpec, EnvSpec
from rlrun.envs.config import AnyEnv, EnvConfig
from rlrun.envs.counters import ENV_BONUS
from rlrun.envs.preprocessing import AreaResize
from rlrun.envs.spaces.observations import codec_for
from rlrun.wrappers.config import SMiRLConfig
from rlrun.wrappers.densities import Bernoulli, Gaussian
from rlrun.wrappers.view import View

FRAME_SHAPE = (10, 13)
AUGMENTED_KEY = "smirl"


class _Modelled:
    """What the density is fitted to: vectors and binary images whole, any other image small and grey."""

    def __init__(self, config: SMiRLConfig, spec: EnvSpec) -> None:
        self._config = config
        self._view = View(config.observed_keys(spec), spec, newest_frame=True)
        part = self._view.part
        shrinks = part.is_image and not part.binary
        self._shrink = AreaResize((part.shape[0], part.shape[1]), FRAME_SHAPE) if shrinks else None
        self._size = math.prod(FRAME_SHAPE) if shrinks else part.size

    def new_density(self) -> Gaussian | Bernoulli:
        kind = self._config.density
        if kind == "bernoulli" or (kind == "auto" and self._view.part.binary):
            return Bernoulli(self._size)
        return Gaussian(self._size, self._config.min_deviation)

    def augmentation_size(self) -> int:
        return len(self.new_density().parameters()) + 1

    def sample(self, arrays: dict[str, Array]) -> Array:
        seen = self._view.of(lambda key, channels: arrays[key][..., -channels:])
        return (self._shrink(seen).mean(-1) / 255 if self._shrink else seen.astype(np.float64)).ravel()


class SMiRLEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Leaves the reward alone. The new observation's log-likelihood goes into the info."""

    def __init__(self, env: AnyEnv, config: SMiRLConfig, spec: EnvSpec) -> None:
        super().__init__(env)
        self._config = config
        self._codec = codec_for(env, spec.reading)
        self._modelled = _Modelled(config, spec)
        if config.augment_obs:
            added = spaces.Box(-np.inf, np.inf, (self._modelled.augmentation_size(),), np.float32)
            self.observation_space = spaces.Dict(
                self._as_dict(env.observation_space) | {AUGMENTED_KEY: added}
            )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._density, self._time = self._modelled.new_density(), 0
        self._density.add(self._modelled.sample(self._codec.read(observation)))
        return self._augmented(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        sample, clip = self._modelled.sample(self._codec.read(observation)), self._config.clip
        bonus = min(max(self._density.mean_log_likelihood(sample), -clip), clip)
        self._density.add(sample)
        self._time += 1
        return self._augmented(observation), reward, terminated, truncated, {**info, ENV_BONUS: bonus}

    def _augmented(self, observation: Any) -> Any:
        if not self._config.augment_obs:
            return observation
        added = np.append(self._density.parameters(), self._time).astype(np.float32)
        return self._as_dict(observation) | {AUGMENTED_KEY: added}

    def _as_dict(self, whole: Any) -> dict[str, Any]:
        """An observation or its space, under keys that leave its parts' names as they are."""
        match self.env.observation_space:
            case spaces.Dict():
                return dict(whole)
            case spaces.Tuple():
                return {str(place): part for place, part in enumerate(whole)}
        return {"obs": whole}


@dataclass(frozen=True, kw_only=True)
class SMiRLEnvConfig(EnvConfig):
    env: EnvConfig
    smirl: SMiRLConfig

    @property
    def label(self) -> str:
        return self.env.label

    def make(self, render: bool = False) -> AnyEnv:
        return SMiRLEnv(self.env.make(render), self.smirl, self.env.spec)

    def describe(self) -> EnvSpec:
        spec = self.env.spec
        if not self.smirl.augment_obs:
            return spec
        if AUGMENTED_KEY in spec.observation:
            raise UsageError(f"wrapper.augment_obs adds the key {AUGMENTED_KEY}, which this env has already.")
        added = ArraySpec((_Modelled(self.smirl, spec).augmentation_size(),))
        return replace(spec, observation={**spec.observation, AUGMENTED_KEY: added})
