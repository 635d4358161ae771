"""A world model as a batch of envs."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from rlrun.core.planning import Position
from rlrun.core.records import Array, Episode, EpisodeStart, Observation, Step, observation_digest
from rlrun.core.seeding import derive_seed
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.model_states import ModelStates, blank_states
from rlrun.runners.world.pictures import picture_of
from rlrun.runners.world.predicting import forecast


class SimulatedEnvs:
    """Rewards are the expected ones. An episode is truncated after `length` steps.

    It terminates when its chance to have lasted so long falls below a number that its seed draws. That is
    the same as a draw at each step, and needs no random state.
    """

    def __init__(
        self,
        model: WorldModel,
        num_envs: int,
        starts: Callable[[Mapping[int, EpisodeStart]], ModelStates],
        length: int,
        label: str = "the world model",
    ) -> None:
        self.spec = replace(model.spec, can_render=True, has_noop=False, counters=())
        self.num_envs = num_envs
        self.label = label
        self._model, self._starts, self._length = model, starts, length
        self._states = blank_states(model.spec, num_envs, model.config.past_actions)
        self._begun: list[EpisodeStart | None] = [None] * num_envs  # None between episodes
        self._actions = np.zeros((num_envs, length, 1, *self.spec.actions.shape), self.spec.actions.dtype)
        self._steps = np.zeros(num_envs, np.int64)
        self._returns, self._survival, self._fate = np.zeros((3, num_envs))
        self.observation: Observation = self._states.observation

    def start(self, starts: Mapping[int, EpisodeStart]) -> None:
        indices = list(starts)
        self._show(self._states.replaced(indices, self._starts(starts)))
        self._steps[indices], self._returns[indices], self._survival[indices] = 0, 0, 1
        for index, start in starts.items():
            self._begun[index], self._fate[index] = start, derive_seed(start.seed, "fate") / 2**31

    def step(self, action: Array) -> Step:
        playing = np.array([start is not None for start in self._begun])
        # Idle envs go through the network too, because its rounding depends on the batch's shape.
        ahead = forecast(self._model, self._states, action[:, 0])
        following = ahead.states
        self._show(following if playing.all() else self._states.replaced(playing, following.select(playing)))
        reward = ahead.reward.astype(np.float64) * playing
        self._actions[playing, self._steps[playing]] = action[playing]
        self._steps += playing
        self._returns += reward
        self._survival *= 1 - ahead.end_chance
        terminated = playing & (self._survival <= self._fate)
        truncated = playing & ~terminated & (self._steps == self._length)
        ended = (terminated | truncated).nonzero()[0].tolist()
        columns = reward, ahead.env_bonus * playing, terminated, truncated, np.zeros_like(playing)
        reward, bonus, terminated, truncated, life_lost = (column[:, None] for column in columns)
        return Step(reward, bonus, terminated, truncated, life_lost, ended, list(map(self._finish, ended)))

    def render(self, index: int) -> Array:
        return picture_of(self._model, self._states, index)

    def return_so_far(self, index: int) -> float:
        return float(self._returns[index])

    def position(self, index: int) -> Position | None:
        if (start := self._begun[index]) is None:
            return None
        return Position(start, self._actions[index, : self._steps[index]], self.observation.select([index]))

    def _show(self, states: ModelStates) -> None:
        self._states, self.observation = states, states.observation

    def _finish(self, index: int) -> Episode:
        start, self._begun[index] = self._begun[index], None
        assert start is not None
        total, fingerprint = self.return_so_far(index), observation_digest(self.observation, index)
        return Episode(index, start.seed, total, total, int(self._steps[index]), False, {}, fingerprint)
