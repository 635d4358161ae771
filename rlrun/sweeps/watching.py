"""Says how a sweep's jobs are getting on, from their folders, wherever they run."""

import logging
import time
from pathlib import Path

from rlrun.core.protocols import Progress
from rlrun.runs.listing import standing_of
from rlrun.stats.wording import number

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 2.0
_MOST_SHOWN = 4


class Watcher:
    def __init__(self, runs: list[Path], progress: Progress) -> None:
        self._before = {run: standing_of(run).status for run in runs}
        self._total, self._progress = len(runs), progress
        self._looked_at = time.monotonic()
        progress.begin("Jobs", len(runs))

    def __call__(self) -> None:
        if time.monotonic() - self._looked_at < _SECONDS_BETWEEN_LOOKS:
            return
        self._looked_at, steps = time.monotonic(), []
        for run, before in list(self._before.items()):
            now = standing_of(run)
            self._before[run] = now.status
            if now.status == "running":
                steps.append(f"{now.step:,}")
            elif now.status != before and now.status in ("finished", "failed"):
                del self._before[run]
                score = "" if now.score is None else f", with a score of {number(now.score)}"
                logger.info(f"{run.name} has {now.status}{score}.")
        shown = ", ".join(steps[:_MOST_SHOWN]) + ", ..." * (len(steps) > _MOST_SHOWN)
        self._progress.advance(self._total - len(self._before), shown and f"running, at step {shown}")
