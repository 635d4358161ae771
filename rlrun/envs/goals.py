"""Goal envs, in Gymnasium-Robotics' sense: they can say what any step would have paid for any goal."""

import logging
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import ACHIEVED, DESIRED, Array, ArraySpec

logger = logging.getLogger(__name__)


def has_goals(env: gymnasium.Env[Any, Any], parts: dict[str, ArraySpec]) -> bool:
    space = env.observation_space
    if not (isinstance(space, spaces.Dict) and {ACHIEVED, DESIRED} <= space.keys() & parts.keys()):
        return False
    are_vectors = all(
        isinstance(space[key], spaces.Box | spaces.MultiBinary) and not parts[key].is_image
        for key in (ACHIEVED, DESIRED)
    )
    return (
        are_vectors
        and space[ACHIEVED].shape == space[DESIRED].shape
        and env.has_wrapper_attr("compute_reward")
    )


class GoalRewards:
    """Asks an env that is never played, and closes it. Goals are [R, D] float32, and each info is empty."""

    def __init__(self, label: str, env: gymnasium.Env[Any, Any]) -> None:
        self._label, self._env = label, env
        weakref.finalize(self, self._env.close)
        assert isinstance(self._env.observation_space, spaces.Dict)
        self._space: Any = self._env.observation_space[DESIRED]
        self._has_warned = False

    def compare(self, achieved: Array, desired: Array, paid: Array) -> None:
        """Warn if real steps paid other [R] rewards than their goals explain."""
        if self._has_warned:
            return
        computed = self.reward(achieved, desired)
        if len(differing := np.flatnonzero(~np.isclose(computed, paid, rtol=1e-3, atol=1e-3))):
            self._has_warned, row = True, differing[0]
            logger.warning(
                f"A step of {self._label} paid {paid[row]:g}, where its compute_reward() gives "
                f"{computed[row]:g}. runner.hindsight learns from both, and may fail if they disagree. "
                "Give a wrapper that changes rewards its own compute_reward(), or set runner.hindsight=0."
            )

    def reward(self, achieved: Array, desired: Array) -> Array:
        """[R]"""
        infos = np.array([{}] * len(achieved))
        with self._guarded(f"compute_reward() must take {len(infos)} goals at once, and answer for each"):
            reward = self._env.get_wrapper_attr("compute_reward")(
                *map(self._shaped, (achieved, desired)), infos
            )
            return np.asarray(reward, np.float32).reshape(len(infos))

    def terminated(self, achieved: Array, desired: Array) -> Array | None:
        """[R] bool, or None if the env cannot tell. Few envs' methods take a batch."""
        if not self._env.has_wrapper_attr("compute_terminated"):
            return None
        method = self._env.get_wrapper_attr("compute_terminated")
        with self._guarded("compute_terminated() must answer for one pair of goals"):
            return np.array(
                list(map(bool, map(method, self._shaped(achieved), self._shaped(desired), repeat({}))))
            )

    def _shaped(self, goals: Array) -> Array:
        return goals.reshape(len(goals), *self._space.shape).astype(self._space.dtype)

    @contextmanager
    def _guarded(self, rule: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise UsageError(
                f"For runner.hindsight, {self._label}'s {rule}, with no info. {cause}\n"
                "runner.hindsight=0 learns without it."
            ) from error
