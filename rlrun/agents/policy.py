from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rlrun.core.arrays import library_of
from rlrun.core.errors import NumericError
from rlrun.core.records import Array, Decision, Observation, X
from rlrun.core.sampling import even_probabilities, sample_actions, squashed_approximately
from rlrun.networks.distributions import distribution_of
from rlrun.networks.policy import Policy
from rlrun.networks.transfer import brought_to, to_device


class PolicyAgent:
    """Samples at a temperature. At 0 it takes the most likely legal action, or the mean.

    With the probability `epsilon`, each choice is drawn evenly instead. Without `values`, the critic is
    spared where no memory needs it, and a decision has no value heads.
    """

    def __init__(self, policy: Policy, temp: float = 1.0, epsilon: float = 0.0, values: bool = True) -> None:
        self.policy, self.temp, self.epsilon = policy, temp, epsilon
        self.values = values or bool(policy.memory_size)
        self.memory_size = policy.memory_size
        self._actions = policy.spec.actions
        self.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        """Take up the policy's weights as they are now."""
        self._score_head, self._value_head = self.policy.acting_heads()

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        distribution, value, memory = self.evaluate(observation, memory)
        if self.epsilon:
            even = even_probabilities(self._actions, observation.action_mask)
            distribution = distribution + self.epsilon * (even - distribution)
        action = sample_actions(self._actions, distribution, rngs)
        if self.policy.SQUASHED:
            action, distribution = np.tanh(action), squashed_approximately(distribution)
        return Decision(action, distribution, value, memory)

    def evaluate(self, observation: Observation[X], memory: X) -> tuple[X, X, X]:
        """The distribution [..., A or 2 A], values [..., H] on the rewards' scale, and the next memory.

        They are where the observation is: in arrays, or in tensors on its device.
        """
        policy = self.policy
        arrays: list[Any] = [observation.action_mask, *map(observation.arrays.get, policy.spec.observation)]
        mask, rows = arrays[0], arrays[0].shape[:-1]
        arrays += [memory] if self.memory_size else []
        arrays = [each.reshape(-1, *each.shape[len(rows) :]) for each in arrays]
        legal, *parts = to_device(arrays, policy.device)
        with torch.inference_mode():
            if self.values:
                carried = parts.pop() if self.memory_size else None
                features, critics, carried = policy.features(parts, carried)
                others = [self._value_head(critics), *([] if carried is None else [carried])]
            else:
                features, others = policy.actor_features(parts), []
            scores = self._score_head(features)
            tempered = distribution_of(self._actions, scores, legal).tempered(self.temp)
            outputs = brought_to(mask, [scores, tempered, *others])
        raw, distribution, *rest = (each.reshape(*rows, -1) for each in outputs)
        if not library_of(raw).isfinite(raw).all():
            raise NumericError("NaN or infinity in the policy's output.")
        value: Any = policy.state_value(raw, rest[0], mask) if rest else raw[..., :0]
        return distribution, value, rest[1] if self.memory_size else memory
