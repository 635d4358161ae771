"""Lets a script play one agent of an env."""

from typing import Any

import numpy as np

from rlrun.agents.scripted import Script
from rlrun.core.records import Array
from rlrun.envs.spaces.actions import action_codec


class ScriptedSeat:
    """It proposes an action in `target`, for the agent in the main process to take."""

    def __init__(self, script: Script, space: Any, revision: int, target: Array) -> None:
        self.script, self._space, self._target = script, space, target
        self._codec = action_codec(space, revision)

    def propose(self, observation: Any, info: Any) -> None:
        spec, action = self._codec.spec, self.script.act(observation, info)
        try:
            numbers = np.ravel(self._codec.from_env(action))
            options = numbers[: len(spec.groups) * bool(spec.num_options)]
            fits = np.isfinite(numbers).all() and len(numbers) == (spec.shape or (1,))[0]
            fits = fits and all(
                0 <= each < own.stop - own.start for each, own in zip(options, spec.groups, strict=False)
            )
        except (TypeError, ValueError, LookupError):
            fits = False
        if not fits:
            raise self.script.refuse(action, self._space)
        self._target[: len(numbers)] = numbers
        # A list or a float is given to the env in the type of its space. An array keeps all its digits.
        self._action = action if isinstance(action, np.ndarray) and spec.continuous else None

    def exactly(self, chosen: Any, for_env: Any) -> Any:
        """The script's own array if its proposal was chosen, and otherwise `for_env`."""
        if self._action is None or not np.array_equal(np.ravel(chosen), self._target):
            return for_env
        return np.reshape(self._action, np.shape(for_env))
