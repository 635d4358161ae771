"""Small building blocks, and how layers start."""

import itertools
import math
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)
_MANY = 10_000  # numbers, on which three more calls cost less than they save


def initialized(layer: Layer, generator: torch.Generator) -> Layer:
    nn.init.orthogonal_(layer.weight, math.sqrt(2), generator=generator)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def zeroed(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Tanh(nn.Tanh):
    def forward(self, rows: Tensor) -> Tensor:
        """On AMD's processors, torch's own takes nine times as long as a sigmoid."""
        if type(rows) is Tensor and rows.numel() > _MANY and rows.is_cpu and rows.dtype == torch.float32:
            return rows.mul(2).sigmoid_().mul(2).sub_(1)
        return rows.tanh()


class Sequential(nn.Sequential):
    def forward(self, rows: Tensor) -> Tensor:
        """Without the layers' hooks, whose bookkeeping takes as long as a small layer's arithmetic."""
        for layer in self:
            rows = layer.forward(rows)
        return rows


def sequential(layers: Iterable[nn.Module]) -> nn.Sequential:
    """Activations are left out of the numbering, which checkpoints hold in their keys."""
    numbers = itertools.count()
    named = OrderedDict(
        (f"activation{place}" if isinstance(layer, nn.ReLU | nn.Tanh) else str(next(numbers)), layer)
        for place, layer in enumerate(layers)
    )
    return Sequential(named)


@dataclass(slots=True)
class Affine:
    """A linear layer whose weights are worked out from others, and not learned."""

    weight: Tensor
    bias: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)
