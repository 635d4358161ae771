from collections.abc import Sequence

import numpy as np
import torch

from rlrun.core.errors import NumericError
from rlrun.core.records import Array, Decision, Observation
from rlrun.core.sampling import sample_actions, tempered_probabilities
from rlrun.networks.policy import Policy


class PolicyAgent:
    """Samples from softmax(logits / temp). Temperature 0 takes the most likely legal action."""

    memory_size = 0

    def __init__(self, policy: Policy, temp: float = 1.0) -> None:
        self._policy = policy
        self._temp = temp
        self.refresh()

    def refresh(self) -> None:
        """Call after the policy has changed."""
        with torch.no_grad():
            self._outputs_of = self._policy.bind(reward_scale=True)

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        legal = observation.action_mask
        logits, value = self.evaluate(observation)
        probabilities = tempered_probabilities(logits, legal, self._temp)
        return Decision(sample_actions(probabilities, rngs), probabilities, value, memory)

    def evaluate(self, observation: Observation) -> tuple[Array, Array]:
        """Logits [B, N, A], and values [B, N, H] on the rewards' scale."""
        shape = observation.action_mask.shape
        with torch.inference_mode():
            logits, value = self._outputs_of(self._policy.rows(observation.arrays, leading_axes=2))
        scores = logits.cpu().numpy().reshape(shape)
        if not np.isfinite(scores).all():
            raise NumericError("NaN or infinity in the policy's output.")
        return scores, value.cpu().numpy().reshape(*shape[:2], -1)
