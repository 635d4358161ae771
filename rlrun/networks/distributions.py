"""Distributions over R rows of actions. An action is a row as `ActionSpec.columns` gives it."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from rlrun.core.records import ActionSpec

# Finite, so that an illegal action's 0 × log 0 is 0 and not NaN.
ILLEGAL_LOGIT = -1e9
_LOG_SQRT_TAU = math.log(math.tau) / 2


class Distribution(ABC):
    """An action's parts are independent. What the mask rules out has no weight and gets no gradient."""

    @abstractmethod
    def sample(self, generator: torch.Generator) -> Tensor: ...

    @abstractmethod
    def log_prob(self, action: Tensor) -> Tensor:
        """[R]"""

    @abstractmethod
    def entropy(self) -> Tensor:
        """[R]"""

    @abstractmethod
    def mode(self) -> Tensor: ...


class Categorical(Distribution):
    """G choices, whose options stand side by side in [R, A] logits. `groups` says where."""

    def __init__(self, logits: Tensor, action_mask: Tensor, groups: list[slice]) -> None:
        self._groups = groups
        self._logits = torch.where(action_mask, logits, ILLEGAL_LOGIT)
        self.log_probs = log_softmax_by_choice(self._logits, groups)

    def sample(self, generator: torch.Generator) -> Tensor:
        noise = torch.empty_like(self._logits).exponential_(generator=generator)
        return argmax_by_choice(self._logits - noise.log(), self._groups)  # the Gumbel-max trick

    def log_prob(self, action: Tensor) -> Tensor:
        by_choice = self.log_probs.gather(1, action)
        return by_choice.sum(1) if len(self._groups) > 1 else by_choice.squeeze(1)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(1)

    def mode(self) -> Tensor:
        return argmax_by_choice(self._logits, self._groups)


class Gaussian(Distribution):
    """All three arguments are [R, A]. The mask is false for dimensions that an agent does not have."""

    def __init__(self, mean: Tensor, log_std: Tensor, action_mask: Tensor) -> None:
        self.mean, self.log_std, self._mask = mean, log_std, action_mask

    def sample(self, generator: torch.Generator) -> Tensor:
        """Gradients flow through it."""
        return self.mean + self.log_std.exp() * torch.empty_like(self.mean).normal_(generator=generator)

    def log_prob(self, action: Tensor) -> Tensor:
        standardized = (action - self.mean) / self.log_std.exp()
        return -((standardized.square() / 2 + self.log_std + _LOG_SQRT_TAU) * self._mask).sum(1)

    def entropy(self) -> Tensor:
        return ((self.log_std + _LOG_SQRT_TAU + 0.5) * self._mask).sum(1)

    def mode(self) -> Tensor:
        return self.mean


class Mixed(Distribution):
    """G choices, then continuous dimensions."""

    def __init__(self, discrete: Distribution, continuous: Distribution, num_choices: int) -> None:
        self._discrete, self._continuous, self._edge = discrete, continuous, num_choices

    def sample(self, generator: torch.Generator) -> Tensor:
        return torch.cat([self._discrete.sample(generator).float(), self._continuous.sample(generator)], 1)

    def log_prob(self, action: Tensor) -> Tensor:
        choices, values = action[:, : self._edge].long(), action[:, self._edge :]
        return self._discrete.log_prob(choices) + self._continuous.log_prob(values)

    def entropy(self) -> Tensor:
        return self._discrete.entropy() + self._continuous.entropy()

    def mode(self) -> Tensor:
        return torch.cat([self._discrete.mode().float(), self._continuous.mode()], 1)


def distribution_of(actions: ActionSpec, scores: Tensor, action_mask: Tensor) -> Distribution:
    """`scores` are the options' logits, then the continuous dimensions' means, then their log stds."""
    if not actions.continuous:
        return Categorical(scores, action_mask, actions.groups)
    edge = actions.num_options
    mean, log_std = scores[:, edge:].split(actions.num_continuous, 1)
    gaussian = Gaussian(mean, log_std, action_mask[:, edge:])
    if not actions.mixed:
        return gaussian
    discrete = Categorical(scores[:, :edge], action_mask[:, :edge], actions.groups)
    return Mixed(discrete, gaussian, len(actions.choices))


def recorded_distribution(actions: ActionSpec, recorded: Tensor, action_mask: Tensor) -> Distribution:
    """From rows of `Rollout.distribution`, which has probabilities and stds in place of their logs."""
    scores, means = recorded.log(), slice(actions.num_options, len(actions.names))
    scores[:, means] = recorded[:, means]
    return distribution_of(actions, scores, action_mask)


def log_softmax_by_choice(logits: Tensor, groups: list[slice]) -> Tensor:
    """[R, A] log-probabilities, each among the options of its own choice."""
    if len(groups) == 1:
        return logits.log_softmax(1)
    return torch.cat([logits[:, group].log_softmax(1) for group in groups], 1)


def argmax_by_choice(scores: Tensor, groups: list[slice]) -> Tensor:
    """[R, G] places among the A."""
    return torch.stack([scores[:, group].argmax(1) + group.start for group in groups], 1)
