"""Runs a sweep's jobs, on this machine or through submitit."""

from dataclasses import dataclass, field

from rlrun.context import Context
from rlrun.runs.sweep_folder import Job, SweepFolder
from rlrun.sweeps.job_server import JobServer
from rlrun.sweeps.local import run_locally
from rlrun.sweeps.options import SubmititConfig
from rlrun.sweeps.submitting import submit
from rlrun.sweeps.watching import Watcher


@dataclass(frozen=True)
class Launcher:
    sweep: SweepFolder
    submitit: SubmititConfig | None
    context: Context
    at_once: int | None  # None leaves it to Slurm
    resume_words: list[str] | None  # those typed on `rlrun resume`; None when the sweep is new
    _servers: list[JobServer] = field(default_factory=list)

    def run(self, jobs: list[Job]) -> None:
        if not jobs:
            return
        runs = {self.sweep.prepare(job).path: self._words_for(job) for job in jobs}
        watch, signals = Watcher(list(runs), self.context.progress), self.context.signals
        cores = self.sweep.record.cores_per_job
        signals.defer()
        if self.submitit:
            submit(self.submitit, self.sweep.path, runs, self.at_once, cores, signals, watch)
        else:
            run_locally(runs, self.at_once or 1, cores, signals, watch, self._servers)

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def _words_for(self, job: Job) -> list[str]:
        if self.resume_words is not None:
            return [*self.resume_words, *["--trust"] * self.context.trust.granted]
        assert job.config is not None
        # The user has just named the job's code. A job starts as a resume, which drops a stored time limit.
        return ["--trust", f"max_minutes={job.config['max_minutes']}"]
