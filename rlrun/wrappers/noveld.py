"""NovelD (Zhang et al., 2021): max(n(s') − α n(s), 0), where n is RND's error as a distance.

It pays for crossing from the known into the unknown, and less for staying there. R is the number of rows.
"""

import numpy as np

from rlrun.core.records import Array
from rlrun.core.transitions import Transitions
from rlrun.wrappers.config import NovelDConfig
from rlrun.wrappers.learned import LearnedBonus


class NovelD(LearnedBonus):
    _config: NovelDConfig

    def lifelong(self, transitions: Transitions, inputs: list[Array], rows: Array | slice) -> Array:
        before, after = (
            np.sqrt(self._training.evaluated(self.model, [seen[rows]]))
            for seen in (self.model.view.of(transitions.before), *inputs)
        )
        return np.maximum(after - self._config.alpha * before, 0)
