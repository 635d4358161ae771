"""What a submitit job does on its node: run one job, and let it save a checkpoint before a requeue."""

import contextlib
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from submitit.helpers import Checkpointable

from rlrun.runs.listing import standing_of
from rlrun.sweeps.job_process import JobProcess
from rlrun.sweeps.job_server import JobServer

_POLL_SECONDS = 0.1
_REQUEUE_SIGNAL = signal.SIGUSR2  # submitit's
_SECONDS_FOR_A_REQUEUE_SIGNAL = 2.0


@dataclass
class NodeTask(Checkpointable):
    """After a time-out, submitit requeues only a `Checkpointable`. The run folder holds all of its state."""

    run: Path
    words: list[str]
    cores: int

    def __call__(self) -> None:
        received: set[int] = set()
        requeue, _ = (
            signal.signal(number, lambda number, _: received.add(number))
            for number in (_REQUEUE_SIGNAL, signal.SIGTERM)
        )
        with contextlib.closing(JobServer()) as server:
            job = JobProcess(server, self.run, self.words, self.cores)
            while not job.has_ended() and not received:
                time.sleep(_POLL_SECONDS)
            if received:
                job.ask_to_stop()
            job.record_exit()
        if not received or standing_of(self.run).status == "finished":
            return
        if _REQUEUE_SIGNAL not in received:  # a pre-emption sends both signals
            time.sleep(_SECONDS_FOR_A_REQUEUE_SIGNAL)
        if _REQUEUE_SIGNAL in received and callable(requeue):
            requeue(_REQUEUE_SIGNAL, None)
        # Slurm has cancelled the job, or requeues it itself. A result would tell the sweep that it is over.
        raise SystemExit(128 + signal.SIGTERM)
