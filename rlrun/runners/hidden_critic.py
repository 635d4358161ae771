"""A second term of the critic, for what the env knows and the picture does not show, such as health.

A critic that cannot see such a cause credits it to whatever in the picture goes along with it. In
health_gathering medkits pile up as the player weakens, so medkits look like death, and turning away from
them looks like a gain. The policy never reads the hidden state. F is the number of basis functions.
"""

import torch
from torch import Tensor

from rlrun.core.masked import masked_moments
from rlrun.core.reducer import REDUCER
from rlrun.core.returns import generalized_advantages
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved

HIDDEN_STATE = "hidden_state"  # a privileged part of the observation
_KNOTS = torch.linspace(0, 1, 6, dtype=torch.float64)
_RIDGE = 0.01
_SWEEPS = 3


class HiddenCritic(Saved):
    """V(s) = V_network(observation) + Σ fₖ(hiddenₖ). Each f is piecewise linear, and fitted by TD(λ).

    The sum is centred, so the network's value remains that of the picture at an average hidden state.
    """

    SAVED = ("_weights",)

    def __init__(self, size: int) -> None:
        self._weights = _KNOTS.new_zeros(size * len(_KNOTS))  # [F]

    def corrected(self, advantage: Tensor, rollout: Rollout, discount: Tensor, trace: Tensor) -> Tensor:
        """From the network's [T, B, N] advantages to those of the whole critic, once it has learned."""
        if HIDDEN_STATE not in rollout.observation.privileged:  # a world model does not imagine it
            return advantage
        sides = rollout.observation, rollout.next_observation
        before, after = (_basis(each.privileged[HIDDEN_STATE]) for each in sides)  # [T, B, N, F]
        count, mean, _ = masked_moments(before, rollout.valid)
        # Advantages are linear in the values, so each basis function has its own.
        of_basis = generalized_advantages(
            mean.new_zeros(()), before - mean, after - mean, discount[..., None], trace[..., None]
        )
        rows = ((before - mean) * rollout.valid[..., None]).flatten(0, 2)
        gram = REDUCER.sum(rows.T @ rows) + _RIDGE * count.clamp(min=1) * torch.eye(len(mean))
        for _ in range(_SWEEPS):
            errors = (advantage + of_basis @ self._weights).flatten()
            self._weights += torch.linalg.solve(gram, REDUCER.sum(errors @ rows))
        return (advantage + of_basis @ self._weights).float()


def _basis(hidden: Tensor) -> Tensor:
    """[..., K] numbers from 0 to 1, as [..., F] shares of their two nearest knots."""
    shares = 1 - (hidden[..., None].clamp(0, 1) - _KNOTS).abs() / _KNOTS[1]
    return shares.clamp_(min=0).flatten(-2)
