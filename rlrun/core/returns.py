"""Return estimators, as pure functions over a leading time axis."""

import numpy as np
from torch import Tensor

from rlrun.core.records import Array


def discounted_sums(terms: Tensor, discount: Tensor) -> Tensor:
    """G[t] = terms[t] + discount[t] G[t + 1], with nothing after the last step. Both are [T, ...]."""
    sums = terms.clone()
    steps, discounts = sums.unbind(), discount.unbind()
    for time in range(len(steps) - 2, -1, -1):
        steps[time].addcmul_(discounts[time], steps[time + 1])
    return sums


def generalized_advantages(
    reward: Tensor, value: Tensor, next_value: Tensor, discount: Tensor, trace: Tensor
) -> Tensor:
    """Generalised advantage estimation (Schulman et al., 2016). All arguments are [T, ...].

        δ[t] = reward[t] + discount[t] next_value[t] − value[t]
        A[t] = δ[t] + discount[t] trace[t] A[t + 1]

    `next_value[t]` belongs to where step t led, so at a time-out it is not `value[t + 1]`.
    `discount` is γ, or 0 at a termination. `trace` is λ, or 0 at any kind of ending.
    """
    return discounted_sums(reward + discount * next_value - value, discount * trace)


def discounted_history(reward: Array, gamma: float, carried: Array) -> Array:
    """G[t] = γ G[t − 1] + reward[t], from G[−1] = `carried`. Its spread estimates that of the return."""
    history = np.empty(reward.shape)
    for time, step_reward in enumerate(reward):
        carried = history[time] = gamma * carried + step_reward
    return history
