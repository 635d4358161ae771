"""Translates a dense actor into NumPy. For a few rows, a torch call costs several times its arithmetic.

The benchmark row `speed_numpy_actor` shows what that is worth. R is the number of rows.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from torch import nn

from rlrun.core.records import Array, Arrays
from rlrun.networks.actor import Actor
from rlrun.networks.layers import Affine
from rlrun.networks.normalizers import VECTOR_CLIP

NumpyActor = Callable[[Arrays], tuple[Array, Array]]


def in_numpy(actor: Actor) -> NumpyActor | None:
    """From [B, N, ...] parts to scores and values. None unless it is all dense layers on the CPU."""
    policy, (score, value) = actor.policy, actor.heads
    parts, encoder, critic_encoder = policy.spec.observation, policy.encoder, policy.critic_encoder
    is_dense = not (policy.memory_size or encoder.own or any(part.is_image for part in parts.values()))
    if not (
        is_dense and policy.device.type == "cpu" and all(isinstance(each, Affine) for each in actor.heads)
    ):
        return None
    normalizers: list[Any] = list(policy.normalizers)
    mean = np.concatenate([each.moments.mean.numpy() for each in normalizers])
    scale = np.concatenate([each.scale().numpy() for each in normalizers])
    own = sum(parts[key].size for key in policy.spec.own_keys)
    encode, scores_of = _chain(encoder.dense), _layer(score)
    values_of = _chain([*critic_encoder.dense, value] if critic_encoder else [value])

    def outputs_of(arrays: Arrays) -> tuple[Array, Array]:
        inputs = np.concatenate([arrays[key] for key in parts], -1).reshape(-1, len(mean))
        inputs -= mean
        inputs *= scale
        np.maximum(np.minimum(inputs, VECTOR_CLIP, out=inputs), -VECTOR_CLIP, out=inputs)
        features = encode(inputs[:, :own])
        return scores_of(features), values_of(inputs if critic_encoder else features)

    return outputs_of


def _chain(layers: Iterable[Any]) -> Callable[[Array], Array]:
    functions = [_layer(each) for each in layers]

    def through_all(rows: Array) -> Array:
        for function in functions:
            rows = function(rows)
        return rows

    return through_all


def _layer(layer: Any) -> Callable[[Array], Array]:
    if isinstance(layer, nn.Tanh):
        return np.tanh
    if isinstance(layer, nn.ReLU):
        return lambda rows: np.maximum(rows, 0)
    weight, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
    if not isinstance(layer, nn.LayerNorm):
        return lambda rows: rows.dot(weight) + bias

    def layer_norm(rows: Array) -> Array:
        rows = rows - rows.mean(1, keepdims=True)
        return rows / np.sqrt(np.square(rows).mean(1, keepdims=True) + layer.eps) * weight + bias

    return layer_norm
