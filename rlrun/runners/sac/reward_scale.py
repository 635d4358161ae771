import math

import numpy as np

from rlrun.core.records import Array, State
from rlrun.core.reducer import REDUCER
from rlrun.core.returns import discounted_history

LARGEST_RETURN = 3  # in units of the scale, which a rare reward would otherwise make tiny


class RewardScale:
    """The root mean square of the discounted sum of rewards, over the run. Q-values are about that size."""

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
        self._largest = REDUCER.max(
            max(self._largest, float(np.abs(returns).max()), float(np.abs(reward).max()))
        )
        return max(math.sqrt(self._squares / self._count), self._largest / LARGEST_RETURN) or 1.0

    def state_dict(self) -> State:
        return {
            "running_return": self._running_return,
            "squares": self._squares,
            "count": self._count,
            "largest": self._largest,
        }

    def load_state_dict(self, state: State) -> None:
        self._running_return = np.asarray(state["running_return"]).copy()
        self._squares, self._count, self._largest = state["squares"], state["count"], state["largest"]
