"""A sweep folder: sweep.json, and a run folder for each job."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rlrun.config.parsing.limits import check_extent
from rlrun.core.errors import UsageError
from rlrun.runs.files import FORMAT, check_format, short_path, to_json, write_whole
from rlrun.runs.folder import SWEEP_RECORD, RunFolder, make_folder, safe_name
from rlrun.runs.links import refuse_links
from rlrun.runs.locks import locked
from rlrun.runs.stored_config import StoredConfig

# Stored sweeps may hold these keys of Hydra's plugins, which rlrun does not have.
_PLUGIN_KEYS = re.compile(
    r"\+*hydra\.(launcher\.submitit_folder|sweeper\.(study_name|max_failure_rate|max_batch_size"
    r"|(custom_)?search_space|sampler\.(n_ehvi_candidates|x0)))\b"
)


@dataclass
class Job:
    name: str  # of its run folder
    overrides: list[str]  # its value on each swept key
    config: dict[str, Any] | None  # None for a search's trial whose settings were refused
    error: str | None = None  # why its settings were refused
    told: bool = False  # whether a search's sampler was told this job's result
    told_score: float | None = None  # None if it had failed
    told_random: float | None = None  # the random agent's score beside it


@dataclass
class SweepRecord:
    command: list[str]
    words: list[str]  # the overrides as typed, apart from those for the sweep itself
    hydra: list[str]  # the words for the launcher and the sweeper
    config_dir: str | None
    config_file: str | None
    at_once: int | None  # `jobs`, if it was typed
    cores_per_job: int
    batch_size: int  # of a search's trials
    jobs: list[Job] = field(default_factory=list)
    created: str | None = field(default_factory=lambda: datetime.now(UTC).isoformat())  # None before format 3


class SweepFolder:
    def __init__(self, path: Path, record: SweepRecord) -> None:
        self.path, self.record = path.absolute(), record

    def __str__(self) -> str:
        return short_path(self.path)

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / SWEEP_RECORD).is_file()

    @classmethod
    def open(cls, path: Path) -> SweepFolder:
        RunFolder(path).refuse_links()
        try:
            content = json.loads((path / SWEEP_RECORD).read_bytes())
            check_format(content.get("format"), path / SWEEP_RECORD)
            check_extent(content | {"jobs": None}, path / SWEEP_RECORD)
            content.setdefault("created", None)
            record = SweepRecord(**{each.name: content[each.name] for each in fields(SweepRecord)})
            record.jobs = [Job(**job) for job in content["jobs"]]
            words = (word.replace("sampler=motpe", "sampler=tpe") for word in record.hydra)
            record.hydra = [word for word in words if not _PLUGIN_KEYS.match(word)]
            if any(job.name != safe_name(job.name) or not job.name.strip(".") for job in record.jobs):
                raise ValueError("a job's name is not that of a folder in it")
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UsageError(
                f"{path / SWEEP_RECORD} cannot be read ({error}). Each of its runs still opens alone."
            ) from error
        refuse_links(path, {job.name for job in record.jobs}.__contains__)
        return cls(path, record)

    @classmethod
    @contextlib.contextmanager
    def created(cls, path: Path | None, name: str, record: SweepRecord) -> Iterator[SweepFolder]:
        """A new, locked sweep at `path`, or else under outputs/."""
        sweep = cls(make_folder(path, name), record)
        RunFolder(sweep.path).check_unused()
        with locked(sweep.path):
            refuse_links(sweep.path, {job.name for job in record.jobs}.__contains__)
            for folder in (sweep.path, *(sweep.path / job.name for job in record.jobs)):
                RunFolder(folder).check_unused()
            sweep.save()
            yield sweep

    def save(self) -> None:
        write_whole(self.path / SWEEP_RECORD, to_json({"format": FORMAT, **asdict(self.record)}, indent=1))

    @property
    def is_a_search(self) -> bool:
        return "hydra/sweeper=optuna" in (word.lstrip("+") for word in self.record.hydra)

    def run_of(self, job: Job) -> RunFolder:
        return RunFolder(self.path / job.name)

    def config_of(self, job: Job) -> StoredConfig:
        return StoredConfig.read(job.config, self.path)

    def prepare(self, job: Job) -> RunFolder:
        """The job's run folder, made if it is missing. Running a job is then always a resume."""
        run = self.run_of(job)
        refuse_links(self.path, job.name.__eq__)  # a search's new trial
        if not run.has_begun():
            assert job.config is not None
            with RunFolder.created(run.path, job.name, job.config, self.record.command, "train"):
                run.update_record(status="pending")
        return run
