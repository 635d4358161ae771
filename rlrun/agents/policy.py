from collections.abc import Sequence

import numpy as np
import torch

from rlrun.core.errors import NumericError
from rlrun.core.records import Array, Decision, Observation
from rlrun.core.sampling import (
    draw_actions,
    even_probabilities,
    squashed_approximately,
    tempered_distribution,
)
from rlrun.networks.actor import Actor
from rlrun.networks.numpy_actor import in_numpy
from rlrun.networks.policy import Policy
from rlrun.networks.transfer import to_device, to_host


class PolicyAgent:
    """Samples at a temperature. At 0 it takes the most likely legal action, or the mean.

    With the chance `epsilon`, each choice is drawn evenly instead.
    """

    def __init__(self, policy: Policy, temp: float = 1.0, epsilon: float = 0.0) -> None:
        self.policy, self.temp, self.epsilon = policy, temp, epsilon
        self.memory_size = policy.memory_size
        self._actions = policy.spec.actions
        self.refresh()

    def refresh(self) -> None:
        """Take up the policy's weights as they are now."""
        self._actor = Actor(self.policy)
        self._in_numpy = in_numpy(self._actor)

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        mask = observation.action_mask
        scores, value, memory = self.evaluate(observation, memory)
        distribution = tempered_distribution(self._actions, scores, mask, self.temp)
        if self.epsilon:
            distribution += self.epsilon * (even_probabilities(self._actions, mask) - distribution)
        action = draw_actions(self._actions, distribution, rngs)
        if self.policy.SQUASHED:
            action, distribution = np.tanh(action), squashed_approximately(distribution)
        return Decision(action, distribution, value, memory)

    def evaluate(self, observation: Observation, memory: Array) -> tuple[Array, Array, Array]:
        """Scores [B, N, A or 2 A], values [B, N, H] on the rewards' scale, and the next memory [B, N, M]."""
        mask = observation.action_mask
        if self._in_numpy:
            scores, values = self._in_numpy(observation.arrays)
        else:
            scores, values, memory = self._through_torch(observation, memory)
        if not np.isfinite(scores).all():
            raise NumericError("NaN or infinity in the policy's output.")
        shape = *mask.shape[:2], -1
        scores = scores.reshape(shape)
        return scores, self.policy.state_value(scores, values.reshape(shape), mask), memory

    def _through_torch(self, observation: Observation, memory: Array) -> tuple[Array, Array, Array]:
        arrays = [*(observation.arrays[key] for key in self.policy.spec.observation), memory]
        with torch.inference_mode():
            *parts, carried = (each.flatten(0, 1) for each in to_device(arrays, self.policy.device))
            outputs = self._actor(parts, carried if self.memory_size else None)
            scores, values, *after = to_host([each for each in outputs if each is not None])
        if after:
            memory = after[0].reshape(memory.shape)
            if observation.present is not None:
                memory = memory * observation.present[..., None]  # whoever joins starts from zeros
        return scores, values, memory
