"""Keeps one absurd reward from setting the scale of all that is learned after it."""

import logging
from dataclasses import replace

import numpy as np

from rlrun.core.arrays import on_host
from rlrun.core.masked import largest_size
from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved

logger = logging.getLogger(__name__)

_GAP = 1e5  # times the next smaller reward
_CAP = 10.0  # times the largest ordinary reward


class RewardOutliers(Saved):
    """Caps each env's first such reward, for learning. One that comes again is part of the task."""

    SAVED = "_largest", "_has_had_one"

    def __init__(self, num_envs: int) -> None:
        self._largest = 0.0  # of the rewards that were believed
        self._has_had_one = np.zeros(num_envs, bool)

    def capped(self, rollout: Rollout) -> Rollout:
        if largest_size(rollout.reward) <= self._largest:
            return rollout
        sizes = np.abs(on_host(rollout.reward)).astype(np.float64)
        ladder = np.unique(np.append(REDUCER.concatenate(sizes[sizes > self._largest]), self._largest))
        gaps = np.flatnonzero((ladder[1:] > _GAP * ladder[:-1]) & (ladder[:-1] > 0))
        ordinary = float(ladder[gaps[-1] if len(gaps) else -1])
        counts = (sizes > ordinary).any(2).sum(0)  # [B]
        if not len(gaps) or REDUCER.max((counts + self._has_had_one).max()) > 1:
            self._largest = float(ladder[-1])
            return rollout
        self._largest, self._has_had_one = ordinary, self._has_had_one | (counts > 0)
        logger.info(
            f"A lone reward of size {ladder[-1]:.3g} is learned from as one of {_CAP * ordinary:.3g}."
        )
        return replace(rollout, reward=rollout.reward.clip(-_CAP * ordinary, _CAP * ordinary))
