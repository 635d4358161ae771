"""Checkpoint files: tensors and plain values only, so that loading one runs no code."""

import io
import logging
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.errors import RlrunError, StorageError, UsageError
from rlrun.core.records import State
from rlrun.runs.claims import check_claim
from rlrun.runs.files import FORMAT, check_format, remove, write_whole
from rlrun.runs.migrations.checkpoints import migrate
from rlrun.runs.replay_files import Index
from rlrun.runs.stored_config import StoredConfig

logger = logging.getLogger(__name__)


class Pruned(UsageError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    step: int
    seconds: float
    config: StoredConfig
    code: dict[str, Any]  # the source files and packages that it was trained with
    spaces: dict[str, Any]  # what the policy observes, and what its actions are
    traits: dict[str, Any]  # the env's, as `Traits.as_data` gives them
    log_sizes: dict[str, int]  # the bytes of each log that belong to this step
    replay: Index  # the files that hold the bulk data
    state: State


def load_checkpoint(path: Path) -> Checkpoint:
    """Raises `StorageError` if the file is damaged or holds anything but plain data."""
    try:
        # Opened once, since a live run may prune it at any moment.
        with path.open("rb") as file:
            # torch does not verify its own checksums, and would load a flipped bit.
            if zipfile.ZipFile(file).testzip() is not None:
                raise StorageError(f"{path} is damaged: a checksum is wrong.")
            import torch

            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise Pruned(f"{path} is no longer there: the run has gone on, and pruned it.") from error
    except PermissionError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    except (MemoryError, ImportError, RlrunError):
        raise
    except Exception as error:
        raise StorageError(f"{path} is damaged, or is not an rlrun checkpoint.") from error
    check_format(content.get("format") if isinstance(content, dict) else None, path)
    migrate(content)
    if missing := [each.name for each in fields(Checkpoint) if each.name not in content]:
        raise StorageError(f"{path} is damaged: it lacks {', '.join(missing)}.")
    if any(
        type(each["step"]) is not int for each in (content, *content["replay"])
    ):  # they go into file names
        raise StorageError(f"{path} is damaged: a step is no whole number.")
    content["config"] = StoredConfig.read(content["config"], path, content.get("created"))
    return Checkpoint(**{each.name: content[each.name] for each in fields(Checkpoint)})


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, step: int) -> Path:
        return self.folder / f"step_{step}.pt"

    def steps(self) -> list[int]:
        names = (re.fullmatch(r"step_([1-9]\d*)\.pt", path.name) for path in self.folder.glob("step_*.pt"))
        return sorted(int(name[1]) for name in names if name)

    def save(self, checkpoint: Checkpoint) -> None:
        import torch

        buffer = io.BytesIO()
        stored = {"config": checkpoint.config.unchecked, "created": checkpoint.config.created}
        torch.save({"format": FORMAT, **as_plain_data(vars(checkpoint) | stored)}, buffer)
        write_whole(self.path(checkpoint.step), buffer.getvalue())

    def good_ones(self, newest_first: bool) -> Iterator[Checkpoint]:
        """The folder is listed anew for each, since a live run adds and prunes them meanwhile."""
        tried: set[int] = set()
        while steps := set(self.steps()) - tried:
            tried.add(step := max(steps) if newest_first else min(steps))
            try:
                yield load_checkpoint(self.path(step))
            except Pruned:
                continue
            except StorageError as error:
                logger.warning(f"{error} Skipping it.")

    def set_aside_after(self, step: int) -> None:
        """Checkpoints past the one that a run goes on from are damaged, or their replay is.

        They keep their bytes under another name.
        """
        for later in self.steps():
            if later > step:
                check_claim(self.folder)
                self.path(later).replace(self.path(later).with_suffix(".damaged"))

    def prune(self, keep: int, best_step: int | None) -> None:
        for step in self.steps()[:-keep]:
            if step != best_step:
                remove(self.path(step))


def as_plain_data(value: Any) -> Any:
    """Arrays become tensors, and every tensor a copy on the CPU that shares its storage with no other."""
    import torch

    if isinstance(value, dict):
        return {key: as_plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain_data(item) for item in value]
    if isinstance(value, np.ndarray):
        return torch.tensor(value)
    if isinstance(value, np.generic):
        return value.item()
    return value.detach().to("cpu", copy=True) if isinstance(value, torch.Tensor) else value
