"""What an env's `reset` and `step` must give, and what to say when they give something else."""

import contextlib
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rlrun.core.errors import UsageError

_OLD_STYLE = "as in the old Gym API"
_NUMBERS = int, float, np.number, np.bool_
_RESET = "reset(self, *, seed=None, options=None)"


class InterfaceError(UsageError):
    """An env breaks Gymnasium's or PettingZoo's interface. This may show only once it is played."""

    def __init__(self, label: str, problem: str) -> None:
        super().__init__(label, problem)

    def __str__(self) -> str:
        return "The env {} cannot be used. {}".format(*self.args)


class Misfit(ValueError):
    """An observation, a reward or a flag is not of the form that it must have."""


def check_not_old_gym(space: object) -> None:
    if type(space).__module__.startswith("gym."):
        raise UsageError("This env's spaces are from the old gym package. Import them from gymnasium.spaces.")


def reset_problem(result: Any) -> str | None:
    if isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping):
        return None
    return (
        f"Its reset() must give (observation, info), where info is a dict, and not the observation alone "
        f"{_OLD_STYLE}. End it with `return observation, {{}}`."
    )


def step_problem(result: Any) -> str | None:
    count = len(result) if isinstance(result, tuple | list) else 1
    if count == 5:
        is_dict = isinstance(result[4], Mapping)
        return None if is_dict else f"Its step() must give a dict as its info, not {result[4]!r}. Give {{}}."
    five = "Its step() must give five results: (observation, reward, terminated, truncated, info)."
    if count == 4:
        return f"{five} It gives four, {_OLD_STYLE}. Split `done` into `terminated` and `truncated`."
    return f"{five} It gives {count}."


def diagnosis(env: Any, seed: int | None, action: Any = None) -> str | None:
    """Why a call has just failed, if the bare env breaks the interface.

    Wrappers fail on such results before rlrun sees them, so the bare env is asked again. Its episode is lost.
    """
    bare = getattr(env, "unwrapped", env)
    try:
        inspect.signature(bare.reset).bind(seed=seed, options=None)
    except TypeError:
        return f"Its reset() does not take seed and options, {_OLD_STYLE}. Declare it as `{_RESET}`."
    with contextlib.suppress(Exception):
        problem = reset_problem(bare.reset(seed=seed))
        return problem or (None if action is None else step_problem(bare.step(action)))
    return None


def seed_problem(env: Any, seed: int | None, options: dict[str, Any] | None) -> str | None:
    """Why a reset has just failed, if the env takes only a few seeds."""

    def takes(seed: int | None) -> bool:
        with contextlib.suppress(Exception):
            return bool(env.reset(seed=seed, options=options))
        return False

    if not takes(0) or takes(seed):
        return None
    return f"Its reset() takes the seed 0, and not {seed}. Give the seeds it takes as env.seeds=[LOW,HIGH]."


def missing_part(error: Exception) -> str | None:
    """What an installed env lacks, where that shows only at its first reset."""
    if isinstance(error, gymnasium.error.DependencyNotInstalled):
        return str(error)
    if isinstance(error, FileNotFoundError) and "site-packages" in Path(str(error.filename)).parts:
        return f"Its package was installed without {error.filename}. Install that package from its source."
    return None


def one_number(value: Any, name: str) -> Any:
    """A reward or a flag, which may come in an array of one element."""
    if isinstance(value, _NUMBERS):
        return value
    if value is None and name != "reward":
        return False
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = repr(value) if array.size == 1 else f"an array of shape {array.shape}"
        raise Misfit(f"Its {name} is {found}, and must be one number. Reduce it to one in step().")
    return array.item()
