from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlrun.config.trust import Trust
from rlrun.core.protocols import Progress
from rlrun.system.stopping import StopSignals

# It gets each row that is logged, and may add to it. Returning False stops the run.
Callback = Callable[[dict[str, float]], object]


@dataclass(frozen=True)
class Context:
    """What a job is given by the command or the Python call that runs it."""

    command: list[str]
    progress: Progress
    signals: StopSignals
    started_at: float  # on the monotonic clock
    trust: Trust
    callbacks: Sequence[Callback] = ()
