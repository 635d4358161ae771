"""Finds the runs in a folder, whole or not, and says how each stands."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from rlrun.core.errors import UsageError, in_one_line
from rlrun.runs.folder import RECORD, SWEEP_RECORD, RunFolder
from rlrun.runs.locks import is_in_use
from rlrun.runs.logs import EPISODES, METRICS, last_logged_step
from rlrun.runs.sweep_folder import Job, SweepFolder


@dataclass(frozen=True)
class Standing:
    """Beside run.json's statuses there are `interrupted` (it says running, but nothing is) and `damaged`."""

    run: Path
    status: str
    step: int = 0
    score: float | None = None
    error: str | None = None
    kind: str = "train"
    created: str = ""
    eval_env: str = ""  # the keys of the env that the score is from, where they are not those of training

    @property
    def reason(self) -> str:
        return in_one_line(self.error or "")


def standing_of(path: Path) -> Standing:
    run = RunFolder(path)
    try:
        record = run.read_record()
        status, step, score = str(record["status"]), int(record["step"]), record["score"]
        score = None if score is None else float(score)
    except UsageError as error:
        return Standing(run.path, "damaged", error=str(error))
    except (LookupError, TypeError, ValueError):
        return Standing(run.path, "damaged", error=f"Its {RECORD} is incomplete.")
    if status == "running":
        status, step = "interrupted" if is_in_use(run.path) is False else status, last_logged_step(run)
    cause = record.get("error") and str(record["error"])
    return Standing(
        run.path,
        status,
        step,
        score,
        cause,
        str(record.get("kind")),
        str(record.get("created")),
        str(record.get("eval_env") or ""),
    )


def standing_of_job(sweep: SweepFolder, job: Job) -> Standing:
    path = sweep.run_of(job).path
    if job.config is None:
        return Standing(path, "failed", error=job.error)
    return (
        standing_of(path)
        if (path / RECORD).exists() or (path / METRICS).exists()
        else Standing(path, "pending")
    )


def runs_under(*paths: Path) -> list[Standing]:
    """Each once, with the jobs of a sweep that have no folder yet."""
    found: dict[Path, Standing] = {}
    for path in paths:
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder. Name a run, a sweep, or a folder that holds them.")
        seen = set()
        for name, folders, files in os.walk(path, followlinks=True):
            folder = Path(name)
            folders[:] = sorted(each for each in folders if not each.startswith("."))
            if folder.resolve() in seen:  # a link may lead in a circle
                folders.clear()
            elif RECORD in files or {METRICS, EPISODES, "config.yaml"} <= set(files):
                found.setdefault(folder.resolve(), standing_of(folder))
                folders.clear()
            elif SWEEP_RECORD in files:
                folders[:] = [each for each in folders if not (folder / each).is_symlink()]
                with contextlib.suppress(UsageError):  # its runs are found all the same
                    sweep = SweepFolder.open(folder)
                    for job in sweep.record.jobs:
                        found.setdefault((folder / job.name).resolve(), standing_of_job(sweep, job))
            seen.add(folder.resolve())
    return list(found.values())
