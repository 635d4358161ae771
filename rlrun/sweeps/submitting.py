"""Hands jobs to Hydra's submitit launcher, and waits for all of them."""

import contextlib
import functools
import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlrun.core.errors import RlrunError, UsageError
from rlrun.runs.files import short_path, writing
from rlrun.runs.folder import RunFolder
from rlrun.runs.listing import standing_of
from rlrun.sweeps.on_a_node import run_on_node
from rlrun.sweeps.plugins import HydraPlugins
from rlrun.system.stopping import StopSignals

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


def check_slurm() -> None:
    if not shutil.which("sbatch"):
        raise UsageError("hydra/launcher=slurm needs Slurm's sbatch. Run this on the cluster's login node.")


def submit(
    plugins: HydraPlugins,
    sweep: Path,
    jobs: dict[Path, list[str]],
    at_once: int | None,
    cores: int,
    signals: StopSignals,
    watch: Callable[[], None],
) -> None:
    runs, logs = list(jobs), _folder_for_logs(sweep)
    task = functools.partial(_run_job, list(jobs.items()), cores)
    if plugins.on_slurm and at_once:
        plugins.config.hydra.launcher.array_parallelism = at_once
    # Slurm queues one array. The local executor would start a whole array at once.
    waiting = [range(len(runs))] if plugins.on_slurm else [range(each, each + 1) for each in range(len(runs))]
    running: list[_Submission] = []
    while (waiting or running) and signals.number is None:
        if waiting and len(running) < (at_once or 1):
            with writing(logs):
                logs.mkdir(exist_ok=True)
                folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=logs))
            plugins.config.hydra.launcher.submitit_folder = "${hydra.sweep.dir}/%j"
            running.append(
                _Submission(plugins.launcher(folder, task), folder, waiting.pop(0), plugins.on_slurm)
            )
            running[-1].start()
        time.sleep(_POLL_SECONDS)
        for ended in [each for each in running if not each.is_alive()]:
            running.remove(ended)
            ended.settle(runs)
        watch()
    if running:
        remedy = " scancel stops them at a checkpoint." * plugins.on_slurm
        logger.info(f"The jobs that were submitted go on, and `rlrun runs` shows them.{remedy}")


def _folder_for_logs(sweep: Path) -> Path:
    """Its path stands in #SBATCH lines, where a newline, a quote or a % would be obeyed."""
    plain = next(
        each
        for each in (sweep, *sweep.parents)
        if all(
            text.isprintable() and not set(text) & set("%'\"\\") for text in (str(each), str(each.resolve()))
        )
    )
    if plain != sweep:
        logger.info(f"Slurm cannot take the sweep's path, so its own logs go to {plain / 'submitit'}.")
    return plain / "submitit"


def _run_job(jobs: list[tuple[Path, list[str]]], cores: int, config: Any) -> None:
    run, words = jobs[config.job]
    run_on_node(run, words, cores)


class _Submission(threading.Thread):
    """Hydra's launcher blocks, and gives up at the first job that Slurm loses."""

    def __init__(self, launcher: Any, folder: Path, numbers: range, on_slurm: bool) -> None:
        super().__init__(daemon=True)
        self._launcher, self._folder, self._numbers, self._on_slurm = launcher, folder, numbers, on_slurm
        self._error: Exception | None = None

    def run(self) -> None:
        import submitit

        try:
            self._launcher.launch([[f"job={number}"] for number in self._numbers], self._numbers[0])
        except Exception as error:
            self._error = error
            for job_id in self._job_ids() if self._on_slurm else ():
                submitit.SlurmJob(self._folder / "%j", job_id).wait()

    def settle(self, runs: list[Path]) -> None:
        if not self._error:
            return
        if not self._job_ids():
            raise UsageError(f"The jobs could not be submitted: {self._error}") from self._error
        for run in (RunFolder(runs[number]) for number in self._numbers):
            if standing_of(run.path).status in ("pending", "interrupted"):
                with contextlib.suppress(RlrunError), run.locked():
                    error = f"Its job was cancelled or lost. See {short_path(self._folder)}."
                    run.update_record(status="failed", error=error)

    def _job_ids(self) -> list[str]:
        return [path.parent.name for path in self._folder.glob("*/*_submitted.pkl")]
