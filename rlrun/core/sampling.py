"""The one sampler: from distributions, as `ActionSpec` lays them out, to actions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from rlrun.core.arrays import library_of, placed_like
from rlrun.core.records import ActionSpec, Array

Draw = Callable[[Generator, Any], Array]  # a generator's method, which takes a shape
_AN_ARRAY = np.empty(0)


class DrawnAhead(list[Generator]):
    """A generator for each env, whose noise for a whole rollout is drawn at once."""

    def __init__(self, rngs: Sequence[Generator], steps: int) -> None:
        super().__init__(rngs)
        self._steps = steps
        self._blocks: dict[tuple[Draw, tuple[int, ...]], Iterator[Array]] = {}

    def take(self, draw: Draw, shape: tuple[int, ...], like: Any) -> Array:
        if (noise := next(self._blocks.get((draw, shape), iter(())), None)) is None:
            block = placed_like(np.stack([draw(rng, (self._steps, *shape)) for rng in self], 1), like)
            self._blocks[draw, shape], noise = iter(block[1:]), block[0]
        return noise


def noise_from(rngs: Sequence[Generator], draw: Draw, *shape: int, like: Any = _AN_ARRAY) -> Array:
    """[B, *shape]. Row b comes from `rngs[b]` alone, so no env's play depends on the others."""
    if isinstance(rngs, DrawnAhead):
        return rngs.take(draw, shape, like)
    return placed_like(np.array([draw(rng, shape) for rng in rngs]), like)


def sample_actions(actions: ActionSpec, distribution: Array, rngs: Sequence[Generator]) -> Array:
    """From a [B, N, ·] distribution to [B, N, ...] actions. Tensors stay on their device."""
    agents, parts = distribution.shape[1], []
    if actions.num_options:
        uniform = noise_from(rngs, Generator.random, len(actions.groups), agents, 1, like=distribution)
        for choice, group in enumerate(actions.groups):
            cumulative = distribution[..., group].cumsum(-1)
            # Scaling by the total keeps rounding from ever reaching an option of probability 0.
            passed = cumulative > uniform[:, choice] * cumulative[..., -1:]
            parts.append((passed * 1).argmax(-1)[..., None])
    if count := actions.num_continuous:
        mean, std = distribution[..., -2 * count : -count], distribution[..., -count:]
        parts.append(mean + std * noise_from(rngs, Generator.standard_normal, agents, count, like=mean))
    if not actions.shape:
        return parts[0][..., 0]
    xp = library_of(distribution)
    return xp.asarray(xp.concatenate(parts, -1), dtype=getattr(xp, actions.dtype.name))


def even_probabilities(actions: ActionSpec, action_mask: Array) -> Array:
    """[..., options]: each choice's legal options are equally likely."""
    parts = [action_mask[..., group] for group in actions.groups]
    return np.concatenate([legal / legal.sum(-1, keepdims=True) for legal in parts], -1)


def squashed_approximately(distribution: Array) -> Array:
    """The means and stds of a Gaussian near the tanh of this one, for videos and for planners' candidates."""
    mean, std = np.split(distribution, 2, -1)
    return np.concatenate([np.tanh(mean), (np.tanh(mean + std) - np.tanh(mean - std)) / 2], -1)
