"""A run folder. Nothing in it holds its own path, so it can be moved or copied."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rlrun.config.parsing.yaml_files import read_yaml, to_yaml
from rlrun.core.errors import UsageError, nearest_match
from rlrun.runs import environment
from rlrun.runs.checkpoints import Checkpoints
from rlrun.runs.claims import LOCK, check_claim
from rlrun.runs.evaluations import Evaluations
from rlrun.runs.files import (
    FORMAT,
    PARTIAL_PREFIX,
    check_format,
    numbered_names,
    remove,
    short_path,
    to_json,
    write_whole,
)
from rlrun.runs.links import refuse_links
from rlrun.runs.locks import locked
from rlrun.runs.replay_files import ReplayFiles
from rlrun.runs.stored_config import StoredConfig
from rlrun.system.secrets import word_without_secrets

logger = logging.getLogger(__name__)

OUTPUTS = Path("outputs")
RECORD = "run.json"
SWEEP_RECORD = "sweep.json"
_OWN_NAMES = (
    RECORD,
    "config.yaml",
    "metrics.jsonl",
    "episodes.jsonl",
    "checkpoints",
    "replay",
    "eval",
    "videos",
    "tensorboard",
    "curves.png",
    "visits.png",
)
# Within its folders, the names that a run writes.
_OWN_FILES = {
    "checkpoints": r"step_\d+\.(pt|damaged)",
    "replay": r"step_\d+\.npz",
    "eval": r"(train|\d{3,})_step_\d+(_model)?\.json",
    # A number alone may be the user's, and is never written over.
    "videos": r"(train_step_\d+_\d+|\d{3,}_step_\d+)(_imagined|_simulated|_model)?(\.mp4)?",
    "tensorboard": r"events\.out\.tfevents\.(0\.training|0\.settings|1\.eval_\w+)",
}
EXPORT, JOB_LOG = "policy.onnx", "log.txt"
_USED_NAMES = frozenset({*_OWN_NAMES, LOCK, EXPORT, JOB_LOG, SWEEP_RECORD, "wandb", "submitit"})
_MAX_NAME_BYTES = 120


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.config_path = self.path / "config.yaml"
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self.replay = ReplayFiles(self.path / "replay")
        self.evaluations = Evaluations(self.path)
        self.visit_map = self.path / "visits.png"
        self._videos = self.path / "videos"

    def __str__(self) -> str:
        return short_path(self.path)

    @classmethod
    def open(cls, path: Path) -> RunFolder:
        run = cls(path)
        if not (path / RECORD).is_file():
            others = [str(record.parent) for record in path.parent.glob(f"*/{RECORD}")]
            if (path / SWEEP_RECORD).is_file():
                reason = "it is a sweep, with a folder for each of its runs"
            elif path.is_dir():
                reason = f"it has no {RECORD}"
            else:
                reason = "it is a file" if path.exists() else "it does not exist"
            raise UsageError(
                f"{path} is not a run: {reason}.{nearest_match(str(path), others)}\n"
                "Give a folder that `rlrun train` made. eval and record also take a checkpoint file."
            )
        run.read_record()
        return run

    @classmethod
    @contextlib.contextmanager
    def created(
        cls, path: Path | None, name: str, config: dict[str, Any], command: list[str], kind: str
    ) -> Iterator[RunFolder]:
        """A new, locked run at `path`, or else under outputs/ with `name` after the time."""
        run = cls(make_folder(path, name))
        run.check_unused()
        with run.locked():
            run.check_unused()
            record = {
                "format": FORMAT,
                "kind": kind,
                "status": "running",
                "step": 0,
                "score": None,
                "exact": True,
                "error": None,
                "created": datetime.now(UTC).isoformat(),
                "command": [*map(word_without_secrets, command)],
                "versions": environment.versions(),
                "hardware": environment.hardware(),
            }
            write_whole(run.path / RECORD, to_json(record, indent=2))
            run._write_config(config)
            yield run

    def refuse_links(self) -> None:
        refuse_links(self.path, _USED_NAMES.__contains__)
        for name in _OWN_FILES:
            refuse_links(self.path / name, re.compile(r"\d|train_|step_|events\.").match)

    def has_begun(self) -> bool:
        self.refuse_links()
        return (self.path / RECORD).exists() and not self._holds_only_a_record()

    def _holds_only_a_record(self) -> bool:
        """True of a run that was killed between its first two writes."""
        if self._own_files():
            return False
        with contextlib.suppress(UsageError):
            return self.read_record().get("step") == 0
        return False

    def _own_files(self) -> list[Path]:
        """All that a run would write over, but for its record."""
        found = []
        for path in (self.path / name for name in _OWN_NAMES if name != RECORD):
            if path.name in _OWN_FILES and path.is_dir():
                found += [each for each in path.iterdir() if re.fullmatch(_OWN_FILES[path.name], each.name)]
            elif path.exists():
                found.append(path)
        return found

    def check_unused(self) -> None:
        if self.has_begun():
            raise UsageError(
                f"{self} already holds a run, and train does not overwrite one unasked.\n"
                "Go on with it by adding --resume, replace it with --overwrite, or give another run_dir."
            )
        if (self.path / SWEEP_RECORD).exists():
            raise UsageError(
                f"{self} holds a sweep. Go on with it by `rlrun resume`, or give another run_dir."
            )
        if in_the_way := [path.relative_to(self.path) for path in self._own_files()]:
            raise UsageError(
                f"{self} holds {in_the_way[0]}, which a run would overwrite. Give another run_dir."
            )

    def delete(self) -> None:
        """Remove the run, unless it is live. Files in its folder that are not the run's stay."""
        if not {"kind", "status", "created", "command", "versions"} <= self.read_record().keys():
            raise UsageError(
                f"{self.path / RECORD} is another program's, so nothing is deleted. Give another run_dir."
            )
        with self.locked():
            # The record goes last, so that a kill in between leaves a run that can be deleted again.
            evaluations = (self.path / "eval" / name for name in self.evaluations.asked_for())
            for path in (
                *self._own_files(),
                *evaluations,
                self.path / EXPORT,
                self.path / RECORD,
                self.path / LOCK,
            ):
                remove(path)

    def check_writable(self) -> None:
        if not os.access(self.path, os.W_OK):
            raise UsageError(
                f"{self} cannot be written. Give a run_dir that can, or work on a copy of the run."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The right to train here. The kernel takes it back however the process ends."""
        self.check_writable()
        with locked(self.path):
            yield

    def read_record(self) -> dict[str, Any]:
        self.refuse_links()
        path = self.path / RECORD
        try:
            record = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise UsageError(
                f"{path} cannot be read ({error}). Each checkpoint file still opens alone."
            ) from error
        check_format(record.get("format") if isinstance(record, dict) else None, path)
        return record

    def update_record(self, **changes: Any) -> None:
        write_whole(self.path / RECORD, to_json(self.read_record() | changes, indent=2))

    def read_config(self) -> StoredConfig:
        self.refuse_links()
        return StoredConfig.read(read_yaml(self.config_path, by_hand=False), self.path)

    def _write_config(self, config: dict[str, Any]) -> None:
        write_whole(self.config_path, to_yaml(config | {"run_dir": None}).encode())

    def prepare_to_train(self, config: dict[str, Any], step: int, device: str, goes_on: bool) -> None:
        """Prepare to train on from `step`: drop what training made after it, which it will make again."""
        record = self.read_record()
        exact = not step or (record.get("exact", True) and not (goes_on and self._has_moved(record, device)))
        for folder in (
            self.path,
            self.checkpoints.folder,
            self.replay.folder,
            self.path / "eval",
            self.path / "tensorboard",
            self._videos,
        ):
            for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
                remove(partial)
        for video in self._videos.glob("train_step_*"):
            if (name := re.match(r"train_step_(\d+)", video.name)) and int(name[1]) > step:
                remove(video)
        self.evaluations.forget_training_after(step)
        self.checkpoints.set_aside_after(step)
        self.replay.forget_after(step)
        self._write_config(config)
        hardware = environment.hardware() | {"device": device}
        self.update_record(
            format=FORMAT,
            status="running",
            step=step,
            score=None,
            exact=exact,
            error=None,
            versions=environment.versions(),
            hardware=hardware,
        )

    def _has_moved(self, record: dict[str, Any], device: str) -> bool:
        """To other versions or hardware, with a warning."""
        before = record["versions"] | {key: record["hardware"].get(key) for key in ("cpu", "device")}
        now = environment.versions() | {"cpu": environment.hardware()["cpu"], "device": device}
        before["format"], now["format"] = record["format"], str(FORMAT)
        changed = [
            f"{key} was {before.get(key)}, is {now[key]}"
            for key in now
            if str(before.get(key)) != str(now[key])
        ]
        if changed:
            logger.warning(f"The run may not end bit for bit like an unbroken one: {'; '.join(changed)}.")
        return bool(changed)

    def last_training_video(self) -> Path | None:
        names = (re.fullmatch(r"train_step_(\d+)_1\.mp4", path.name) for path in self._videos.glob("*.mp4"))
        steps = [int(name[1]) for name in names if name]
        return self.training_video(max(steps), 0, "mp4") if steps else None

    def training_video(self, step: int, number: int, form: str) -> Path:
        return self._videos / f"train_step_{step}_{number + 1}{_ending(form)}"

    def video_names(self, step: int | None, form: str) -> list[Path]:
        return numbered_names(self._videos, ("" if step is None else f"_step_{step}") + _ending(form))


def _ending(form: str) -> str:
    return ".mp4" if form == "mp4" else ""


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.,=+-]+", "-", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")


def make_folder(path: Path | None, name: str) -> Path:
    """At `path`, or else a new one under outputs/ with `name` after the time."""
    try:
        if path:
            check_claim(path)
            path.mkdir(parents=True, exist_ok=True)
        return path or _new_folder(name)
    except OSError as error:
        raise UsageError(
            f"The run folder cannot be made at {error.filename}: {error.strerror}. "
            "Give run_dir=FOLDER, in a place that can be written."
        ) from error


def _new_folder(name: str) -> Path:
    OUTPUTS.mkdir(exist_ok=True)
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{safe_name(name)}"
    for attempt in itertools.count(1):
        path = OUTPUTS / (stem if attempt == 1 else f"{stem}_{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path
