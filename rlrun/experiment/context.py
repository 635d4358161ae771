from dataclasses import dataclass

from rlrun.core.protocols import Progress
from rlrun.experiment.stopping import StopSignals
from rlrun.experiment.trust import Trust


@dataclass(frozen=True)
class Context:
    """What a job is given by the command that runs it."""

    command: list[str]
    progress: Progress
    signals: StopSignals
    started_at: float  # on the monotonic clock
    trust: Trust
