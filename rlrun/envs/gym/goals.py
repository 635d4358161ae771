"""Goal envs, in Gymnasium-Robotics' sense: they can say what any step would have paid for any goal."""

import copy
import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat, takewhile
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import ACHIEVED, DESIRED, Array, ArraySpec
from rlrun.core.reducer import REDUCER
from rlrun.core.saved import Saved
from rlrun.envs.state.attributes import layers_of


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


def _goal_units(label: str, wrappers: list[Any]) -> tuple[Array, Array] | None:
    """The [D] offset and factor that undo what observation wrappers do to goals. None if they do nothing."""
    try:
        (space := copy.deepcopy(wrappers[0].env.observation_space)).seed(0)
        own = shown = [space.sample() for _ in range(8)]
        for wrapper in wrappers:
            shown = [wrapper.observation(each) for each in copy.deepcopy(shown)]
        x, y = (
            np.array([np.ravel(each[key]) for each in side for key in (ACHIEVED, DESIRED)], float)
            for side in (shown, own)
        )
    except Exception:  # there are none, or they need a live episode
        return None
    if x.shape == y.shape:
        if np.allclose(x, y):
            return None
        factor = ((x - x.mean(0)) * y).mean(0) / np.where(x.var(0) > 0, x.var(0), 1)
        offset = y.mean(0) - factor * x.mean(0)
        if np.allclose(offset + factor * x, y, atol=1e-4 * np.ptp(y)):
            return offset, factor
    raise UsageError(
        f"A wrapper of {label} changes the goals in a way that cannot be undone, so compute_reward() would "
        "misjudge them.\nGive the wrapper a compute_reward() of its own, or learn with runner.hindsight=0."
    )


class GoalRewards(Saved):
    """Asks an env that is never played, and closes it. Goals are [R, D] float32, and each info is empty.

    What the env does not say, it learns from the real steps: how a wrapper changes the reward in its step(),
    and whether reaching the goal ends an episode.
    """

    SAVED = "_sums", "_is_all_explained", "_nearest_going_on", "_farthest_going_on", "_nearest_ending"

    def __init__(self, label: str, env: gymnasium.Env[Any, Any]) -> None:
        self._label, self._env = label, env
        self.close = weakref.finalize(self, self._env.close)
        assert isinstance(self._env.observation_space, spaces.Dict)
        self._space: Any = self._env.observation_space[DESIRED]
        outer = [*takewhile(lambda layer: "compute_reward" not in dir(layer), layers_of(env))][::-1]
        self._reward_wrappers = [each for each in outer if isinstance(each, gymnasium.RewardWrapper)]
        self._units = _goal_units(
            label, [each for each in outer if isinstance(each, gymnasium.ObservationWrapper)]
        )
        # Sums of 1, x, y, x² and xy over the real steps: x is the computed reward, and y the paid one.
        self._sums = np.zeros(5)
        self._is_all_explained = True
        # A miss is how far a real step's computed reward lay from that of a perfect hit.
        self._nearest_going_on, self._farthest_going_on, self._nearest_ending = math.inf, 0.0, math.inf

    def watch(self, achieved: Array, desired: Array, paid: Array, terminated: Array) -> None:
        """Take in R real steps."""
        x, y = self._wrapped_reward(achieved, desired).astype(np.float64), paid.astype(np.float64)
        self._sums += REDUCER.sum(np.array([len(x), x.sum(), y.sum(), x @ x, x @ y]))
        differs = not np.allclose(x, y, rtol=1e-3, atol=1e-3 * np.abs(x).max())
        self._is_all_explained &= not REDUCER.max(differs)
        if not self._env.has_wrapper_attr("compute_terminated"):
            misses, terminated = map(REDUCER.concatenate, (self._misses(achieved, desired), terminated))
            self._nearest_going_on = float(misses[~terminated].min(initial=self._nearest_going_on))
            self._farthest_going_on = float(misses[~terminated].max(initial=self._farthest_going_on))
            self._nearest_ending = float(misses[terminated].min(initial=self._nearest_ending))

    def reward(self, achieved: Array, desired: Array, own_goal: Array, paid: Array) -> Array:
        """[R]: for steps that were `paid` under their `own_goal`. What no goal explains stays as it was."""
        computed = self._wrapped_reward(achieved, desired)
        if self._is_all_explained:
            return computed
        count, x, y, xx, xy = self._sums
        spread = xx - x * x / count
        slope = (xy - x * y / count) / spread if spread > 1e-9 * xx else 1.0
        return paid + np.float32(slope) * (computed - self._wrapped_reward(achieved, own_goal))

    def terminated(self, achieved: Array, desired: Array) -> Array:
        """[R] bool. Few envs' methods take a batch."""
        if self._env.has_wrapper_attr("compute_terminated"):
            method = self._env.get_wrapper_attr("compute_terminated")
            with self._guarded("compute_terminated() must answer for one pair of goals"):
                return np.array(
                    list(map(bool, map(method, self._shaped(achieved), self._shaped(desired), repeat({}))))
                )
        # A step ends the episode if it is nearer its goal than any that did not. With a sparse reward
        # that is assumed until a real hit shows otherwise, or the value of staying would be made up.
        is_sparse = self._nearest_going_on == self._farthest_going_on
        if not (is_sparse or self._nearest_ending < self._nearest_going_on):
            return np.zeros(len(achieved), bool)
        return self._misses(achieved, desired) < self._nearest_going_on

    def _misses(self, achieved: Array, desired: Array) -> Array:
        return np.abs(self._computed_reward(achieved, desired) - self._computed_reward(desired, desired))

    def _wrapped_reward(self, achieved: Array, desired: Array) -> Array:
        reward = self._computed_reward(achieved, desired)
        for wrapper in self._reward_wrappers:
            try:
                reward = np.array([wrapper.reward(each) for each in reward.tolist()], np.float32).ravel()
            except (
                Exception
            ):  # it needs the state of a live episode, so the real steps must show what it does
                continue
        return reward

    def _computed_reward(self, achieved: Array, desired: Array) -> Array:
        infos = np.array([{}] * len(achieved))
        with self._guarded(f"compute_reward() must take {len(infos)} goals at once, and answer for each"):
            reward = self._env.get_wrapper_attr("compute_reward")(
                *map(self._shaped, (achieved, desired)), infos
            )
            return np.asarray(reward, np.float32).reshape(len(infos))

    def _shaped(self, goals: Array) -> Array:
        if self._units:
            goals = self._units[0] + self._units[1] * goals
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
