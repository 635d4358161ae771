"""Distributions over R rows of actions. A row holds an action's G choices, then its continuous values."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor

from rlrun.core.records import ActionSpec

# Finite, so that an illegal action's 0 × log 0 is 0 and not NaN.
ILLEGAL_LOGIT = -1e30
_ILLEGAL = torch.tensor(ILLEGAL_LOGIT)
# Within these, dividing by a temperature neither gives NaN nor brings an illegal action back.
_COLDEST, _HOTTEST = 1e-30, 1e20
_LOG_SQRT_TAU = math.log(math.tau) / 2


class Distribution(ABC):
    """An action's parts are independent. What the mask rules out has no weight and gets no gradient."""

    @abstractmethod
    def tempered(self, temp: float) -> Tensor:
        """As `ActionSpec` lays a distribution out, for the sampler. At 0 all its weight is on the mode."""

    @abstractmethod
    def log_prob(self, action: Tensor) -> Tensor:
        """[R]"""

    @abstractmethod
    def entropy(self) -> Tensor:
        """[R]"""

    @abstractmethod
    def mode(self) -> Tensor: ...


class Categorical(Distribution):
    """One choice among [R, A] options."""

    def __init__(self, logits: Tensor, action_mask: Tensor) -> None:
        self._logits = torch.where(action_mask, logits, _ILLEGAL)

    @cached_property
    def log_probs(self) -> Tensor:
        """[R, A]"""
        return self._logits.log_softmax(1)

    def tempered(self, temp: float) -> Tensor:
        logits = self._logits
        if not temp:
            return torch.zeros_like(logits).scatter_(1, self.mode(), 1)
        if temp != 1:
            logits = (logits - logits.amax(1, keepdim=True)) / min(max(temp, _COLDEST), _HOTTEST)
        return logits.softmax(1)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(1, action.long()).squeeze(1)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(1)

    def mode(self) -> Tensor:
        return self._logits.argmax(1, keepdim=True)


class Gaussian(Distribution):
    """All three arguments are [R, A]. The mask is false for dimensions that an agent does not have."""

    def __init__(self, mean: Tensor, log_std: Tensor, action_mask: Tensor) -> None:
        self.mean, self.log_std, self._mask = mean, log_std, action_mask

    def tempered(self, temp: float) -> Tensor:
        return torch.cat([self.mean, temp * self.log_std.exp()], 1)

    def log_prob(self, action: Tensor) -> Tensor:
        standardized = (action - self.mean) / self.log_std.exp()
        return -((standardized.square() / 2 + self.log_std + _LOG_SQRT_TAU) * self._mask).sum(1)

    def entropy(self) -> Tensor:
        return ((self.log_std + _LOG_SQRT_TAU + 0.5) * self._mask).sum(1)

    def mode(self) -> Tensor:
        return self.mean


class Joint(Distribution):
    """Several choices at once, or choices and then continuous dimensions."""

    def __init__(self, parts: list[Distribution]) -> None:
        self._parts = parts

    def tempered(self, temp: float) -> Tensor:
        return torch.cat([part.tempered(temp) for part in self._parts], 1)

    def log_prob(self, action: Tensor) -> Tensor:
        own = action.tensor_split(list(range(1, len(self._parts))), 1)  # the last part takes what is left
        return torch.stack([part.log_prob(each) for part, each in zip(self._parts, own, strict=True)]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([part.entropy() for part in self._parts]).sum(0)

    def mode(self) -> Tensor:
        modes = [part.mode() for part in self._parts]
        return torch.cat([each.to(modes[-1].dtype) for each in modes], 1)


def distribution_of(actions: ActionSpec, scores: Tensor, action_mask: Tensor) -> Distribution:
    """`scores` are the options' logits, then the continuous dimensions' means, then their log stds."""
    if not actions.shape:
        return Categorical(scores, action_mask)
    parts: list[Distribution] = []
    if edge := actions.num_options:
        parts += [Categorical(scores[:, group], action_mask[:, group]) for group in actions.groups]
    if actions.continuous:
        mean, log_std = scores[:, edge:].split(actions.num_continuous, 1)
        parts.append(Gaussian(mean, log_std, action_mask[:, edge:]))
    return Joint(parts) if len(parts) > 1 else parts[0]


def log_softmax_by_choice(logits: Tensor, groups: list[slice]) -> Tensor:
    """[R, A] log-probabilities, each among the options of its own choice."""
    return torch.cat([logits[:, group].log_softmax(1) for group in groups], 1)


def recorded_distribution(actions: ActionSpec, recorded: Tensor, action_mask: Tensor) -> Distribution:
    """From rows of `Rollout.distribution`, which has probabilities and stds in place of their logs."""
    scores, means = recorded.clamp(min=1e-37).log(), slice(actions.num_options, len(actions.names))
    scores[:, means] = recorded[:, means]
    return distribution_of(actions, scores, action_mask)
