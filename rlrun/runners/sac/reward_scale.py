import math

import numpy as np

from rlrun.core.records import Array
from rlrun.core.reducer import REDUCER
from rlrun.core.returns import discounted_history
from rlrun.core.saved import Saved

LARGEST_RETURN = 3  # in units of the scale, which a rare reward would otherwise make tiny


class RewardScale(Saved):
    """The root mean square of the discounted sum of rewards, over the run. Q-values are about that size."""

    SAVED = "_running_return", "_squares", "_count", "_largest"

    def __init__(self, gamma: float, agents: int) -> None:
        self._gamma, self._running_return = min(gamma, 0.999), np.zeros(agents)
        self._squares, self._count = 0.0, 0
        self._largest = 0.0

    def after(self, reward: Array) -> float:
        """The scale, with a rollout's [T, B, N] rewards counted in. It is 1 until there has been one."""
        returns = discounted_history(reward.reshape(len(reward), -1), self._gamma, self._running_return)
        self._running_return = returns[-1].copy()
        self._squares += REDUCER.sum(float(np.square(returns).sum()))
        self._count += REDUCER.sum(returns.size)
        # An episode's last reward is a return too, which earlier ones of the other sign would hide.
        largest = float(max(np.abs(returns).max(), np.abs(reward).max()))
        self._largest = max(self._largest, REDUCER.max(largest))
        return max(math.sqrt(self._squares / self._count), self._largest / LARGEST_RETURN) or 1.0
