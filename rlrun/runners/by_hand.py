"""An actor-critic's gradients for a dense network on the CPU, without autograd. R is the number of rows.

For such a network, autograd's bookkeeping costs twice its arithmetic. A test holds the two together.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from rlrun.core.losses import ILLEGAL_LOGIT
from rlrun.core.records import Array
from rlrun.networks.encoders import Encoder
from rlrun.networks.policy import Policy
from rlrun.networks.quick import bind_inputs, suits_numpy
from rlrun.runners.config import ActorCriticConfig
from rlrun.runners.samples import Batch

# From [R] log π(a | s) to the policy's loss, and its [R] derivatives.
PolicyLoss = Callable[[Array, Batch], tuple[float, Array]]


def can_do_by_hand(policy: Policy) -> bool:
    has_norms = any(norm for _, norm in policy.encoder.dense_layers)
    return suits_numpy(policy) and not policy.spec.actions.shape and not has_norms


class _Layer:
    """Views of a linear layer's parameters and gradients, which the optimiser has given their places."""

    def __init__(self, linear: nn.Linear) -> None:
        assert linear.weight.grad is not None and linear.bias.grad is not None
        self.weight, self._bias = _view(linear.weight), _view(linear.bias)
        self._weight_grad, self._bias_grad = _view(linear.weight.grad), _view(linear.bias.grad)

    def forward(self, inputs: Array) -> Array:
        self._inputs = inputs
        outputs = inputs.dot(self.weight.T)
        outputs += self._bias
        return outputs

    def backward(self, gradient: Array) -> None:
        gradient.T.dot(self._inputs, out=self._weight_grad)
        # A product sums the rows several times faster than `sum`.
        np.ones(len(gradient), np.float32).dot(gradient, out=self._bias_grad)


class _Tower:
    def __init__(self, encoder: Encoder) -> None:
        self._layers = [_Layer(linear) for linear, _ in encoder.dense_layers]
        self._rectified = encoder.activation == "relu"

    def forward(self, rows: Array) -> Array:
        self._outputs = []
        for layer in self._layers:
            rows = layer.forward(rows)
            self._outputs.append(
                np.maximum(rows, 0, out=rows) if self._rectified else np.tanh(rows, out=rows)
            )
        return rows

    def backward(self, gradient: Array) -> None:
        for layer, outputs in zip(self._layers[::-1], self._outputs[::-1], strict=True):
            gradient *= outputs > 0 if self._rectified else 1 - np.square(outputs)
            layer.backward(gradient)
            if layer is not self._layers[0]:
                gradient = gradient.dot(layer.weight)


class GradientsByHand:
    """Good until the policy's normalisers change."""

    def __init__(
        self, config: ActorCriticConfig, policy: Policy, value_heads: slice, policy_loss: PolicyLoss
    ) -> None:
        self._config = config
        self._value_heads = value_heads
        self._policy_loss = policy_loss
        self._inputs_of, self._own = bind_inputs(policy)
        self._actor = _Tower(policy.encoder)
        self._critic = _Tower(policy.critic_encoder) if policy.critic_encoder else None
        self._action_head, self._value_head = _Layer(policy.action_head), _Layer(policy.value_head.linear)

    def fill(self, batch: Batch) -> tuple[float, float, float]:
        """Set every parameter's gradient. Returns the policy's loss, the critic's and the entropy."""
        inputs = self._inputs_of([_view(part) for part in batch.parts])
        features = self._actor.forward(inputs[:, : self._own])
        values = self._value_head.forward(self._critic.forward(inputs) if self._critic else features)
        policy_loss, entropy, to_scores = self._actor_losses(self._action_head.forward(features), batch)

        errors = (values - _view(batch.target))[:, self._value_heads]
        to_values = np.zeros_like(values)
        to_values[:, self._value_heads] = errors * (2 * self._config.value_coef / errors.size)
        self._action_head.backward(to_scores)
        self._value_head.backward(to_values)
        to_actor, to_critic = to_scores.dot(self._action_head.weight), to_values.dot(self._value_head.weight)
        if self._critic:
            self._critic.backward(to_critic)
        self._actor.backward(to_actor if self._critic else to_actor + to_critic)
        return policy_loss, float(np.vdot(errors, errors)) / errors.size, entropy

    def _actor_losses(self, scores: Array, batch: Batch) -> tuple[float, float, Array]:
        """The policy's loss, the entropy, and the derivatives of the whole loss by the [R, A] scores."""
        # [A, R], because NumPy is slow to reduce along a short last axis.
        logits = np.ascontiguousarray(np.where(_view(batch.legal), scores, ILLEGAL_LOGIT).T)
        logits -= logits.max(0)
        logs = logits - np.log(np.exp(logits).sum(0))
        probabilities, count = np.exp(logs), len(scores)
        entropies = -(probabilities * logs).sum(0)
        taken = _view(batch.columns)[:, 0], np.arange(count)
        policy_loss, slopes = self._policy_loss(logs[taken], batch)
        # ∂ log p[a] / ∂ score[j] = [j = a] − p[j], and ∂ entropy / ∂ score[j] = −p[j] (log p[j] + entropy).
        gradient = probabilities * ((logs + entropies) * (self._config.entropy_coef / count) - slopes)
        gradient[taken] += slopes
        return policy_loss, float(entropies.sum()) / count, gradient.T


def _view(tensor: Tensor) -> Array:
    return tensor.detach().numpy()
