"""Predicts a vector's next value, and a value such as the reward. R is the number of rows."""

import torch
from torch import Tensor, nn

from rlrun.core.records import ArraySpec
from rlrun.networks.distributions import ILLEGAL_LOGIT
from rlrun.networks.layers import zeroed
from rlrun.networks.normalizers import VECTOR_CLIP, RunningMoments

_MIN_STD = 1e-4
_UNSEEN_LOG_CHANCE = -20.0  # of a level that only held-out episodes need: a large loss, but a finite one
_SMALL_ERROR = 0.1  # in deviations of a step's change; beyond it the loss grows in a line


class _Range(nn.Module):
    low: Tensor
    high: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("low", torch.full(shape, torch.inf))
        self.register_buffer("high", torch.full(shape, -torch.inf))

    def update(self, samples: Tensor) -> None:
        self.low.copy_(self.low.minimum(samples.amin(0)))
        self.high.copy_(self.high.maximum(samples.amax(0)))


class VectorPredictor(nn.Module):
    """Predicts the change, in units of the usual change."""

    def __init__(self, part: ArraySpec, hidden: int) -> None:
        super().__init__()
        self._margin = 0.0 if part.binary else 0.5
        self.moments, self.changes = RunningMoments(part.shape), RunningMoments(part.shape)
        self.seen = _Range(part.shape)
        self.exit = zeroed(nn.Linear(hidden + part.size, part.size))

    def fit_scale(self, before: Tensor, after: Tensor) -> None:
        self.moments.update(before)
        self.changes.update(after - before)
        self.seen.update(torch.cat([before, after]))

    def encode(self, vectors: Tensor) -> Tensor:
        return ((vectors - self.moments.mean) / _std(self.moments)).clamp_(-VECTOR_CLIP, VECTOR_CLIP)

    def decode(self, core: Tensor, vectors: Tensor) -> Tensor:
        change = self.exit(torch.cat([core, self.encode(vectors)], 1))
        return vectors + self.changes.mean + change * _std(self.changes)

    def bounded(self, vectors: Tensor) -> Tensor:
        """Near the range of all that was seen, so that a long rollout cannot blow up."""
        margin = self._margin * (self.seen.high - self.seen.low)
        return vectors.clamp(self.seen.low - margin, self.seen.high + margin)

    def loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        """[R]"""
        errors = (predicted - real) / _std(self.changes)
        return (errors.square().mean(1) + _SMALL_ERROR**2).sqrt() - _SMALL_ERROR


class ScalarHead(nn.Module):
    """Probabilities over 0 and the powers of two, whose mean is the value.

    A rare reward is learned far sooner as a class than by a squared error, and no scale has to be known.
    """

    levels: Tensor

    def __init__(self, hidden: int) -> None:
        super().__init__()
        powers = 2.0 ** torch.arange(-10, 24)
        self.register_buffer("levels", torch.cat([-powers.flip(0), torch.zeros(1), powers]), persistent=False)
        self.seen = _Range(())
        self.linear = zeroed(nn.Linear(hidden, len(self.levels)))
        self.register_buffer("used", torch.zeros(len(self.levels), dtype=torch.bool))

    @property
    def has_seen_any(self) -> bool:
        """A value other than 0."""
        return bool(self.seen.low < 0 or self.seen.high > 0)

    def fit_scale(self, values: Tensor) -> None:
        self.seen.update(values)
        self.get_buffer("used").logical_or_(self._shares(values).any(0))

    def forward(self, core: Tensor) -> Tensor:
        """[R, levels] logits. A level that no real value has needed gets no weight."""
        return torch.where(self.get_buffer("used"), self.linear(core), ILLEGAL_LOGIT)

    def mean(self, logits: Tensor) -> Tensor:
        return (logits.softmax(1) @ self.levels).clamp(self.seen.low, self.seen.high)

    def loss(self, logits: Tensor, values: Tensor) -> Tensor:
        """[R]"""
        log_probability = logits.log_softmax(1).where(self.get_buffer("used"), _UNSEEN_LOG_CHANCE)
        return -(self._shares(values) * log_probability).sum(1)

    def _shares(self, values: Tensor) -> Tensor:
        """[R, levels]: each value, split between the two levels around it so that their mean is exact."""
        values = values.clamp(self.levels[0], self.levels[-1])
        above = torch.bucketize(values, self.levels).clamp_(min=1)
        low, high = self.levels[above - 1], self.levels[above]
        share, places = (values - low) / (high - low), torch.stack([above - 1, above], 1)
        return values.new_zeros(len(values), len(self.levels)).scatter_(
            1, places, torch.stack([1 - share, share], 1)
        )


def _std(moments: RunningMoments) -> Tensor:
    return moments.variance.sqrt().clamp_(min=_MIN_STD)
