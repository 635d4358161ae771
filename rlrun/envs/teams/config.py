"""Any parallel PettingZoo env: by its module, its id in PettingZoo's registry, or its class."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from rlrun.config.parsing.literals import arguments_for, parameters_of
from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.records import EnvSpec
from rlrun.core.traits import Reading
from rlrun.envs.config import EnvConfig
from rlrun.envs.gym import registry
from rlrun.envs.gym.user_envs import only_env_in
from rlrun.envs.rendering import made_to_render
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.envs.teams.actions import TeamActions
from rlrun.envs.teams.observations import TeamObservations
from rlrun.envs.teams.state import UnusableState, state_codec
from rlrun.system.pickled import module_named
from rlrun.system.surroundings import Surroundings
from rlrun.system.user_code import (
    attribute_of,
    enter_folder_of,
    find_module,
    import_user_module,
    is_file_name,
    split_reference,
    with_absolute_path,
)

KNOWN_PACKAGES = ("mpe2.", "pettingzoo.")


@dataclass(frozen=True, kw_only=True)
class PettingZooConfig(EnvConfig):
    GLOBAL_STATE: ClassVar[bool] = False

    id: str = ""
    kwargs: dict[str, Any] = field(default_factory=dict)
    team_reward: bool = False
    agent_id: bool = True
    use_state: bool = True  # otherwise MAPPO's critic reads all agents' observations

    def __post_init__(self) -> None:
        if not self.id:
            raise UsageError("env.id must be given, as in env.id=mpe2.simple_tag_v4 or env.id=my_module.")

    @property
    def label(self) -> str:
        source, name = split_reference(self.id)
        if name in ("", "parallel_env"):
            return Path(source).stem if is_file_name(source) else source.rpartition(".")[2]
        return name.rpartition("/")[2].rpartition(".")[2].replace("-v", "_v")

    @property
    def family(self) -> str:
        return "pixels" if self.spec.image_keys else "teams"

    def make(self, render: bool = False) -> Any:
        """A `pettingzoo.ParallelEnv`, inside its wrappers."""
        from pettingzoo import AECEnv

        kwargs = arguments_for(creator := self._creator(), self.kwargs)
        enter_folder_of(split_reference(self.id)[0] or self.id)
        try:
            env = made_to_render(creator, kwargs) if render else creator(**kwargs)
        except AssertionError as error:
            if "is_parallelizable" in str(error):
                raise self._turn_based("PettingZoo cannot make it parallel") from error
            raise
        for wrapper in self.named_wrappers():
            env = wrapper.around(env)
        if isinstance(env, AECEnv):
            raise self._turn_based("it gives an AECEnv")
        if not getattr(env, "possible_agents", None):
            raise UsageError(f"env.id={self.id} must list every agent that can take part in possible_agents.")
        return env

    def wrapped(self) -> EnvConfig:
        return self

    def codecs(self, env: Any, reading: Reading) -> tuple[TeamObservations, TeamActions]:
        observations = TeamObservations(env, self.agent_id, self.GLOBAL_STATE, self._state[0], reading)
        spaces = [env.action_space(name) for name in env.possible_agents]
        return observations, TeamActions(spaces, reading.revision)

    def describe(self) -> EnvSpec:
        warnings = self._state[1]  # first, since only one copy may be open
        with closing(self._explained(self.make)) as env:
            observations, actions = self.codecs(env, self.reading)
            metadata = getattr(env, "metadata", {})
            return EnvSpec(
                observation=observations.specs,
                warnings=observations.warnings() + warnings,
                actions=actions.spec,
                team=tuple(map(str, env.possible_agents)),
                team_reward=self.team_reward,
                reading=self.reading,
                well_behaved=self.id.startswith(("mpe2.", "mpe/")) and not self.wrappers,
                can_render="rgb_array" in metadata.get("render_modes", ()),
                steps_per_second=float(metadata.get("render_fps") or 30),
            )

    def with_global_state(self) -> EnvConfig:
        return self._with_global_state.with_traits(self.spec.traits)

    @cached_property
    def _with_global_state(self) -> EnvConfig:
        return _WithGlobalState(**{each.name: getattr(self, each.name) for each in fields(self)})

    def pinned_values(self) -> dict[str, Any]:
        source, name = split_reference(with_absolute_path(self.id))
        if source:
            module = module_named(source, f"env.id={self.id}", self.pickled)
            name = name or only_env_in(module, f"env.id={self.id}")
            name = f"{source}:{name if hasattr(module, name) else registry.pettingzoo_id(name) or name}"
        elif not (_is_a_module(name) and find_module(name)):
            name = registry.pettingzoo_id(name) or name
        return super().pinned_values() | {"id": name}

    def parameters(self) -> dict[str, inspect.Parameter]:
        return parameters_of(self._explained(self._creator))

    def modules(self) -> list[str]:
        return ["pettingzoo", *["mpe2"] * self.id.startswith("mpe")]

    def foreign_code(self) -> str | None:
        source, name = split_reference(self.id)
        foreign = bool(source) or (_is_a_module(name) and not name.startswith(KNOWN_PACKAGES))
        return f"env.id={self.id}" if foreign else super().foreign_code()

    @cached_property
    def _state(self) -> tuple[ObservationCodec | None, tuple[str, ...]]:
        """How the global state is read, and any warning about it. Workers get it with the config."""
        if not (self.GLOBAL_STATE and self.use_state):
            return None, ()
        with Surroundings(), closing(self._explained(self.make)) as env:
            try:
                return state_codec(env, self.reading), ()
            except UnusableState as reason:
                problem = f"The state() of {self.label} is unusable ({reason})."
                return None, (f"{problem} The critic reads all agents' observations instead.",)

    def _creator(self) -> Callable[..., Any]:
        (source, name), named_by = split_reference(self.id), f"env.id={self.id}"
        if source:
            module = module_named(source, named_by, self.pickled)
            if hasattr(module, name := name or only_env_in(module, named_by)):
                return attribute_of(module, name, named_by)
        elif _is_a_module(name):
            # A known package needs no trust, so the current folder must not be searched for it.
            known = name.startswith(KNOWN_PACKAGES)
            module = importlib.import_module(name) if known else import_user_module(name, named_by)
            if hasattr(module, "parallel_env"):
                return module.parallel_env
            if hasattr(module, "env") or hasattr(module, "raw_env"):
                raise self._turn_based("its module has no parallel_env()")
            raise UsageError(f"{named_by} names a module that has no parallel_env().")
        import pettingzoo

        if not (found := registry.pettingzoo_id(name)):
            raise UsageError(
                f"{named_by} is neither in PettingZoo's registry nor a module's name, "
                "such as mpe2.simple_tag_v4."
                f"{nearest_match(name, registry.pettingzoo_ids())}"
            )
        if found not in pettingzoo.parallel_registry:
            raise self._turn_based("PettingZoo registers no parallel form of it")
        return pettingzoo.parallel_registry[found].make

    def _explained(self, make: Callable[[], Any]) -> Any:
        try:
            return make()
        except (TypeError, ImportError) as error:
            module = self.id if _is_a_module(self.id) else f"pettingzoo.{self.id}"
            lacks_a_package = isinstance(error, ModuleNotFoundError) and not (error.name or "").startswith(
                KNOWN_PACKAGES
            )
            cure = lacks_a_package and registry.explain_missing(self.id, module)
            raise cure or UsageError(f"env.id={self.id} cannot be made: {error}") from error

    def _turn_based(self, sign: str) -> UsageError:
        return UsageError(
            f"env.id={self.id} is turn-based: {sign}. rlrun trains teams whose agents all move at once. "
            "Turns would need rewards to be credited across the other agents' moves."
        )


@dataclass(frozen=True, kw_only=True)
class _WithGlobalState(PettingZooConfig):
    GLOBAL_STATE: ClassVar[bool] = True


def _is_a_module(name: str) -> bool:
    return all(word.isidentifier() for word in name.split("."))
