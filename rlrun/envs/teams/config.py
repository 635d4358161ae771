"""Any parallel PettingZoo env, by the name of its module."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from rlrun.core.errors import EnvError, UsageError
from rlrun.core.records import EnvSpec
from rlrun.core.user_code import import_user_module
from rlrun.envs.config import EnvConfig
from rlrun.envs.teams.actions import TeamActions
from rlrun.envs.teams.observations import TeamObservations

_KNOWN_PACKAGES = ("mpe2", "pettingzoo")


@dataclass(frozen=True, kw_only=True)
class PettingZooConfig(EnvConfig):
    GLOBAL_STATE: ClassVar[bool] = False

    id: str = ""
    kwargs: dict[str, Any] = field(default_factory=dict)
    team_reward: bool = False
    agent_id: bool = True

    def __post_init__(self) -> None:
        if not self.id:
            raise UsageError("env.id must be given, as in env.id=mpe2.simple_tag_v4 or env.id=my_module.")

    @property
    def label(self) -> str:
        return self.id.rpartition(".")[2]

    @property
    def family(self) -> str:
        return "pixels" if self.spec.image_keys else "teams"

    def make(self, render: bool = False) -> Any:
        """A `pettingzoo.ParallelEnv`."""
        from pettingzoo import AECEnv

        if not all(word.isidentifier() for word in self.id.split(".")):
            raise UsageError(f"env.id={self.id} is not a module's name, such as mpe2.simple_tag_v4.")
        module = import_user_module(self.id, f"env.id={self.id}")
        if not hasattr(module, "parallel_env"):
            if hasattr(module, "env") or hasattr(module, "raw_env"):
                raise self._turn_based("its module has no parallel_env()")
            raise UsageError(f"env.id={self.id} names a module that has no parallel_env().")
        try:
            env = module.parallel_env(**self.kwargs | ({"render_mode": "rgb_array"} if render else {}))
        except AssertionError as error:
            if "is_parallelizable" in str(error):
                raise self._turn_based("PettingZoo cannot make it parallel") from error
            raise
        if isinstance(env, AECEnv):
            raise self._turn_based("its parallel_env() gives an AECEnv")
        if not getattr(env, "possible_agents", None):
            raise UsageError(f"env.id={self.id} must list every agent that can take part in possible_agents.")
        return env

    def codecs(self, env: Any) -> tuple[TeamObservations, TeamActions]:
        observations = TeamObservations(env, self.agent_id, self.GLOBAL_STATE)
        return observations, TeamActions([env.action_space(name) for name in env.possible_agents])

    def describe(self) -> EnvSpec:
        try:
            with closing(self._make_or_explain()) as env:
                observations, actions = self.codecs(env)
                metadata = getattr(env, "metadata", {})
                return EnvSpec(
                    observation=observations.specs,
                    warnings=observations.warnings(),
                    actions=actions.spec,
                    team=tuple(map(str, env.possible_agents)),
                    team_reward=self.team_reward,
                    can_render="rgb_array" in metadata.get("render_modes", ()),
                    steps_per_second=float(metadata.get("render_fps") or 30),
                )
        except UsageError:
            raise
        except Exception as error:
            raise EnvError.from_exception(self.label) from error

    def with_global_state(self) -> EnvConfig:
        return _WithGlobalState(**{each.name: getattr(self, each.name) for each in fields(self)})

    def foreign_code(self) -> str | None:
        return None if self.id.partition(".")[0] in _KNOWN_PACKAGES else f"env.id={self.id}"

    def _make_or_explain(self) -> Any:
        try:
            return self.make()
        except (TypeError, ImportError) as error:
            raise UsageError(f"env.id={self.id} cannot be made: {error}") from error

    def _turn_based(self, sign: str) -> UsageError:
        return UsageError(
            f"env.id={self.id} is turn-based: {sign}. rlrun trains teams whose agents all move at once. "
            "Turns would need rewards to be credited across the other agents' moves."
        )


@dataclass(frozen=True, kw_only=True)
class _WithGlobalState(PettingZooConfig):
    GLOBAL_STATE: ClassVar[bool] = True
