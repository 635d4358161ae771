"""The score of the latest training episodes, which the display shows and `score.target` waits for."""

import logging
from collections import deque
from statistics import fmean

from rlrun.config.schema import ScoreConfig
from rlrun.core.records import Episode
from rlrun.stats.wording import number

logger = logging.getLogger(__name__)


class RecentScores:
    def __init__(self, score: ScoreConfig) -> None:
        self.values: deque[float] = deque(maxlen=score.window)
        self._score = score
        self._has_warned = False

    def __str__(self) -> str:
        return f"{self._score.label} {number(fmean(self.values))}" if self.values else ""

    def add(self, episode: Episode) -> None:
        if (value := self._score.of_episode(episode.total_return, episode.info)) is not None:
            self.values.append(value)
        elif not self._has_warned:
            logger.warning(self._score.missing_from(episode.info))
            self._has_warned = True

    @property
    def reach_the_target(self) -> bool:
        """Only a whole window can, so that one lucky episode does not end the run."""
        score = self._score
        if score.target is None or len(self.values) < score.window:
            return False
        return (
            fmean(self.values) >= score.target if score.goal == "max" else fmean(self.values) <= score.target
        )
