"""A bonus that is a model's error, and that model's training. R is the number of rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.core.records import Array, ArraySpec, EnvSpec, Metrics, State
from rlrun.core.ring_buffers import RingBuffer
from rlrun.core.seeding import derive_rng, derive_seed
from rlrun.core.statistics import column_means
from rlrun.core.transitions import Transitions
from rlrun.networks.optimizer import MuonAdam, gradient_step, mean_figures
from rlrun.wrappers.bonus import Bonus
from rlrun.wrappers.config import LearnedBonusConfig

_SCORING_ROWS = 256


class BonusModel(nn.Module, ABC):
    """`forward` takes the inputs, and gives the [R] errors that are the bonus."""

    NAME: ClassVar[str]
    input_specs: list[ArraySpec]

    def __init__(self, config: LearnedBonusConfig, spec: EnvSpec, generator: torch.Generator) -> None:
        super().__init__()

    @abstractmethod
    def inputs(self, transitions: Transitions) -> list[Array]:
        """Each [R, ...], as in `input_specs`."""

    @abstractmethod
    def update_normalizer(self, *inputs: Tensor) -> None: ...

    @abstractmethod
    def losses(self, *inputs: Tensor) -> dict[str, Tensor]:
        """By the names they are logged under. Their sum is minimised."""


class LearnedBonus(Bonus):
    def __init__(
        self,
        config: LearnedBonusConfig,
        kind: type[BonusModel],
        spec: EnvSpec,
        num_envs: int,
        seed: int,
        device: torch.device,
    ) -> None:
        super().__init__(config, spec, num_envs)
        self.name = kind.NAME
        self._config = config
        self._device = device
        generator = torch.Generator().manual_seed(derive_seed(seed, self.name.lower(), "weights"))
        self.model = kind(config, spec, generator).to(device)
        self._optimizer = MuonAdam(
            (each for each in self.model.parameters() if each.requires_grad), config.lr
        )
        self._rng = derive_rng(seed, self.name.lower(), "minibatches")
        self.rings = {
            f"history/{place}": RingBuffer(config.history, part.shape, part.dtype)
            for place, part in enumerate(self.model.input_specs)
            if config.history
        }

    def raw_bonus(self, transitions: Transitions) -> Array:
        return self._errors(self._tensors(self.model.inputs(transitions)))

    def raw_bonus_then_learn(self, transitions: Transitions) -> tuple[Array, Metrics]:
        config, arrays = self._config, self.model.inputs(transitions)
        inputs = self._tensors(arrays)
        if config.normalize_obs:
            self.model.update_normalizer(*inputs)
        errors = self._checked(self._errors(inputs))
        lr = config.lr
        if config.history:
            batches = self._from_history(arrays)
        else:
            count = math.ceil(len(errors) * config.train_fraction)
            batches = self._from_rollout(inputs, count)
            # A short rollout fills only part of a batch, and its noisier steps must be smaller.
            lr *= math.sqrt(min(count / config.batch_size, 1))
        steps = []
        for batch in batches:
            steps.append(losses := self.model.losses(*batch))
            gradient_step(self._optimizer, torch.stack(list(losses.values())).sum(), lr)
        return errors, column_means([mean_figures("wrapper/", steps)])

    def _from_rollout(self, inputs: list[Tensor], count: int) -> Iterator[list[Tensor]]:
        if count:
            chosen = torch.from_numpy(self._rng.permutation(len(inputs[0]))[:count]).to(self._device)
            for rows in chosen.tensor_split(math.ceil(count / self._config.batch_size)):
                yield [each.index_select(0, rows) for each in inputs]

    def _from_history(self, arrays: list[Array]) -> Iterator[list[Tensor]]:
        rings, every = list(self.rings.values()), self._config.update_every
        done = rings[0].count // every
        for ring, array in zip(rings, arrays, strict=True):
            ring.append(array)
        for _ in range(done, rings[0].count // every):
            numbers = self._rng.integers(rings[0].first, rings[0].count, self._config.batch_size)
            yield self._tensors([ring.at(numbers) for ring in rings])

    @torch.no_grad()
    def _errors(self, inputs: list[Tensor]) -> Array:
        chunks = zip(*(each.split(_SCORING_ROWS) for each in inputs), strict=True)
        return torch.cat([self.model(*chunk) for chunk in chunks]).cpu().numpy()

    def _tensors(self, arrays: list[Array]) -> list[Tensor]:
        return [torch.from_numpy(np.ascontiguousarray(array)).to(self._device) for array in arrays]

    def state_dict(self) -> State:
        return super().state_dict() | {
            "model": self.model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
