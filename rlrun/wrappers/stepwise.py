"""A bonus for one agent, a step at a time: in another library's loop, or under a video."""

from dataclasses import replace

import numpy as np

from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, Arrays, Metrics
from rlrun.core.transitions import Reader, Transitions
from rlrun.wrappers.episodic import episodic_part


class OneEpisode:
    """It has its own memory, so the wrapper's episodes in training stay as they are."""

    def __init__(self, wrapper: Wrapper, first: Arrays) -> None:
        self._wrapper, self._episodic, self._seen = wrapper, episodic_part(wrapper), first
        self._memories: dict[int, Array] = {}

    def transition(
        self, action: Array, reward: float, reached: Arrays, env_bonus: float = 0.0
    ) -> Transitions:
        before, self._seen = self._seen, reached
        rewards, bonuses = np.array([[reward], [env_bonus]], np.float32)
        readers = _reader(before), _reader(reached)
        return Transitions(np.asarray(action)[None], rewards, bonuses, *readers, np.ones((1, 1, 1), bool))

    def score(self, transition: Transitions) -> float:
        return float(self._wrapper.score(self._marked(transition))[0])

    def score_then_learn(self, transition: Transitions) -> tuple[float, Metrics]:
        if self._episodic:
            self._episodic.prepare(transition)
        bonus, metrics = self._wrapper.score_then_learn(self._marked(transition))
        return float(bonus[0]), metrics | (self._episodic.learn(transition) if self._episodic else {})

    def _marked(self, transition: Transitions) -> Transitions:
        if not self._episodic:
            return transition
        novelty = self._episodic.follow(self._memories, transition, np.zeros(1, int), np.zeros(1, bool))
        return replace(transition, env_bonus=novelty)


def _reader(arrays: Arrays) -> Reader:
    return lambda key, channels=0: arrays[key][None, ..., -channels:]
