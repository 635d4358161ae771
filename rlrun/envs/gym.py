"""Any Gymnasium env, by its id."""

from __future__ import annotations

import importlib
import warnings
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium

from rlrun.core.errors import EnvError, UsageError, nearest_match
from rlrun.core.options import Count
from rlrun.core.records import EnvSpec
from rlrun.core.user_code import import_user_module
from rlrun.envs.config import AnyEnv, EnvConfig
from rlrun.envs.preprocessing import draw_noops
from rlrun.envs.spaces import describe_env

# Importing these registers their envs.
_REGISTERING_MODULES = ("rlrun", "gymnasium", "ale_py", "vizdoom.gymnasium_wrapper")
_KNOWN_PACKAGES = {module.partition(".")[0] for module in _REGISTERING_MODULES}
_NO_LIMIT = -1  # as `gymnasium.make` spells it
_CHEAP_MODULES = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text", "rlrun.envs.recall")
# Arguments through which a known env can be pointed at another program.
_LAUNCHING_KWARGS = {
    "config_file",
    "config_path",
    "game_args",
    "level",
    "scenario_config_file",
    "vizdoom_path",
}


@dataclass(frozen=True, kw_only=True)
class GymConfig(EnvConfig):
    id: str = ""
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_steps: Count | None = None
    noop_action: int | None = None

    def __post_init__(self) -> None:
        if not self.id:
            raise UsageError("env.id must be given, as in env.id=Acrobot-v1 or env.id=my_module:MyEnv-v0.")

    @property
    def label(self) -> str:
        return self.id.rpartition(":")[2]

    def make(self, render: bool = False) -> AnyEnv:
        name = self._registered_id()
        kwargs = {"disable_env_checker": True, **self.kwargs}
        usual_limit = kwargs.pop("max_episode_steps", None) or gymnasium.registry[name].max_episode_steps
        limit = self.max_steps or usual_limit or _NO_LIMIT
        if render:
            kwargs["render_mode"] = "rgb_array"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")
            if self.noop_action is None:
                return gymnasium.make(name, limit, **kwargs)
            # The time limit goes outside the no-ops, or they would shorten the episode.
            env = _NoopStarts(gymnasium.make(name, _NO_LIMIT, **kwargs), self.noop_action)
        return env if limit == _NO_LIMIT else gymnasium.wrappers.TimeLimit(env, limit)

    def describe(self) -> EnvSpec:
        try:
            env = self.make()
        except UsageError:
            raise
        except (gymnasium.error.Error, TypeError, ImportError) as error:
            raise UsageError(f"env.id={self.id} cannot be made: {error}") from error
        except Exception as error:
            raise EnvError.from_exception(self.label) from error
        with closing(env):
            if self.noop_action is not None and not env.action_space.contains(self.noop_action):
                raise UsageError(f"env.noop_action={self.noop_action} is not in {env.action_space}.")
            cheap = type(env.unwrapped).__module__.startswith(_CHEAP_MODULES)
            return replace(describe_env(env), has_noop=self.noop_action is not None, cheap=cheap)

    def foreign_code(self) -> str | None:
        module, _, name = self.id.rpartition(":")
        if module and module not in _REGISTERING_MODULES:
            return f"env.id={self.id}"
        if name in registered_ids():
            entry_point = gymnasium.registry[name].entry_point
            source = entry_point if isinstance(entry_point, str) else entry_point.__module__
            if source.partition(".")[0] not in _KNOWN_PACKAGES:
                return f"env.id={self.id}"
        return next((f"env.kwargs.{key}" for key in self.kwargs if key in _LAUNCHING_KWARGS), None)

    def _registered_id(self) -> str:
        module, _, name = self.id.rpartition(":")
        if module:
            import_user_module(module, f"env.id={self.id}")
        if name in gymnasium.registry or name in (ids := registered_ids()):
            return name
        raise UsageError(f"env.id={self.id} is not a Gymnasium id.{nearest_match(name, ids)}")


def registered_ids() -> list[str]:
    for module in _REGISTERING_MODULES:
        importlib.import_module(module)
    return list(gymnasium.registry)


class _NoopStarts(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: AnyEnv, noop_action: int) -> None:
        super().__init__(env)
        self._noop_action = noop_action

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        rng, _ = gymnasium.utils.seeding.np_random(seed)
        for _ in range(draw_noops(rng, options, default_limit=0)):
            observation, _, terminated, truncated, info = self.env.step(self._noop_action)
            if terminated or truncated:
                return self.env.reset(seed=seed)
        return observation, info
