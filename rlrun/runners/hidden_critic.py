"""A second term of the critic, for what the env knows and the picture does not show, such as health.

A critic that cannot see such a cause credits it to whatever in the picture goes along with it. In
health_gathering medkits pile up as the player weakens, so medkits look like death, and turning away from
them looks like a gain. The policy never reads the hidden state. F is the number of basis functions.
"""

import numpy as np

from rlrun.core.records import Array, Rollout, State
from rlrun.core.returns import generalized_advantages

_KNOTS = np.linspace(0, 1, 6)
_RIDGE = 0.01
_SWEEPS = 3


class HiddenCritic:
    """V(s) = V_network(observation) + Σ fₖ(hiddenₖ). Each f is piecewise linear, and fitted by TD(λ).

    The sum is centred, so the network's value remains that of the picture at an average hidden state.
    """

    def __init__(self, size: int) -> None:
        self._weights = np.zeros(size * len(_KNOTS))  # [F]

    def corrected(self, advantage: Array, rollout: Rollout, discount: Array, trace: Array) -> Array:
        """From the network's [T, B, N] advantages to those of the whole critic, once it has learned."""
        hidden, endings = rollout.observation.hidden, rollout.endings
        if hidden is None:  # a world model does not imagine it
            return advantage
        following = hidden[1:].copy()
        following[endings.time, endings.env] = endings.observation.hidden
        before, after = _basis(hidden[:-1]), _basis(following)  # [T, B, N, F]
        mean = before.mean((0, 1, 2))
        # Advantages are linear in the values, so each basis function has its own.
        of_basis = generalized_advantages(
            np.zeros(()), before - mean, after - mean, discount[..., None], trace[..., None]
        )
        rows = (before - mean).reshape(-1, len(mean))
        regression = np.linalg.solve(rows.T @ rows + _RIDGE * len(rows) * np.eye(len(mean)), rows.T)
        for _ in range(_SWEEPS):
            self._weights += regression @ (advantage + of_basis @ self._weights).ravel()
        return advantage + of_basis @ self._weights

    def state_dict(self) -> State:
        return {"weights": self._weights.copy()}

    def load_state_dict(self, state: State) -> None:
        self._weights = np.asarray(state["weights"]).copy()


def _basis(hidden: Array) -> Array:
    """[..., K] numbers from 0 to 1, as [..., F] shares of their two nearest knots."""
    shares = 1 - np.abs(hidden[..., None].clip(0, 1) - _KNOTS) / _KNOTS[1]
    return shares.clip(0).reshape(*hidden.shape[:-1], -1)
