"""Any Gymnasium env: by its id, its class, or the file that holds it."""

from __future__ import annotations

import functools
import inspect
import warnings
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import load_env_creator

from rlrun.config.parsing.literals import arguments_for, as_argument, holds_text, parameters_of
from rlrun.config.parsing.options import Count
from rlrun.core.arrays import is_tensor
from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.records import EnvSpec
from rlrun.envs.config import AnyEnv, EnvConfig
from rlrun.envs.doom.adopted import adopted
from rlrun.envs.gym import registry
from rlrun.envs.gym.grid_view import quicken_view
from rlrun.envs.gym.mends import with_a_new_world_each_episode, with_minigrids_limit
from rlrun.envs.gym.mujoco_log import log_mujoco_warnings
from rlrun.envs.gym.user_envs import only_env_in
from rlrun.envs.gym.vector_forms import BatchOfOne, first_array
from rlrun.envs.preprocessing import draw_noops
from rlrun.envs.rendering import follow_the_body, made_to_render
from rlrun.envs.state.attributes import layers_of
from rlrun.system.pickled import MAIN, module_named
from rlrun.system.user_code import attribute_of, enter_folder_of, split_reference, with_absolute_path

_NO_LIMIT = -1  # as `gymnasium.make` spells it
_CHEAP_MODULES = (
    "gymnasium.envs.classic_control",
    "gymnasium.envs.toy_text",
    "rlrun.envs.recall",
    "minigrid.",
)
_PHYSICS = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "Box2D"}
# The row `compatibility` shows that these keep to Gymnasium's rules, so they need no trial.
_WELL_BEHAVED = (*_CHEAP_MODULES[:3], "minigrid.envs", *_PHYSICS, "gymnasium.wrappers.common", "rlrun.envs.")
_PAY_FOR_EACH_STEP = {
    f"gymnasium.envs.classic_control.{name}": reward
    for name, reward in (("cartpole", 1), ("mountain_car", -1), ("acrobot", -1))
}
_TAXI = "gymnasium.envs.toy_text.taxi"
# Simulators that read no argument as a module, a program or a file.
_PLAIN_SIMULATORS = (
    *(f"gymnasium.envs.{name}" for name in ("classic_control", "toy_text", "box2d", "phys2d", "tabular")),
    *("rlrun.envs.recall", "minigrid.envs", "ale_py."),
)
# Simulators that do. Of their arguments, only numbers and these are known to be harmless.
_OTHER_SIMULATORS = ("gymnasium.envs.mujoco", "vizdoom.gymnasium_wrapper.", "rlrun.envs.doom")
_HARMLESS_TEXT = {
    *("render_mode", "camera_name", "reward", "scenario", "doom_map", "screen_format", "screen_resolution"),
    *("available_buttons", "available_game_variables", "automap_mode"),
}


@dataclass(frozen=True, kw_only=True)
class GymConfig(EnvConfig):
    id: str = ""
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_steps: Count | None = None
    noop_action: int | None = None
    vectorized: bool = False  # train in the env's own `vector_entry_point`

    def __post_init__(self) -> None:
        if not self.id:
            raise UsageError("env.id must be given, as in env.id=Acrobot-v1 or env.id=my_module:MyEnv-v0.")

    @property
    def label(self) -> str:
        return split_reference(self.id)[1] or Path(self.id).stem

    def make(self, render: bool = False) -> AnyEnv:
        registration = self._registration()
        kwargs = {"disable_env_checker": True, **arguments_for(_creator(registration), self.kwargs)}
        if not registration.entry_point:
            single = functools.partial(BatchOfOne, _creator(registration))
            registration = replace(registration, entry_point=single)
        log_mujoco_warnings()
        enter_folder_of(split_reference(self.id)[0])
        usual_limit = kwargs.pop("max_episode_steps", None) or registration.max_episode_steps
        limit = self.max_steps or usual_limit or _NO_LIMIT
        # The time limit goes outside the no-ops, or they would shorten the episode.
        make = functools.partial(
            gymnasium.make, registration, limit if self.noop_action is None else _NO_LIMIT
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(is out of date|render_modes)")
            env = adopted(made_to_render(make, kwargs) if render else make(**kwargs))
        if self.revision > 1:
            env = with_a_new_world_each_episode(env)
            env = with_minigrids_limit(env, self.max_steps) if self.max_steps else env
        quicken_view(env)
        if render:
            follow_the_body(env.unwrapped, kwargs)
        if self.noop_action is None:
            return env
        env = _NoopStarts(env, self.noop_action)
        return env if limit == _NO_LIMIT else gymnasium.wrappers.TimeLimit(env, limit)

    def describe(self) -> EnvSpec:
        try:
            env = self.make_wrapped()
        except (gymnasium.error.Error, TypeError, ImportError) as error:
            raise self._cannot_be_made(error) from error
        with closing(env):
            actions = env.unwrapped.action_space if self.noop_action is not None else None
            if actions is not None and not actions.contains(self.noop_action):
                raise UsageError(f"env.noop_action={self.noop_action} is not in {actions}.")
            has_one_form = isinstance(env.unwrapped, BatchOfOne) and not self._for_the_single_env(env)
            vectorized = self.vectorized or has_one_form
            modules = [
                type(layer.envs if isinstance(layer, BatchOfOne) else layer).__module__
                for layer in layers_of(env)
            ]
            return replace(
                self._spec_of(env),
                has_noop=self.noop_action is not None,
                cheap=vectorized or modules[-1].startswith(_CHEAP_MODULES),
                vectorized=vectorized,
                tensors_on=self._tried_vector_form(env) if vectorized else None,
                well_behaved=all(module.startswith(_WELL_BEHAVED) for module in modules),
                limits=self._known_limits(modules[-1]),
                # Published scores are without the mask, which Gymnasium offers as a hint.
                protocol="masked with the hint in its info" if modules[-1] == _TAXI else None,
            )

    def _known_limits(self, module: str) -> dict[str, tuple[float, float]]:
        steps = self.max_steps or self._registration().max_episode_steps
        if module not in _PAY_FOR_EACH_STEP or self.kwargs or not steps:
            return {}
        most = _PAY_FOR_EACH_STEP[module] * steps
        return {"return": (min(most, 0), max(most, 0))}

    def make_vector(self, num_envs: int) -> gymnasium.vector.VectorEnv[Any, Any, Any]:
        limit = {"max_episode_steps": self.max_steps} if self.max_steps else {}
        kwargs = {**as_argument(self.kwargs), **limit}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*missing AutoresetMode")
            return gymnasium.make_vec(self._registration(), num_envs, "vector_entry_point", **kwargs)

    def _for_the_single_env(self, single: AnyEnv) -> list[str]:
        """The settings in use that a vectorised form cannot apply."""
        settings = {
            "env.wrappers": self.wrappers,
            "env.sum_info": self.sum_info,
            "env.seeds": self.seeds,
            "env.reset_options": self.reset_options,
            "an action_masks() method": single.has_wrapper_attr("action_masks"),
        }
        return [name for name, value in settings.items() if value]

    def _tried_vector_form(self, single: AnyEnv) -> str | None:
        """Gives its tensors' device, if it has any. Evaluation plays the single env, which must match."""
        if not self._registration().vector_entry_point:
            raise UsageError(
                f"env.vectorized=true needs a vector_entry_point, and {self.label} registers none."
            )
        if used := self._for_the_single_env(single):
            raise UsageError(
                f"env.vectorized=true cannot apply {' or '.join(used)}. Leave env.vectorized out."
            )
        with closing(self.make_vector(2)) as envs:
            theirs = envs.single_observation_space, envs.single_action_space
            first = first_array(envs.reset(seed=0)[0], envs)
        if theirs != (ours := (single.observation_space, single.action_space)):
            raise UsageError(
                f"env.vectorized=true needs the same spaces in both forms. {self.label} has {ours[0]} and "
                f"{ours[1]}, and its vectorised form {theirs[0]} and {theirs[1]}."
            )
        return first.device.type if is_tensor(first) else None

    def pinned_values(self) -> dict[str, Any]:
        source, _ = split_reference(with_absolute_path(self.id))
        return super().pinned_values() | {"id": f"{source}:" * bool(source) + self._registration().id}

    def parameters(self) -> dict[str, inspect.Parameter]:
        registration = self._registration()
        try:
            return parameters_of(_creator(registration)) | {
                name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value)
                for name, value in registration.kwargs.items()
                if value is not None
            }
        except (gymnasium.error.Error, ImportError) as error:
            raise self._cannot_be_made(error) from error

    def modules(self) -> list[str]:
        module = registry.entry_module(self._registration())
        return [module, *(engine for prefix, engine in _PHYSICS.items() if module.startswith(prefix))]

    def foreign_code(self) -> str | None:
        source, name = split_reference(self.id)
        if source not in ("", "minigrid", *registry.REGISTERING_MODULES):
            return f"env.id={self.id}"
        if not (found := registry.gymnasium_id(name)):
            return f"env.id={self.id}" if source else super().foreign_code()
        module = registry.entry_module(gymnasium.registry[found])
        if not module.startswith(_PLAIN_SIMULATORS + _OTHER_SIMULATORS):
            return f"env.id={self.id}"
        texts = (key for key, value in self.kwargs.items() if holds_text(value) and key not in _HARMLESS_TEXT)
        if module.startswith(_OTHER_SIMULATORS) and (key := next(texts, None)):
            return f"env.kwargs.{key}"
        return super().foreign_code()

    def _registration(self) -> Registration:
        (source, name), named_by = split_reference(self.id), f"env.id={self.id}"
        if source in ("", "minigrid", *registry.REGISTERING_MODULES) and (
            found := registry.gymnasium_id(name)
        ):
            return gymnasium.registry[found]
        if source:
            module = module_named(source, named_by, self.pickled)
            name = name or only_env_in(module, named_by)
            registry.register_ids_of(module)
            if source == MAIN and name in self.pickled:
                made = getattr(module, name)
                return replace(made, id=name) if isinstance(made, Registration) else Registration(name, made)
            if hasattr(module, name) and name not in gymnasium.registry:
                return _registration_of(attribute_of(module, name, named_by), name)
            if found := registry.gymnasium_id(name):
                return gymnasium.registry[found]
            classes = [each for each, value in vars(module).items() if callable(value)]
            hint = nearest_match(name, [*classes, *gymnasium.registry])
            raise UsageError(f"{named_by}: {source} neither defines nor registers {name}.{hint}")
        hint = nearest_match(name, registry.registered_ids())
        raise UsageError(
            f"{named_by} is not a Gymnasium id.{hint or ' If a package registers it, write package:id.'}"
        )

    def _cannot_be_made(self, error: Exception) -> UsageError:
        lacks_a_package = isinstance(error, ModuleNotFoundError | gymnasium.error.DependencyNotInstalled)
        cure = lacks_a_package and registry.explain_missing(
            self.id, registry.entry_module(self._registration())
        )
        if "pettingzoo." in str(error):
            return UsageError(
                f"env.id={self.id} makes a PettingZoo env. Use env=pettingzoo env.id={self.id}."
            )
        return cure or UsageError(f"env.id={self.id} cannot be made: {error}")


def _creator(registration: Registration) -> Any:
    entry_point = registration.entry_point or registration.vector_entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _registration_of(creator: Any, name: str) -> Registration:
    """A class that is registered once, with no arguments, keeps the time limit that it has there."""
    if gymnasium.vector.VectorEnv in getattr(creator, "__mro__", ()):
        return Registration(name, vector_entry_point=creator)
    names = creator, f"{getattr(creator, '__module__', '')}:{name}"
    known = [each for each in gymnasium.registry.values() if each.entry_point in names]
    return known[0] if len(known) == 1 and not known[0].kwargs else Registration(name, creator)


class _NoopStarts(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: AnyEnv, noop_action: int) -> None:
        super().__init__(env)
        self._noop_action, self._rng = noop_action, np.random.default_rng()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        own = {name: value for name, value in (options or {}).items() if name != "max_noops"} or None
        observation, info = self.env.reset(seed=seed, options=own)
        if seed is not None:
            self._rng, _ = gymnasium.utils.seeding.np_random(seed)
        for _ in range(draw_noops(self._rng, options, default_limit=0)):
            observation, _, terminated, truncated, info = self.env.step(self._noop_action)
            if terminated or truncated:
                return self.env.reset(seed=seed, options=own)
        return observation, info
