"""From an observation to one feature vector. R is the number of rows.

An encoder has no `forward`. Its `bind` works out all that depends only on the weights, and returns
the rest as a function. Training binds anew for each minibatch. Acting binds once for a whole rollout,
which matters because a batch of a few envs spends more time on calls than on arithmetic.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)
_WORTH_NUMPY = 4096  # numbers


def initialized(layer: Layer, generator: torch.Generator) -> Layer:
    nn.init.orthogonal_(layer.weight, math.sqrt(2), generator=generator)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def zeroed(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class _Tanh(torch.autograd.Function):
    """On the CPU, torch hands tanh to MKL, which can take ten times as long as NumPy."""

    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        outputs = torch.from_numpy(np.tanh(inputs.detach().numpy()))
        context.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward.default(gradient, *context.saved_tensors)


def tanh(inputs: Tensor) -> Tensor:
    return _Tanh.apply(inputs) if inputs.is_cpu and inputs.numel() >= _WORTH_NUMPY else inputs.tanh_()


class ConvStack(nn.Module):
    """Float [R, height, width, channels] to [R, size]. Images stay channels-last, the quick layout."""

    def __init__(self, config: NetworkConfig, image: ArraySpec, generator: torch.Generator) -> None:
        super().__init__()
        shapes = config.feature_shapes(image)
        self.size = math.prod(shapes[-1])
        self._strides = config.strides
        self._convolutions = [
            initialized(nn.Conv2d(before[-1], after[-1], kernel), generator)
            for before, after, kernel in zip(shapes, shapes[1:], config.kernels, strict=False)
        ]
        self.layers = nn.ModuleList(self._convolutions).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def bind(self, scale: Tensor | float) -> Callable[[Tensor], Tensor]:
        """The features of `images × scale`. Scaling the first weights instead saves a pass over them."""
        layers = [
            (layer.weight if depth else layer.weight * scale, layer.bias, stride)
            for depth, (layer, stride) in enumerate(zip(self._convolutions, self._strides, strict=True))
        ]

        def features_of(images: Tensor) -> Tensor:
            features = images.permute(0, 3, 1, 2)
            for weight, bias, stride in layers:
                features = torch.conv2d(features, weight, bias, stride).relu_()
            return features.permute(0, 2, 3, 1).flatten(1)

        return features_of if layers else lambda images: images.flatten(1) * scale


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first = initialized(nn.Conv2d(channels, channels, kernel, padding="same"), generator)
        # A block starts as the identity, so that depth does not blow up the features' scale.
        self.second = zeroed(nn.Conv2d(channels, channels, kernel, padding="same"))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features.relu()).relu_())


class ResidualStack(nn.Module):
    """IMPALA's stages (Espeholt et al., 2018): a convolution, a max-pool, then residual blocks."""

    def __init__(self, config: NetworkConfig, image: ArraySpec, generator: torch.Generator) -> None:
        super().__init__()
        shapes = config.feature_shapes(image)
        self.size = math.prod(shapes[-1])
        self.layers = nn.Sequential()
        stages = zip(shapes, config.channels, config.kernels, config.strides, strict=False)
        for before, channels, kernel, stride in stages:
            self.layers += nn.Sequential(
                initialized(nn.Conv2d(before[-1], channels, kernel, padding="same"), generator),
                nn.MaxPool2d(3, stride, padding=1),
                *(_ResidualBlock(channels, kernel, generator) for _ in range(config.residual_blocks)),
            )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def bind(self, scale: Tensor | float) -> Callable[[Tensor], Tensor]:
        def features_of(images: Tensor) -> Tensor:
            return self.layers((images * scale).permute(0, 3, 1, 2)).relu().permute(0, 2, 3, 1).flatten(1)

        return features_of


class Encoder(nn.Module):
    def __init__(self, config: NetworkConfig, parts: list[ArraySpec], generator: torch.Generator) -> None:
        super().__init__()
        stack_kind = ResidualStack if config.residual_blocks and config.channels else ConvStack
        self._stacks = [stack_kind(config, part, generator) if part.is_image else None for part in parts]
        self.stacks = nn.ModuleList(filter(None, self._stacks))
        self.size = sum((stack or part).size for stack, part in zip(self._stacks, parts, strict=True))
        self.activation = config.activation
        self.dense_layers: list[tuple[nn.Linear, nn.LayerNorm | None]] = []
        for size in config.hidden:
            linear = initialized(nn.Linear(self.size, size), generator)
            self.dense_layers.append((linear, nn.LayerNorm(size) if config.layer_norm else None))
            self.size = size
        self.dense = nn.ModuleList(layer for pair in self.dense_layers for layer in pair if layer)

    def bind(self, scales: list[Tensor | float]) -> Callable[[list[Tensor]], Tensor]:
        """From float [R, ...] parts to [R, size]. Each image counts as multiplied by its scale."""
        stacks = [
            stack.bind(scale) if stack else None for stack, scale in zip(self._stacks, scales, strict=True)
        ]
        dense = [
            (linear.weight, linear.bias, (norm.normalized_shape, norm.weight, norm.bias) if norm else None)
            for linear, norm in self.dense_layers
        ]
        activate = torch.relu_ if self.activation == "relu" else tanh

        def features_of(parts: list[Tensor]) -> Tensor:
            pieces = [stack(part) if stack else part for stack, part in zip(stacks, parts, strict=True)]
            features = pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1)
            for weight, bias, norm in dense:
                features = functional.linear(features, weight, bias)
                features = activate(torch.layer_norm(features, *norm) if norm else features)
            return features

        return features_of
