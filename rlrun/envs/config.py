"""The base of every env's config."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import gymnasium

from rlrun.core.options import Options
from rlrun.core.records import EnvSpec
from rlrun.envs.spaces import describe_env

AnyEnv = gymnasium.Env[Any, Any]
# The key of `info` under which a wrapper on the env's side hands over its bonus.
ENV_BONUS = "wrapper_bonus"


@dataclass(frozen=True, kw_only=True)
class EnvConfig(Options, ABC):
    """Makes a Gymnasium env. A subclass needs `label` and `make`; the rest has defaults.

    An episode must depend on nothing but its seed and its actions, because resuming replays them.
    """

    # Keys that evaluation and recording replace, each with the keys that do the job there.
    TRAINING_ONLY: ClassVar[dict[str, str]] = {}

    simulated: bool = False  # evaluate or record inside the run's world model

    @property
    @abstractmethod
    def label(self) -> str:
        """A short name for folders and messages."""

    @abstractmethod
    def make(self, render: bool = False) -> AnyEnv:
        """With `render`, the env's `render()` gives an RGB array."""

    def describe(self) -> EnvSpec:
        with closing(self.make()) as env:
            return describe_env(env)

    @cached_property
    def spec(self) -> EnvSpec:
        return self.describe()

    @property
    def family(self) -> str:
        """Which file under configs/tuned/ holds the learning defaults."""
        return "pixels" if self.spec.image_keys else "vectors"

    def with_global_state(self) -> EnvConfig:
        """A team's env then adds it to each observation. A lone agent's observation is all there is."""
        return self

    def warnings(self) -> list[str]:
        return []

    def foreign_code(self) -> str | None:
        """What `make` would run from outside rlrun and its dependencies. Must not run it to find out."""
        return None
