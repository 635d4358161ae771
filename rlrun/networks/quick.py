"""Acting with a dense network on the CPU. R is the number of rows.

For a few rows, a torch call costs several times its arithmetic and a NumPy call does not. So this is the
policy's forward pass once more, in NumPy and without gradients. A test holds the two together.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from rlrun.core.records import Array, Arrays
from rlrun.networks.encoders import Encoder
from rlrun.networks.normalizers import VECTOR_CLIP
from rlrun.networks.policy import Policy

QuickPolicy = Callable[[Arrays], tuple[Array, Array]]


def suits_numpy(policy: Policy) -> bool:
    has_images = any(part.is_image for part in policy.spec.observation.values())
    return policy.device.type == "cpu" and not policy.memory_size and not has_images


def bind_inputs(policy: Policy) -> tuple[Callable[[list[Array]], Array], int]:
    """From [..., size] parts to one normalised row for each, and how much of a row the actor reads."""
    means, scales = zip(*(each.vector_shift_and_scale() for each in policy.input_normalizers), strict=True)
    mean, scale = (np.concatenate([each.numpy() for each in pieces]) for pieces in (means, scales))

    def inputs_of(parts: list[Array]) -> Array:
        inputs = np.concatenate(parts, -1).reshape(-1, len(mean))
        inputs -= mean
        inputs *= scale
        return np.maximum(np.minimum(inputs, VECTOR_CLIP, out=inputs), -VECTOR_CLIP, out=inputs)

    return inputs_of, sum(policy.spec.observation[key].size for key in policy.spec.own_keys)


def bind_quickly(policy: Policy) -> QuickPolicy | None:
    """From [B, N, ...] parts to scores and values, as `Policy.bind` on the rewards' scale gives them.

    None for a policy with images or memory, or on another device.
    """
    if not suits_numpy(policy):
        return None
    keys, (inputs_of, own) = list(policy.spec.observation), bind_inputs(policy)
    encode = _bind_encoder(policy.encoder)
    encode_for_critic = _bind_encoder(policy.critic_encoder) if policy.critic_encoder else None
    action_head = _bind_linear(*policy.action_weights(reward_scale=True))
    value_head = _bind_linear(*policy.value_head.weights(reward_scale=True))
    log_deviation = None if policy.log_deviation is None else policy.log_deviation.detach().numpy()

    def outputs_of(arrays: Arrays) -> tuple[Array, Array]:
        inputs = inputs_of([arrays[key] for key in keys])
        features = encode(inputs[:, :own])
        scores = action_head(features)
        if log_deviation is not None:
            scores = np.concatenate([scores, np.tile(log_deviation, (len(scores), 1))], 1)
        return scores, value_head(encode_for_critic(inputs) if encode_for_critic else features)

    return outputs_of


def _bind_linear(weight: Tensor, bias: Tensor) -> Callable[[Array], Array]:
    matrix, offset = weight.detach().numpy().T, bias.detach().numpy()
    return lambda rows: rows.dot(matrix) + offset


def _bind_encoder(encoder: Encoder) -> Callable[[Array], Array]:
    layers = [
        (
            _bind_linear(linear.weight, linear.bias),
            (norm.weight.detach().numpy(), norm.bias.detach().numpy(), norm.eps) if norm else None,
        )
        for linear, norm in encoder.dense_layers
    ]
    rectified = encoder.activation == "relu"

    def features_of(rows: Array) -> Array:
        for linear, norm in layers:
            rows = linear(rows)
            if norm:
                gain, offset, eps = norm
                rows -= rows.mean(1, keepdims=True)
                rows = rows / np.sqrt(np.square(rows).mean(1, keepdims=True) + eps) * gain + offset
            rows = np.maximum(rows, 0) if rectified else np.tanh(rows)
        return rows

    return features_of
