"""A world model as a batch of envs."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from rlrun.core.planning import Position
from rlrun.core.records import Array, EpisodeStart, Observation, Step
from rlrun.core.seeding import EpisodeSeeds, derive_seed
from rlrun.envs.batch.history import Ending, EpisodeHistory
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
        self.seeds: EpisodeSeeds | None = None
        self._history = EpisodeHistory(self.spec, num_envs)
        self._survival, self._fate = np.zeros((2, num_envs))
        self._show(self._states)

    def start(self, starts: Mapping[int, EpisodeStart]) -> None:
        self._history.begin(starts)
        self._show(self._states.replaced(list(starts), self._starts(starts)))
        for index, start in starts.items():
            self._survival[index], self._fate[index] = 1, derive_seed(start.seed, "fate") / 2**31

    def step(self, action: Array, moving: Array | None = None) -> Step:
        assert moving is None
        history, playing = self._history, self._history.playing.copy()
        # Idle envs go through the network too, because its rounding depends on the batch's shape.
        ahead = forecast(self._model, self._states, action[:, 0])
        following = ahead.states
        self._show(following if playing.all() else self._states.replaced(playing, following.select(playing)))
        reward, bonus = (
            (ahead.reward.astype(np.float64) * playing)[:, None],
            (ahead.env_bonus * playing)[:, None],
        )
        history.add(action, reward, playing)
        self._survival *= 1 - ahead.end_probability
        terminal = playing & (self._survival <= self._fate)
        last = terminal | (history.lengths == self._length) | ~playing
        reached, ended = self.observation, (last & playing).nonzero()[0].tolist()
        reached.present[last] = False
        episodes = [history.finish(index, Ending({}), reached) for index in ended]
        if ended and self.seeds:
            self.start(self.seeds.take(ended))
        return Step(reached, reward, bonus, terminal[:, None], last[:, None], ended, episodes)

    def render(self, index: int) -> Array:
        return picture_of(self._model, self._states, index)

    def return_so_far(self, index: int) -> float:
        return self._history.returns[index].item()

    def position(self, index: int) -> Position | None:
        return self._history.position(index, self.observation)

    def _show(self, states: ModelStates) -> None:
        self._states = states
        self.observation: Observation = replace(
            states.observation, present=self._history.playing[:, None].copy()
        )
