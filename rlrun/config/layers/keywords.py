"""From the keyword arguments of a Python call to the overrides that a command line would give."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration

from rlrun.config.layers.free_values import is_free_form
from rlrun.config.layers.overrides import GROUPS, Overrides
from rlrun.config.parsing.literals import as_argument, as_stored
from rlrun.config.parts import LEARNER, TARGET
from rlrun.config.settings import as_typed
from rlrun.core.errors import UsageError
from rlrun.envs.gym.registry import REGISTERING_MODULES, entry_module
from rlrun.envs.gym.user_envs import makes_a_team
from rlrun.system.pickled import MAIN, pickled
from rlrun.system.surroundings import Surroundings
from rlrun.system.user_code import is_file_name, is_users_own


def add_keywords(overrides: Overrides, keywords: Mapping[str, Any], prefix: str = "") -> None:
    """A dict sets the keys of a section, as in `eval={"episodes": 4}`."""
    for name, value in keywords.items():
        key = f"{prefix}{name}"
        if key == "env" and callable(value):
            continue
        if key == "agent" and callable(value):
            value = _reference_to(value, overrides, "agent")
        if isinstance(value, Mapping) and (
            key.endswith(("kwargs", "options", "env")) or not is_free_form(key)
        ):
            add_keywords(overrides, value, f"{key}.")
        elif key in GROUPS:
            if not isinstance(value, str | os.PathLike | None):
                code = ", a class or a function" * (key in ("env", "agent"))
                raise UsageError(f"{key} takes a name{code}, and not {value!r}.")
            overrides.choices[key] = str(value)
            overrides.typed.append(f"{key}={value}")
        else:
            value = _plain(key, value, overrides)
            overrides.values[f"{key}.{TARGET}" if key == LEARNER else key] = value
            overrides.typed.append(f"{key}={as_typed(value)}")
    if not prefix and (maker := _maker_of(keywords.get("env"), overrides.choices.get("env"))):
        _choose_env(maker, overrides)


def _plain(key: str, value: Any, overrides: Overrides) -> Any:
    if key.endswith("env.wrappers"):
        value = [
            _named_wrapper(each, overrides)
            for each in (value if isinstance(value, list | tuple) else [value])
        ]
    elif key == "network.encoder" and callable(value):
        if hasattr(value, "state_dict") and not isinstance(value, type):
            raise UsageError(f"network.encoder takes the class {type(value).__name__}, and not an instance.")
        value = _reference_to(value, overrides, "network")
    elif isinstance(value, tuple | range) and not is_free_form(key):
        value = list(value)
    try:
        return as_stored(os.fspath(value) if isinstance(value, os.PathLike) else value)
    except ValueError:
        raise UsageError(
            f"{key}={value!r} cannot be stored in a config, which holds numbers, text, lists, tuples and "
            "dicts. To give an env an object, pass env= a function that makes it."
        ) from None


def _named_wrapper(entry: Any, overrides: Overrides) -> Any:
    if isinstance(entry, Mapping) and callable(entry.get(TARGET)):
        return {**entry, TARGET: _reference_to(entry[TARGET], overrides)}
    return _reference_to(entry, overrides) if callable(entry) else entry


def _maker_of(keyword: Any, name: str | None) -> Any:
    """The class, function or registration of an env that a new process could not find by name."""
    if callable(keyword):
        return keyword
    registration = gymnasium.registry.get(name or "")
    known = tuple(each.partition(".")[0] for each in (*REGISTERING_MODULES, "minigrid"))
    if not registration or entry_module(registration).partition(".")[0] in known:
        return None
    if isinstance(registration.entry_point, str) and entry_module(registration) == MAIN:
        return replace(
            registration, entry_point=getattr(sys.modules[MAIN], registration.entry_point.split(":")[1])
        )
    return registration


def _choose_env(maker: Any, overrides: Overrides) -> None:
    reference, kind = _reference_to(maker, overrides), maker
    if not isinstance(maker, type | Registration):  # only a call shows what a function makes
        prefix = "env.kwargs."
        kwargs = {
            key.removeprefix(prefix): value
            for key, value in overrides.values.items()
            if key.startswith(prefix)
        }
        with Surroundings(), contextlib.closing(env := maker(**as_argument(kwargs))):
            kind = type(env)
    overrides.choices["env"] = "pettingzoo" if makes_a_team(kind) else "gym"
    overrides.values["env.id"] = reference
    overrides.typed.append(f"env={reference}")


def _reference_to(code: Any, overrides: Overrides, section: str = "env") -> str:
    """`module:name` or `file.py:name` where it can be imported. Anything else is pickled into the config."""
    module, name = sys.modules.get(getattr(code, "__module__", MAIN)), getattr(code, "__qualname__", "")
    if module and module.__name__ != MAIN and getattr(module, name, None) is code:
        if getattr(gymnasium.wrappers, name, None) is code:  # by the name that needs no trust
            return f"gymnasium.wrappers.{name}"
        file = Path(module.__file__ or "").resolve()
        is_a_lone_file = not module.__package__ and is_file_name(file.name) and is_users_own(file)
        return f"{file if is_a_lone_file else module.__name__}:{name}"
    inner = code.func if isinstance(code, functools.partial) else code
    name = re.sub(
        r"\W", "", code.name if isinstance(code, Registration) else getattr(inner, "__name__", "env")
    )
    while f"{section}.pickled.{name}" in overrides.values:
        name += "_"
    overrides.values[f"{section}.pickled.{name}"] = pickled(code, name)
    return f"{MAIN}:{name}"
