"""`network.encoder`: a user's module, in the place of the convolutions. R is the number of rows."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlrun.config.parsing.literals import as_argument
from rlrun.core.errors import RlrunError, UsageError
from rlrun.core.records import ArraySpec
from rlrun.core.reducer import REDUCER
from rlrun.networks.config import NetworkConfig


class UserEncoder(nn.Module):
    """The module is in training mode only while gradients are on, and what it made in eval mode never is.

    It may draw from torch's global generator, as layers and dropout do. That is seeded here and put back
    afterwards, so a run still repeats and resumes exactly.
    """

    def __init__(
        self, config: NetworkConfig, parts: dict[str, ArraySpec], generator: torch.Generator
    ) -> None:
        super().__init__()
        self._keys, named = list(parts), f"network.encoder={config.encoder}"
        self._seed = int(torch.randint(2**40, (), generator=generator))
        boxes = {key: _box_of(part) for key, part in parts.items()}
        space = boxes["obs"] if self._keys == ["obs"] else spaces.Dict(list(boxes.items()))
        kind = config.encoder_class()
        try:
            with self._seeded(torch.device("cpu")), torch.no_grad():
                self.module = kind(space, **as_argument(config.encoder_kwargs))
                if not isinstance(self.module, nn.Module):
                    raise UsageError(f"{named} must make a torch.nn.Module, and makes {self.module!r}.")
                self._trained = [each for each in self.module.modules() if each.training]
                features = self([torch.zeros(2, *part.shape) for part in parts.values()])
        except RlrunError:
            raise
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)
            line = next((each for each in where[::-1] if "torch" not in each.filename), where[-1])
            raise UsageError(
                f"{named} fails on {space}: {type(error).__name__}: {error}"
                + f"\nIn {line.filename}, line {line.lineno}." * (line.filename != __file__)
            ) from error
        if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == 2):
            found = list(features.shape) if isinstance(features, Tensor) else f"a {type(features).__name__}"
            raise UsageError(f"{named} must give a [rows, features] tensor, and for 2 rows gives {found}.")
        if features.dtype != torch.float32:
            raise UsageError(f"{named} must give float32 features, and gives {features.dtype}.")
        self.size = features.shape[1]

    def forward(self, parts: list[Tensor]) -> Tensor:
        parts = [part.permute(0, 3, 1, 2) if part.ndim > 2 else part for part in parts]
        # Copies, because the module may change its input in place.
        parts = [part.clone(memory_format=torch.contiguous_format) for part in parts]
        inputs = parts[0] if self._keys == ["obs"] else dict(zip(self._keys, parts, strict=True))
        learning = torch.is_grad_enabled() and not torch.compiler.is_compiling()
        if self.training != learning:
            self.train(learning)
        with self._seeded(parts[0].device, REDUCER.group.rank) if learning else contextlib.nullcontext():
            return self.module(inputs)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for each in set(self.module.modules()).difference(self._trained):
            each.training = False
        return self

    @contextlib.contextmanager
    def _seeded(self, device: torch.device, rank: int = 0) -> Iterator[None]:
        on_cuda = device.type == "cuda"
        generator = torch.cuda.default_generators[device.index] if on_cuda else torch.default_generator
        before = generator.get_state()
        self._seed += 1
        generator.manual_seed(self._seed + rank * 1_000_000_007)  # or all replicas would drop the same units
        try:
            yield
        finally:
            generator.set_state(before)

    def get_extra_state(self) -> int:
        return self._seed

    def set_extra_state(self, state: int) -> None:
        self._seed = state


def _box_of(part: ArraySpec) -> spaces.Box:
    """Normalised, and so without bounds. An image has its channels first."""
    return spaces.Box(-np.inf, np.inf, (part.shape[-1], *part.shape[:-1]), np.float32)
