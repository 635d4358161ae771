"""The K actions among which a planner chooses."""

import itertools
import math

import numpy as np

from rlrun.core.records import ActionSpec, Array
from rlrun.core.sampling import sample_actions


def candidate_actions(
    actions: ActionSpec, distribution: Array, action_mask: Array, limit: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """[K, ...] legal actions and their [K] priors, from one agent's distribution and [A] mask.

    Discrete actions are all listed. Of any others there are at most `limit`, drawn if there are more.
    """
    if actions.continuous:
        options = _drawn(actions, distribution, limit, rng)
        return options, np.full(len(options), 1 / len(options))
    allowed = [action_mask[group].nonzero()[0] for group in actions.groups]
    if not actions.choices:
        options = allowed[0]
    elif math.prod(map(len, allowed)) <= limit:
        options = np.array(list(itertools.product(*allowed)))
    else:
        options = _drawn(actions, distribution, limit, rng)
    prior = distribution[actions.chosen_options(options)].prod(1)
    return options, prior / prior.sum()


def _drawn(actions: ActionSpec, distribution: Array, count: int, rng: np.random.Generator) -> Array:
    drawn = sample_actions(actions, np.tile(distribution, (count, 1, 1)), [rng] * count)[:, 0]
    return np.unique(actions.clipped(drawn), axis=0)


def best_of(scores: Array, prior: Array, rng: np.random.Generator) -> int:
    """The place of the highest of [K] scores, never a NaN. Ties go to the prior, then to chance."""
    # Means of equal numbers can differ by rounding.
    tied = np.isclose(scores, np.nanmax(scores), rtol=1e-12, atol=1e-12)
    tied &= prior == prior[tied].max()
    return int(rng.choice(tied.nonzero()[0]))
