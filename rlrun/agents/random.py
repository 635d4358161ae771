from collections.abc import Sequence

import numpy as np

from rlrun.core.records import ActionSpec, Array, Decision, Observation
from rlrun.core.sampling import draw_actions, even_probabilities


class RandomAgent:
    """Draws evenly from the legal actions or between the bounds, and values every state at 0."""

    memory_size = 0

    def __init__(self, actions: ActionSpec) -> None:
        self._actions = actions

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        legal = observation.action_mask
        if self._actions.continuous:
            action = np.array([rng.uniform(-1, 1, legal.shape[1:]) for rng in rngs], np.float32)
            distribution = np.concatenate([np.zeros(legal.shape), np.full(legal.shape, 3**-0.5)], -1)
        else:
            distribution = even_probabilities(self._actions, legal)
            action = draw_actions(self._actions, distribution, rngs)
        return Decision(action, distribution, np.zeros((*legal.shape[:2], 1), np.float32), memory)
