"""Where imagined rollouts begin: always in a state of a real training episode."""

from collections.abc import Mapping

import numpy as np

from rlrun.core.records import EpisodeStart
from rlrun.core.seeding import derive_rng
from rlrun.runners.world.config import WorldModelConfig
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.model_states import ModelStates

_BEGINNING = 0  # the first episode's first transition


class RealStarts:
    def __init__(self, config: WorldModelConfig, experience: Experience) -> None:
        self._config = config
        self._experience = experience
        self._transitions = experience.windows(1, held_out=False)

    def __call__(self, starts: Mapping[int, EpisodeStart]) -> ModelStates:
        transitions = np.array([self._transition_for(index, start) for index, start in starts.items()])
        return self._experience.states(transitions, self._config.model.past_actions)

    def _transition_for(self, index: int, start: EpisodeStart) -> int:
        if not self._config.random_starts or (self._config.first_from_beginning and index == 0):
            return _BEGINNING
        return int(self._transitions[derive_rng(start.seed, "start").integers(len(self._transitions))])
