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
        action_mask = observation.action_mask
        action, distribution = _draw(self._actions, action_mask, rngs)
        return Decision(action, distribution, np.zeros((*action_mask.shape[:2], 1), np.float32), memory)


def _draw(
    actions: ActionSpec, action_mask: Array, rngs: Sequence[np.random.Generator]
) -> tuple[Array, Array]:
    """[B, N, ...] actions, and their distribution."""
    if actions.mixed:
        pairs = zip(actions.halves, np.split(action_mask, [actions.num_options], -1), strict=True)
        drawn, distributions = zip(*(_draw(half, part, rngs) for half, part in pairs), strict=True)
        return np.concatenate(drawn, -1, dtype=np.float32), np.concatenate(distributions, -1)
    if actions.continuous:
        action = (2 * noise_from(rngs, np.random.Generator.random, *action_mask.shape[1:]) - 1).astype(
            np.float32
        )
        return action, np.concatenate([np.zeros(action_mask.shape), np.full(action_mask.shape, 3**-0.5)], -1)
    distribution = even_probabilities(actions, action_mask)
    return sample_actions(actions, distribution, rngs), distribution
