from collections.abc import Sequence

import numpy as np

from rlrun.core.records import Array, Decision, Observation
from rlrun.core.sampling import sample_actions


class RandomAgent:
    """Draws evenly from the legal actions, and values every state at 0."""

    memory_size = 0

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        legal = observation.action_mask
        probabilities = legal / legal.sum(-1, keepdims=True)
        value = np.zeros((*legal.shape[:2], 1), np.float32)
        return Decision(sample_actions(probabilities, rngs), probabilities, value, memory)
