"""From a network's scores to a distribution, and from that to actions."""

from collections.abc import Sequence

import numpy as np

from rlrun.core.records import ActionSpec, Array


def tempered_distribution(actions: ActionSpec, scores: Array, action_mask: Array, temp: float) -> Array:
    """`scores` are logits, which the temperature divides, or means and log stds, which it scales."""
    if actions.mixed:
        (choices, continuous), edge = actions.halves, actions.num_options
        first = tempered_distribution(choices, scores[..., :edge], action_mask[..., :edge], temp)
        second = tempered_distribution(continuous, scores[..., edge:], action_mask[..., edge:], temp)
        return np.concatenate([first, second], -1)
    if actions.continuous:
        mean, log_std = np.split(scores.astype(np.float64), 2, -1)
        return np.concatenate([mean, temp * np.exp(log_std)], -1)
    if not actions.choices:
        return tempered_probabilities(scores, action_mask, temp)
    parts = [
        tempered_probabilities(scores[..., group], action_mask[..., group], temp) for group in actions.groups
    ]
    return np.concatenate(parts, -1)


def squashed_approximately(distribution: Array) -> Array:
    """The means and stds of a Gaussian near the tanh of this one, for videos and for planners' candidates."""
    mean, std = np.split(distribution, 2, -1)
    return np.concatenate([np.tanh(mean), (np.tanh(mean + std) - np.tanh(mean - std)) / 2], -1)


def even_probabilities(actions: ActionSpec, action_mask: Array) -> Array:
    parts = [
        action_mask[..., group] / action_mask[..., group].sum(-1, keepdims=True) for group in actions.groups
    ]
    return np.concatenate(parts, -1)


def draw_actions(actions: ActionSpec, distribution: Array, rngs: Sequence[np.random.Generator]) -> Array:
    """[B, N, ...]. Row b draws from `rngs[b]` alone."""
    if actions.mixed:
        pairs = zip(actions.halves, np.split(distribution, [actions.num_options], -1), strict=True)
        return np.concatenate([draw_actions(half, part, rngs) for half, part in pairs], -1, dtype=np.float32)
    if actions.continuous:
        mean, std = np.split(distribution, 2, -1)
        noise = np.array([rng.standard_normal(mean.shape[1:]) for rng in rngs])
        return (mean + std * noise).astype(np.float32)
    if not actions.choices:
        return sample_actions(distribution, rngs)
    return np.stack([sample_actions(distribution[..., group], rngs) for group in actions.groups], -1)


def tempered_probabilities(logits: Array, action_mask: Array, temp: float) -> Array:
    """softmax(logits / temp) over the legal actions of [..., A]. At temperature 0, the first argmax."""
    logits = np.where(action_mask, logits.astype(np.float64), -np.inf)
    if temp == 0:
        return (np.arange(logits.shape[-1]) == logits.argmax(-1)[..., None]).astype(np.float64)
    logits -= logits.max(-1, keepdims=True)
    if temp != 1:
        with np.errstate(over="ignore"):
            logits /= temp
    weights = np.exp(logits)
    return weights / weights.sum(-1, keepdims=True)


def sample_actions(probabilities: Array, rngs: Sequence[np.random.Generator]) -> Array:
    """[B, N] draws from [B, N, A]. Row b takes N numbers from `rngs[b]`, whatever the other rows are."""
    num_envs, num_agents, _ = probabilities.shape
    uniform = np.array([rng.random() for rng in rngs for _ in range(num_agents)])
    cumulative = probabilities.cumsum(-1)
    # Scaling by the total keeps rounding from ever reaching an action of probability 0.
    return (cumulative > uniform.reshape(num_envs, num_agents, 1) * cumulative[..., -1:]).argmax(-1)
