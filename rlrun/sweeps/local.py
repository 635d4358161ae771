"""Runs jobs on this machine, a few at a time."""

import time
from collections.abc import Callable
from pathlib import Path

from rlrun.sweeps.gpus import takes_any_gpu, visible_gpus
from rlrun.sweeps.job_process import JobProcess
from rlrun.sweeps.job_server import JobServer
from rlrun.system.stopping import StopSignals

_POLL_SECONDS = 0.03


def run_locally(
    jobs: dict[Path, list[str]],
    at_once: int,
    cores: int,
    signals: StopSignals,
    watch: Callable[[], None],
    servers: list[JobServer],
) -> None:
    """`jobs` gives each run folder the words to resume it with. After a signal, no more are started.

    Idle `servers` are used first, and those that it starts are added. The caller closes them.
    """
    waiting, running = list(jobs)[::-1], list[JobProcess]()
    gpus = visible_gpus()
    try:
        while (waiting or running) and signals.number is None:
            while waiting and len(running) < at_once:
                run = waiting.pop()
                gpu = None
                if len(gpus) > 1 and takes_any_gpu(run, jobs[run]):
                    gpu = min(gpus, key=[job.gpu for job in running].count)
                busy = [job.server for job in running]
                idle = (each for each in servers if each not in busy and each.process.poll() is None)
                if not (server := next(idle, None)):
                    servers.append(server := JobServer())
                running.append(JobProcess(server, run, jobs[run], cores, gpu))
            time.sleep(_POLL_SECONDS)
            for job in [job for job in running if job.has_ended()]:
                running.remove(job)
                job.record_exit()
            watch()
    finally:
        for job in running:
            job.ask_to_stop()
        for job in running:
            job.record_exit()
