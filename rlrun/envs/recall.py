"""A task that only an agent with memory can solve."""

from typing import Any

import gymnasium
import numpy as np

from rlrun.core.records import Array
from rlrun.envs.spaces.actions import check_action


class Recall(gymnasium.Env[Array, Any]):
    """Shows one of `cues`, then nothing, and `delay` steps later asks which it was. The right answer pays 1.

    No action changes what is seen, so the cue cannot be stored in the world.
    """

    def __init__(self, cues: int = 4, delay: int = 10) -> None:
        if cues < 2 or delay < 1:
            raise ValueError(f"Recall needs 2 or more cues and a delay of 1 or more, not {cues} and {delay}.")
        self._cues, self._delay = cues, delay
        self.observation_space = gymnasium.spaces.MultiBinary(cues + 1)  # the cue, and the question
        self.action_space = gymnasium.spaces.Discrete(cues)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._cue, self._time = int(self.np_random.integers(self._cues)), 0
        return self._observation(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        check_action(action, self._cues)
        answering = self._time == self._delay
        self._time += 1
        return self._observation(), float(answering and action == self._cue), answering, False, {}

    def _observation(self) -> Array:
        observation = np.zeros(self._cues + 1, np.int8)
        observation[self._cue] = self._time == 0
        observation[-1] = self._time == self._delay
        return observation
