"""Hands jobs to submitit, and waits for all of them."""

import contextlib
import logging
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from rlrun.core.errors import RlrunError, UsageError
from rlrun.runs.files import short_path, writing
from rlrun.runs.folder import RunFolder
from rlrun.runs.listing import standing_of
from rlrun.sweeps.options import SlurmConfig, SubmititConfig
from rlrun.system.stopping import StopSignals

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


def check_slurm() -> None:
    if not shutil.which("sbatch"):
        raise UsageError("hydra/launcher=slurm needs Slurm's sbatch. Run this on the cluster's login node.")


def submit(
    config: SubmititConfig,
    sweep: Path,
    jobs: dict[Path, list[str]],
    at_once: int | None,
    cores: int,
    signals: StopSignals,
    watch: Callable[[], None],
) -> None:
    """`jobs` gives each run folder the words to resume it with. After a signal, no more are submitted."""
    from rlrun.sweeps.on_a_node import NodeTask

    with writing(logs := _folder_for_logs(sweep)):
        logs.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=logs))
    # Slurm gets one array, and limits it itself. The local executor starts all that it is given.
    on_slurm = isinstance(config, SlurmConfig)
    most = len(jobs) if on_slurm else at_once or 1
    waiting, running = list(jobs), dict[Path, Any]()
    while (waiting or running) and signals.number is None:
        if runs := waiting[: most - len(running)]:
            del waiting[: len(runs)]
            tasks = [NodeTask(run, jobs[run], cores) for run in runs]
            try:
                running |= zip(runs, _executor(config, folder, at_once).submit_array(tasks), strict=True)
            except (RuntimeError, ValueError, OSError) as error:
                raise UsageError(f"The jobs could not be submitted: {error}") from error
        time.sleep(_POLL_SECONDS)
        for run in [run for run, job in running.items() if job.done()]:
            job = running.pop(run)
            # `exception` would wait a while for a result that is missing.
            if not job.paths.result_pickle.exists() or job.exception():
                _record_as_lost(RunFolder(run), folder / job.job_id)
        watch()
    if running:
        remedy = " scancel stops them at a checkpoint." * on_slurm
        logger.info(f"The jobs that were submitted go on, and `rlrun runs` shows them.{remedy}")


def _executor(config: SubmititConfig, folder: Path, at_once: int | None) -> Any:
    import submitit

    parameters = asdict(config)
    shared = {each.name: parameters.pop(each.name) for each in fields(SubmititConfig)}
    if isinstance(config, SlurmConfig):
        timeouts = parameters.pop("max_num_timeout")
        executor = submitit.AutoExecutor(folder / "%j", "slurm", slurm_max_num_timeout=timeouts)
        parameters["array_parallelism"] = at_once or config.array_parallelism
        if cores := config.cpus_per_task:  # since Slurm 22.05, srun does not inherit them from sbatch
            parameters["setup"] = [f"export SRUN_CPUS_PER_TASK={cores}", *(config.setup or ())]
    else:
        executor = submitit.AutoExecutor(folder / "%j", "local")
    executor.update_parameters(**shared, **{f"slurm_{key}": value for key, value in parameters.items()})
    return executor


def _record_as_lost(run: RunFolder, logs: Path) -> None:
    """Unless the run has recorded its own end."""
    if standing_of(run.path).status in ("pending", "interrupted"):
        with contextlib.suppress(RlrunError), run.locked():
            error = f"Its job was cancelled or lost. See {short_path(logs)}."
            run.update_record(status="failed", error=error)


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
