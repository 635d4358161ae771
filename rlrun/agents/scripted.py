"""A user's own rule. It runs beside each env, where it gets the env's own observation."""

import inspect
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlrun.core.errors import RlrunError, UsageError
from rlrun.core.records import SCRIPTED, ActionSpec, Array, Decision, Observation
from rlrun.system.surroundings import Surroundings


class Script:
    """One agent's. Its global random numbers are its own, and follow the episode's seed."""

    def __init__(self, name: str, code: Callable[..., Any], kwargs: dict[str, Any]) -> None:
        self._name, self._surroundings = name, Surroundings()
        self._act, self._reset, self._kwargs = code, None, kwargs
        if inspect.isclass(code):
            instance = self._call(code, **kwargs)
            self._act, self._reset, self._kwargs = instance.act, getattr(instance, "reset", None), {}
        self._takes_info = "info" in inspect.signature(self._act).parameters

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self._surroundings.seed(seed)
        if self._reset:
            self._call(self._reset)

    def act(self, observation: Any, info: Any) -> Any:
        return self._call(
            self._act, observation, **self._kwargs, **({"info": info} if self._takes_info else {})
        )

    def refuse(self, action: Any, space: Any) -> UsageError:
        return UsageError(f"The agent {self._name} gave {action!r}, which is no action of {space}.")

    def _call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            with self._surroundings:
                return function(*arguments, **keywords)
        except Exception as error:
            raise RlrunError(
                f"The agent {self._name} raised an exception:\n{traceback.format_exc().rstrip()}"
            ) from error


class ScriptedAgent:
    """Takes the action that the script has put into the observation."""

    memory_size = 0

    def __init__(self, actions: ActionSpec) -> None:
        self._actions = actions

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        actions, rows = self._actions, observation.action_mask.shape[:2]
        action = observation.arrays[SCRIPTED].reshape(*rows, *actions.shape).astype(actions.dtype)
        certain = np.pad(actions.features(action), [(0, 0), (0, actions.num_continuous)])  # with no spread
        return Decision(action, certain.reshape(*rows, -1), np.zeros((*rows, 1), np.float32), memory)
