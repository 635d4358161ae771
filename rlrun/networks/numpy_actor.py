"""Translates an actor into NumPy. For a few rows, a torch call costs several times its arithmetic.

The benchmark row `speed_numpy_actor` shows what that is worth. R is the number of rows.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from rlrun.core.records import Array, Arrays
from rlrun.networks.actor import Actor
from rlrun.networks.encoders import Encoder
from rlrun.networks.layers import Affine
from rlrun.networks.normalizers import VECTOR_CLIP

NumpyActor = Callable[[Arrays], tuple[Array, Array]]


def in_numpy(actor: Actor) -> NumpyActor | None:
    """From [B, N, ...] parts to scores and values. None off the CPU, with memory, or a user's module."""
    policy, (score, value) = actor.policy, actor.heads
    is_plain = not (policy.memory_size or policy.encoder.own or policy.device.type != "cpu")
    if not (is_plain and all(isinstance(each, Affine) for each in actor.heads)):
        return None
    readers = dict(zip(policy.spec.observation, map(_normalizer, policy.normalizers), strict=True))
    own, encode = len(policy.spec.own_keys), _encoder(policy.encoder)
    encode_for_critic = _encoder(policy.critic_encoder) if policy.critic_encoder else None
    scores_of, values_of = _layer(score), _layer(value)

    def outputs_of(arrays: Arrays) -> tuple[Array, Array]:
        inputs = [read(arrays[key]) for key, read in readers.items()]
        features = encode(inputs[:own])
        return scores_of(features), values_of(encode_for_critic(inputs) if encode_for_critic else features)

    return outputs_of


def _normalizer(normalizer: Any) -> Callable[[Array], Array]:
    mean, scale = normalizer.centre().numpy(), normalizer.scale().numpy()
    limit = VECTOR_CLIP / scale

    def normalized(part: Array) -> Array:
        rows = part.reshape(-1, *mean.shape).astype(np.float32, order="C")
        rows -= mean
        if mean.ndim == 1:  # clipped first, since the largest float would overflow
            np.maximum(np.minimum(rows, limit, out=rows), -limit, out=rows)
        rows *= scale
        return rows

    return normalized


def _encoder(encoder: Encoder) -> Callable[[list[Array]], Array]:
    stacks, dense = [_convolutions(each) for each in encoder.stacks], _chain(encoder.dense)

    def features_of(parts: list[Array]) -> Array:
        left = iter(stacks)
        pieces = [next(left)(part) if part.ndim > 2 else part for part in parts]
        return dense(pieces[0] if len(pieces) == 1 else np.concatenate(pieces, 1))

    return features_of


def _convolutions(stack: Any) -> Callable[[Array], Array]:
    """Only a plain stack is translated. IMPALA's is too large to gain by it."""
    if not all(
        isinstance(each, nn.ReLU) or getattr(each, "padding", None) == (0, 0) for each in stack.layers
    ):
        return torch.inference_mode()(lambda images: stack(torch.from_numpy(images)).numpy())
    layers, (rows, columns) = _chain(stack.layers), stack.padding

    def features_of(images: Array) -> Array:
        count, height, width, channels = images.shape
        if rows or columns:
            padded = np.zeros((count, height + rows, width + columns, channels), images.dtype)
            padded[:, :height, :width], images = images, padded
        return layers(images).reshape(count, -1)

    return features_of


def _convolution(layer: Any) -> Callable[[Array], Array]:
    """Of contiguous [R, height, width, channels] images: their patches, times the weights as a matrix."""
    (kernel, _), (stride, _) = layer.kernel_size, layer.stride
    weight = np.ascontiguousarray(layer.weight.detach().permute(2, 3, 1, 0).flatten(0, 2).numpy())
    bias = layer.bias.detach().numpy()

    def convolved(images: Array) -> Array:
        (count, height, width, _), (image, row, pixel, _) = images.shape, images.strides
        places = count, (height - kernel) // stride + 1, (width - kernel) // stride + 1
        strides = image, stride * row, stride * pixel, row
        # NumPy copies a patch's row far sooner as one opaque item than number by number.
        item = np.dtype((np.void, kernel * pixel))
        patches = np.ndarray((*places, kernel), item, images, 0, strides).copy().view(images.dtype)
        outputs = patches.reshape(-1, len(weight)).dot(weight)
        outputs += bias
        return outputs.reshape(*places, -1)

    return convolved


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
        return lambda rows: np.maximum(rows, 0, out=rows)
    if isinstance(layer, nn.Conv2d):
        return _convolution(layer)
    weight, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
    if not isinstance(layer, nn.LayerNorm):
        return lambda rows: rows.dot(weight) + bias

    def layer_norm(rows: Array) -> Array:
        rows = rows - rows.mean(1, keepdims=True)
        return rows / np.sqrt(np.square(rows).mean(1, keepdims=True) + layer.eps) * weight + bias

    return layer_norm
