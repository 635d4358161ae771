"""From logits to actions."""

from collections.abc import Sequence

import numpy as np

from rlrun.core.records import Array


def tempered_probabilities(logits: Array, legal: Array, temp: float) -> Array:
    """softmax(logits / temp) over the legal actions of [..., A]. At temperature 0, the first argmax."""
    logits = np.where(legal, logits.astype(np.float64), -np.inf)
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
