"""Where imagined rollouts begin: always in a situation of a real training episode."""

from collections.abc import Mapping

import numpy as np

from rlrun.core.records import EpisodeStart
from rlrun.core.seeding import derive_rng
from rlrun.runners.world.config import WorldModelConfig
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.situations import Situations

_BEGINNING = 0  # the first episode's first move


class RealStarts:
    def __init__(self, config: WorldModelConfig, experience: Experience) -> None:
        self._config = config
        self._experience = experience
        self._moves = experience.windows(1, held_out=False)

    def __call__(self, starts: Mapping[int, EpisodeStart]) -> Situations:
        moves = np.array([self._move_for(index, start) for index, start in starts.items()])
        return self._experience.situations(moves, self._config.model.past_actions)

    def _move_for(self, index: int, start: EpisodeStart) -> int:
        if not self._config.random_starts or (self._config.first_from_beginning and index == 0):
            return _BEGINNING
        return int(self._moves[derive_rng(start.seed, "start").integers(len(self._moves))])
