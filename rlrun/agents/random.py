from collections.abc import Sequence

import numpy as np

from rlrun.core.records import ActionSpec, Array, Decision, Observation
from rlrun.core.sampling import even_probabilities, noise_from, sample_actions


class RandomAgent:
    """Draws evenly from the legal actions or between the bounds, and values every state at 0."""

    memory_size = 0

    def __init__(self, actions: ActionSpec) -> None:
        self._actions = actions

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        actions, mask = self._actions, observation.action_mask
        rows, edge, parts, distribution = mask.shape[:2], actions.num_options, [], []
        if edge:
            distribution.append(even_probabilities(actions, mask))
            parts.append(sample_actions(actions.halves[0], distribution[0], rngs))
        if count := actions.num_continuous:
            parts.append(2 * noise_from(rngs, np.random.Generator.random, rows[1], count) - 1)
            distribution.append(np.broadcast_to(np.repeat([0, 3**-0.5], count), (*rows, 2 * count)))
        action = np.concatenate(parts, -1, dtype=actions.dtype)
        return Decision(action, np.concatenate(distribution, -1), np.zeros((*rows, 1), np.float32), memory)
