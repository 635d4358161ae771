"""From an observation to one feature vector. R is the number of rows."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.layers import initialized, sequential, zeroed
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

    def forward(self, images: Tensor) -> Tensor:
        if any(self.padding):
            images = functional.pad(images, (0, 0, 0, self.padding[1], 0, self.padding[0]))
        return self.layers(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)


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
        yield nn.ReLU(inplace=True) if config.activation == "relu" else nn.Tanh()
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
        if len(parts) == 1 and parts[0].ndim == 2 and not self._own_parts:
            return self.dense.forward(parts[0])
        stacks, edge = iter(self.stacks), self._own_parts
        pieces = [self.own(parts[:edge])] if self.own else []
        pieces += [next(stacks)(part) if part.ndim > 2 else part for part in parts[edge:]]
        return self.dense(pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1))
