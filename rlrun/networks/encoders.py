"""From an observation to one feature vector. R is the number of rows."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig


def initialized(layer: nn.Linear | nn.Conv2d, generator: torch.Generator) -> nn.Linear | nn.Conv2d:
    nn.init.orthogonal_(layer.weight, math.sqrt(2), generator=generator)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


class ConvStack(nn.Module):
    """Float [R, height, width, channels] to [R, size]. Images stay channels-last, the quick layout."""

    mixing: Tensor | None

    def __init__(self, config: NetworkConfig, image: ArraySpec, generator: torch.Generator) -> None:
        super().__init__()
        shapes = config.feature_shapes(image)
        self.size = math.prod(shapes[-1])
        self._strides = config.strides
        self.layers = nn.ModuleList(
            initialized(nn.Conv2d(before[-1], after[-1], kernel), generator)
            for before, after, kernel in zip(shapes, shapes[1:], config.kernels, strict=False)
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        mixing = _frame_differences(image) if config.frame_differences else None
        self.register_buffer("mixing", mixing, persistent=False)

    def forward(self, images: Tensor, scale: Tensor) -> Tensor:
        """The features of `images × scale`. Scaling the first weights instead saves a pass over them."""
        if not self.layers:
            return images.flatten(1) * scale
        features = images.permute(0, 3, 1, 2)
        for depth, (layer, stride) in enumerate(zip(self.layers, self._strides, strict=True)):
            weight = layer.weight
            if depth == 0 and self.mixing is None:
                weight = weight * scale
            elif depth == 0:
                weight = (weight.permute(0, 2, 3, 1) @ (self.mixing * scale)).permute(0, 3, 1, 2)
            features = functional.conv2d(features, weight, layer.bias, stride).relu_()
        return features.permute(0, 2, 3, 1).flatten(1)


def _frame_differences(image: ArraySpec) -> Tensor:
    """[channels, channels]: keeps the newest frame, and replaces each older one by its change to the next.

    Nothing is lost, but motion is there from the first update instead of having to be learned.
    """
    frames = torch.diag(torch.ones(image.frames - 1), 1) - torch.eye(image.frames)
    frames[-1, -1] = 1
    return torch.kron(frames, torch.eye(image.frame_channels))


class Encoder(nn.Module):
    def __init__(self, config: NetworkConfig, parts: list[ArraySpec], generator: torch.Generator) -> None:
        super().__init__()
        stacks = [ConvStack(config, part, generator) for part in parts if part.is_image]
        self.stacks = nn.ModuleList(stacks)
        self.size = sum(stack.size for stack in stacks) + sum(
            part.size for part in parts if not part.is_image
        )
        layers: list[nn.Module] = []
        for size in config.hidden:
            layers.append(initialized(nn.Linear(self.size, size), generator))
            if config.layer_norm:
                layers.append(nn.LayerNorm(size))
            layers.append(nn.ReLU(inplace=True) if config.activation == "relu" else nn.Tanh())
            self.size = size
        self.dense = nn.Sequential(*layers)

    def forward(self, images: list[tuple[Tensor, Tensor]], vectors: list[Tensor]) -> Tensor:
        """[R, size], from (centred image, scale) pairs and normalised vectors."""
        features = [stack(*image) for stack, image in zip(self.stacks, images, strict=True)] + vectors
        return self.dense(features[0] if len(features) == 1 else torch.cat(features, 1))
