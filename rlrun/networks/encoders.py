"""From an observation to one feature vector. R is the number of rows."""

import math
from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.layers import Tanh, initialized, sequential, zeroed
from rlrun.networks.precision import at_the_runs_precision
from rlrun.networks.user_encoder import UserEncoder


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first = initialized(nn.Conv2d(channels, channels, kernel, padding="same"), generator)
        # A block starts as the identity, so that depth does not blow up the features' scale.
        self.second = zeroed(nn.Conv2d(channels, channels, kernel, padding="same"))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features.relu()).relu_())


class ConvStack(nn.Module):
    """Float [R, height, width, channels] to [R, size]. Images stay channels-last, the quick layout."""

    def __init__(self, config: NetworkConfig, image: ArraySpec, generator: torch.Generator) -> None:
        super().__init__()
        self.size = math.prod(config.feature_shapes(image)[-1])
        self.padding = config.padding(image)
        self.layers = sequential(_convolutions(config, image.shape[-1], generator))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A first convolution whose patches do not overlap is a matrix product over them. With the patches
        # of each block side by side, the second one has a stride of 1. bfloat16 is twice as quick on both.
        kernels, strides = config.kernels, config.strides
        tiles = bool(kernels) and kernels[0] == strides[0] and not config.pads(strides[0])
        self._patch = strides[0] if tiles else 0
        in_blocks = tiles and len(kernels) > 1 and not config.max_pool and kernels[1] % strides[1] == 0
        self._block = strides[1] if in_blocks else 1

    def laid_out(self, images: Tensor) -> Tensor:
        """As [R, rows of blocks, columns of blocks, patches, numbers], if its layers allow that."""
        if not self._patch:
            return images
        (count, *sides, _), patch, block = (images := self._padded(images)).shape, self._patch, self._block
        rows, columns = (side // (patch * block) for side in sides)
        whole_blocks = images[:, : rows * block * patch, : columns * block * patch]
        cut = whole_blocks.reshape(count, rows, block, patch, columns, block, -1)
        return cut.permute(0, 1, 4, 2, 5, 3, 6).flatten(5).flatten(3, 4)

    def forward(self, images: Tensor) -> Tensor:
        """It also takes what `laid_out` gives."""
        if images.ndim == 4:
            return self.layers(self._padded(images).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)
        first, *layers = cast(Iterator[Any], self.layers)
        features = functional.linear(
            images.flatten(0, 3), first.weight.permute(0, 2, 3, 1).flatten(1), first.bias
        )
        if self._block > 1:  # in place, and so before any view, which autograd would copy
            features.relu_()
        features = features.view(*images.shape[:3], -1).permute(0, 3, 1, 2)
        if (block := self._block) > 1:
            _, second, *layers = layers
            weight = second.weight.unflatten(3, (-1, block)).unflatten(2, (-1, block))
            weight = weight.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)
            features = functional.conv2d(features, weight, second.bias)
        for layer in layers:
            features = layer(features)
        return features.permute(0, 2, 3, 1).flatten(1)

    def _padded(self, images: Tensor) -> Tensor:
        rows, columns = self.padding
        return functional.pad(images, (0, 0, 0, columns, 0, rows)) if rows or columns else images


def _convolutions(config: NetworkConfig, inputs: int, generator: torch.Generator) -> Iterator[nn.Module]:
    for outputs, kernel, stride in zip(config.channels, config.kernels, config.strides, strict=True):
        if config.residual_blocks:  # one of IMPALA's stages (Espeholt et al., 2018)
            yield initialized(nn.Conv2d(inputs, outputs, kernel, padding="same"), generator)
            yield nn.MaxPool2d(3, stride, padding=1)
            yield from (ResidualBlock(outputs, kernel, generator) for _ in range(config.residual_blocks))
        else:
            padding = "same" if config.pads(stride) else 0
            yield initialized(nn.Conv2d(inputs, outputs, kernel, stride, padding), generator)
            if config.max_pool:  # before the ReLU, which then has a quarter of the work
                yield nn.MaxPool2d(3, 2, padding=1)
            yield nn.ReLU(inplace=True)
        inputs = outputs
    if config.residual_blocks and config.channels:
        yield nn.ReLU()


def dense_layers(config: NetworkConfig, inputs: int, generator: torch.Generator) -> Iterator[nn.Module]:
    for outputs in config.hidden:
        yield initialized(nn.Linear(inputs, outputs), generator)
        if config.layer_norm:
            yield nn.LayerNorm(outputs)
        yield nn.ReLU(inplace=True) if config.activation == "relu" else Tanh()
        inputs = outputs


class Encoder(nn.Module):
    """Convolutions over each image, or the user's module over everything, and then dense layers."""

    def __init__(
        self, config: NetworkConfig, parts: dict[str, ArraySpec], generator: torch.Generator
    ) -> None:
        super().__init__()
        # The user's module gets what the env shows. A team's agent id and global state go round it.
        own = {key: part for key, part in parts.items() if config.encoder and not key.startswith("team/")}
        self.own, self._own_parts = UserEncoder(config, own, generator) if own else None, len(own)
        others = list(parts.values())[len(own) :]
        stacks = [ConvStack(config, part, generator) for part in others if part.is_image]
        self.stacks = nn.ModuleList(stacks)
        inputs = sum(each.size for each in (self.own, *stacks) if each)
        inputs += sum(part.size for part in others if not part.is_image)
        self.dense = sequential(dense_layers(config, inputs, generator))
        self.size = config.hidden[-1] if config.hidden else inputs

    def forward(self, parts: list[Tensor]) -> Tensor:
        """From float [R, ...] parts to [R, size]."""
        return at_the_runs_precision(self._features, parts, parts[0].device)

    def _features(self, parts: list[Tensor]) -> Tensor:
        if len(parts) == 1 and parts[0].ndim == 2 and not self._own_parts:
            return self.dense.forward(parts[0])
        stacks, edge = iter(self.stacks), self._own_parts
        pieces = [self.own(parts[:edge])] if self.own else []
        pieces += [next(stacks)(part) if part.ndim > 2 else part for part in parts[edge:]]
        return self.dense(pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1))
