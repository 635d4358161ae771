"""Finds the env in a user's module or file."""

import inspect
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper

from rlrun.core.errors import UsageError


def only_env_in(module: ModuleType, named_by: str) -> str:
    """The name of the one env class that the module defines, or of its `parallel_env`."""
    if callable(getattr(module, "parallel_env", None)):
        return "parallel_env"
    own = {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__ and value.__name__ == name
    }
    names = [name for name, value in own.items() if _is_an_env(value)]
    names = [name for name in names if not issubclass(own[name], VectorEnv)] or names
    if len(names) > 1:
        source = named_by.partition("=")[2]
        raise UsageError(
            f"{named_by} holds {len(names)} envs: {', '.join(names)}. Pick one: env={source}:{names[0]}"
        )
    if not names:
        alike = [name for name, value in own.items() if hasattr(value, "step") and hasattr(value, "reset")]
        hint = f" Derive {alike[0]} from gymnasium.Env." if alike else " For a function, add :its_name."
        raise UsageError(f"{named_by} defines no subclass of gymnasium.Env or pettingzoo.ParallelEnv.{hint}")
    return names[0]


def makes_a_team(creator: Any) -> bool:
    """Of a class or a function, without calling it."""
    return _derives_from(creator, "ParallelEnv", "AECEnv") if inspect.isclass(creator) else False


def _is_an_env(cls: type) -> bool:
    is_wrapper = issubclass(cls, gymnasium.Wrapper | VectorWrapper) or _derives_from(
        cls, "BaseWrapper", "BaseParallelWrapper"
    )
    return (issubclass(cls, gymnasium.Env | VectorEnv) or makes_a_team(cls)) and not (
        is_wrapper or inspect.isabstract(cls)
    )


def _derives_from(cls: type, *names: str) -> bool:
    """From one of PettingZoo's classes, which need not be imported for it."""
    return any(each.__name__ in names and each.__module__.startswith("pettingzoo.") for each in cls.__mro__)
