"""Small building blocks, and how layers start."""

import itertools
import math
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.machine import processor_name

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)
_WORTH_NUMPY = 4096  # numbers
_ON_INTEL = "Intel" in processor_name()


def initialized(layer: Layer, generator: torch.Generator) -> Layer:
    nn.init.orthogonal_(layer.weight, math.sqrt(2), generator=generator)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def zeroed(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def sequential(layers: Iterable[nn.Module]) -> nn.Sequential:
    """Activations are left out of the numbering, which checkpoints hold in their keys."""
    numbers = itertools.count()
    named = OrderedDict(
        (f"activation{place}" if isinstance(layer, nn.ReLU | nn.Tanh) else str(next(numbers)), layer)
        for place, layer in enumerate(layers)
    )
    return nn.Sequential(named)


@dataclass(slots=True)
class Affine:
    """A linear layer whose weights are worked out from others, and not learned."""

    weight: Tensor
    bias: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)


class Tanh(nn.Tanh):
    """torch hands tanh to MKL, which off Intel's processors can take ten times as long as NumPy."""

    def forward(self, input: Tensor) -> Tensor:
        if (
            not (_ON_INTEL or torch.compiler.is_compiling())
            and input.is_cpu
            and input.numel() >= _WORTH_NUMPY
        ):
            return _NumpyTanh.apply(input)
        return input.tanh()


class _NumpyTanh(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        outputs = torch.from_numpy(np.tanh(inputs.detach().numpy()))
        context.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward.default(gradient, *context.saved_tensors)
