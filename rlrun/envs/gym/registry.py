"""Finds an id in Gymnasium's registry or in PettingZoo's, and says how to install what it needs."""

import contextlib
import importlib
import importlib.util
import re
import shlex
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import gymnasium

from rlrun.core.errors import UsageError
from rlrun.system.user_code import find_module, import_user_module

# Importing these registers their envs. rlrun depends on all of them.
REGISTERING_MODULES = ("rlrun", "gymnasium", "ale_py", "vizdoom.gymnasium_wrapper")
_MINIGRID_IDS = re.compile(r"(?i)(MiniGrid|BabyAI)-")
# Other packages, by how their ids begin. Their runs store the id as `module:id`.
_OTHER_PACKAGES = {
    r"(Fetch|Hand|Adroit)[A-Z]|(Point|Ant)Maze_|FrankaKitchen": "gymnasium_robotics",
    r"(highway|merge|roundabout|parking|intersection|racetrack)(-|$)": "highway_env",
    r"Panda[A-Z]": "panda_gym",
    r"MiniWorld-": "miniworld",
    r"dm_control/": "shimmy",
    r"MinAtar/": "minatar.gym",
}
# gymnasium-robotics 1.4.2 allows MuJoCo 4, and fails with it.
_INSTALLS = {"gymnasium_robotics": ("gymnasium-robotics", "mujoco==3.3.7"), "shimmy": ("shimmy[dm-control]",)}
# What to install, by how the module of an env's entry point begins.
_REQUIREMENTS = {
    "gymnasium.envs.box2d": "gymnasium[box2d]",
    "gymnasium.envs.mujoco": "gymnasium[mujoco]",
    "gymnasium.envs.phys2d": "gymnasium[jax]",
    "gymnasium.envs.tabular": "gymnasium[jax]",
    "minigrid.envs.wfc": "minigrid[wfc]",
    **{f"pettingzoo.{name}": f"pettingzoo[{name}]" for name in ("atari", "butterfly", "classic", "sisl")},
}


def registered_ids() -> list[str]:
    for module in REGISTERING_MODULES:
        importlib.import_module(module)
    return list(gymnasium.registry)


def gymnasium_id(name: str) -> str | None:
    """In any case, and at its newest version if it names none. No code but the simulators' is imported."""
    if name in gymnasium.registry:
        return name
    if _MINIGRID_IDS.match(name):
        if not importlib.util.find_spec("minigrid"):
            raise _missing(name, "minigrid")
        importlib.import_module("minigrid")
    return name if name in gymnasium.registry else _newest(name, registered_ids())


def package_for(name: str) -> str | None:
    """The module that may register it: of a well-known id, or the one that its namespace names."""
    known = (module for pattern, module in _OTHER_PACKAGES.items() if re.match(pattern, name))
    namespace = name.rpartition("/")[0]
    return next(known, namespace if namespace.isidentifier() and find_module(namespace) else None)


def id_from_another_package(name: str) -> str | None:
    """`module:id`. This imports code, so it is only for a name that was typed."""
    if not (module := package_for(name)):
        return None
    package = module.partition(".")[0]
    missing = _missing(name, *_INSTALLS.get(package, [package.replace("_", "-")]))
    if not find_module(module):
        raise missing
    register_ids_of(import_user_module(module, f"env={name}"))
    if (
        not (found := _newest(name, gymnasium.registry))
        and package == "shimmy"
        and not find_module("dm_control")
    ):
        raise missing
    return found and f"{module}:{found}"


def register_ids_of(module: ModuleType) -> None:
    """MinAtar leaves that to a plugin hook, which Gymnasium no longer calls."""
    if module.__name__ == "minatar.gym" and "MinAtar/Breakout-v1" not in gymnasium.registry:
        module.register_envs()


def pettingzoo_ids() -> list[str]:
    """Turn-based ones too."""
    import mpe2  # noqa: F401
    import pettingzoo

    return list(pettingzoo.aec_registry | pettingzoo.parallel_registry)


def pettingzoo_id(name: str) -> str | None:
    """As `gymnasium_id`. The namespace may be left out, and the version written as `_v4`."""
    name, ids = re.sub(r"_(?=v\d+$)", "-", name), pettingzoo_ids()
    by_short_name = {each.rpartition("/")[2]: each for each in ids}
    return _newest(name, ids) or by_short_name.get(_newest(name, by_short_name) or "")


def other_version(name: str) -> str | None:
    """The newest registered one, of an id whose own version is not."""
    if not (found := re.fullmatch(r"(.+)[-_]v\d+", name)):
        return None
    return _newest(found[1], registered_ids()) or pettingzoo_id(found[1])


def entry_module(spec: Any) -> str:
    """Of a registry's entry."""
    entry_point = spec.entry_point or getattr(spec, "vector_entry_point", None)
    return (
        entry_point.partition(":")[0]
        if isinstance(entry_point, str)
        else getattr(entry_point, "__module__", "")
    )


def explain_missing(name: str, module: str) -> UsageError | None:
    """For an env from `module` that has failed to import something."""
    needed = next((needed for prefix, needed in _REQUIREMENTS.items() if module.startswith(prefix)), None)
    return _missing(name, needed) if needed else None


def _missing(name: str, *requirements: str) -> UsageError:
    command = shlex.join(["pip", "install", *requirements])
    return UsageError(f"{name} needs a package that is not installed. Install it with:\n  {command}")


def _newest(name: str, ids: Iterable[str]) -> str | None:
    versions = {}
    for each in ids:
        if each == name:
            return each
        if each.lower() == name.lower():
            versions[float("inf")] = each
        elif each.lower().startswith(f"{name.lower()}-v"):
            with contextlib.suppress(ValueError):
                versions[int(each[len(name) + 2 :])] = each
    return versions[max(versions)] if versions else None
