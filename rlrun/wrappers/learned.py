"""A bonus that is a model's error, and that model's training. R is the number of rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.core.metrics import mean_of_each
from rlrun.core.records import Array, ArraySpec, EnvSpec, Metrics
from rlrun.core.reducer import REDUCER
from rlrun.core.ring_buffers import RingBuffer
from rlrun.core.saved import Saved
from rlrun.core.seeding import derive_seed
from rlrun.core.transitions import Transitions
from rlrun.networks.optimizer import MuonAdam, gradient_step, mean_metrics
from rlrun.networks.transfer import to_device
from rlrun.wrappers.bonus import Bonus
from rlrun.wrappers.config import LearnedBonusConfig, LifelongConfig
from rlrun.wrappers.view import View

_SCORING_ROWS = 256


class BonusModel(nn.Module, ABC):
    """Where its errors are a bonus, `forward` takes the inputs and gives those [R] errors."""

    NAME: ClassVar[str]
    LOSS_WEIGHTS: ClassVar[dict[str, float]] = {}  # of those that do not weigh 1
    input_specs: list[ArraySpec]
    view: View

    def __init__(self, config: LearnedBonusConfig, spec: EnvSpec, generator: torch.Generator) -> None:
        super().__init__()

    @abstractmethod
    def inputs(self, transitions: Transitions) -> list[Array]:
        """Each [R, ...], as in `input_specs`."""

    @abstractmethod
    def update_normalizer(self, *inputs: Tensor) -> None: ...

    @abstractmethod
    def losses(self, *inputs: Tensor) -> dict[str, Tensor]:
        """By the names they are logged under. Their weighted sum is minimised."""


Model = TypeVar("Model", bound=BonusModel)


class ModelTraining(Saved, Generic[Model]):
    """Trains a model on a share of each rollout, or on a history. `inputs` are as the model gives them."""

    SAVED = "model", "_optimizer", "_rng"

    def __init__(
        self, config: LearnedBonusConfig, kind: type[Model], spec: EnvSpec, seed: int, device: torch.device
    ) -> None:
        self._config, self._device = config, device
        generator = torch.Generator().manual_seed(derive_seed(seed, kind.NAME.lower(), "weights"))
        self.model = kind(config, spec, generator).to(device)
        self._optimizer = MuonAdam(
            (each for each in self.model.parameters() if each.requires_grad), config.lr
        )
        self._rng = REDUCER.own_rng(seed, kind.NAME.lower(), "minibatches")
        self.rings = {
            f"history/{place}": RingBuffer(REDUCER.share(config.history), part.shape, part.dtype)
            for place, part in enumerate(self.model.input_specs)
            if config.history
        }

    def update_normalizer(self, inputs: list[Array]) -> None:
        if self._config.normalize_obs:
            self.model.update_normalizer(*self._tensors(inputs))

    @torch.no_grad()
    def evaluated(self, function: Callable[..., Tensor], inputs: list[Array]) -> Array:
        chunks = zip(*(each.split(_SCORING_ROWS) for each in self._tensors(inputs)), strict=True)
        return torch.cat([function(*chunk) for chunk in chunks]).cpu().numpy()

    def learn(self, inputs: list[Array]) -> Metrics:
        config, lr = self._config, self._config.lr
        if config.history:
            batches = self._from_history(inputs)
        else:
            count = math.ceil(REDUCER.sum(len(inputs[0])) * config.train_fraction)
            batches = self._from_rollout(inputs, count)
            # A short rollout fills only part of a batch, and its noisier steps must be smaller.
            lr *= math.sqrt(min(count / config.batch_size, 1))
        steps = []
        for batch in batches:
            steps.append(losses := self.model.losses(*self._tensors(batch)))
            weighted = [self.model.LOSS_WEIGHTS.get(name, 1.0) * loss for name, loss in losses.items()]
            gradient_step(self._optimizer, torch.stack(weighted).sum(), lr)
        return mean_of_each([mean_metrics("wrapper/", steps)])

    def _from_rollout(self, inputs: list[Array], count: int) -> Iterator[list[Array]]:
        """`count` is over all replicas. One that has played fewer rows than its share repeats some."""
        if count:
            chosen = np.resize(self._rng.permutation(len(inputs[0])), share := REDUCER.share(count))
            for rows in np.array_split(chosen, min(math.ceil(count / self._config.batch_size), share)):
                yield [each[rows] for each in inputs]

    def _from_history(self, inputs: list[Array]) -> Iterator[list[Array]]:
        rings, every = list(self.rings.values()), self._config.update_every
        done = REDUCER.sum(rings[0].count) // every
        for ring, array in zip(rings, inputs, strict=True):
            ring.append(array)
        for _ in range(done, REDUCER.sum(rings[0].count) // every):
            numbers = self._rng.integers(
                rings[0].first, rings[0].count, REDUCER.share(self._config.batch_size)
            )
            yield [ring.at(numbers) for ring in rings]

    def _tensors(self, arrays: list[Array]) -> list[Tensor]:
        return to_device(arrays, self._device)


class LearnedBonus(Bonus):
    """Novelty over the whole run, times that within the episode if there is an episodic part."""

    SAVED = ("*_training",)

    def __init__(
        self,
        config: LifelongConfig,
        kind: type[BonusModel],
        spec: EnvSpec,
        num_envs: int,
        seed: int,
        device: torch.device,
    ) -> None:
        super().__init__(config, spec, num_envs, config.build_episodic(spec, seed, device))
        self.name, self._config = kind.NAME, config
        self._training = ModelTraining(config, kind, spec, seed, device)
        self.model = self._training.model
        self.rings |= self._training.rings

    def lifelong(self, transitions: Transitions, inputs: list[Array], rows: Array | slice) -> Array:
        """Of the chosen rows."""
        return self._training.evaluated(self.model, [each[rows] for each in inputs])

    def raw_bonus(self, transitions: Transitions) -> Array:
        return self._product(transitions, self.model.inputs(transitions))

    def raw_bonus_then_learn(self, transitions: Transitions) -> tuple[Array, Metrics]:
        self._training.update_normalizer(inputs := self.model.inputs(transitions))
        bonus = self._checked(self._product(transitions, inputs))
        return bonus, self._training.learn(inputs)

    def _product(self, transitions: Transitions, inputs: list[Array]) -> Array:
        if not self.episodic:
            return self.lifelong(transitions, inputs, slice(None))
        # Most visits are not the first, and need no network.
        bonus, (rows,) = transitions.env_bonus.copy(), transitions.env_bonus.nonzero()
        if len(rows):
            bonus[rows] *= self.lifelong(transitions, inputs, rows)
        return bonus
