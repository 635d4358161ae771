"""A config as a run, a checkpoint or a sweep stores it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.config.parsing.limits import check_extent
from rlrun.core.errors import UsageError
from rlrun.runs.migrations.configs import READING_KEYS, migrated


@dataclass(frozen=True)
class StoredConfig:
    """Anyone may have written it, and building it imports what it names. So it is no plain dict:
    `Trust.open` gives the tree to build from, and `unchecked` is for reading it as data.
    """

    unchecked: dict[str, Any]
    source: Path
    created: str | None = None  # of its run, where the file itself says so

    @classmethod
    def read(cls, tree: Any, source: Path, created: str | None = None) -> "StoredConfig":
        if not isinstance(tree, dict):
            raise UsageError(f"{source} holds no config.")
        check_extent(tree, source)
        return cls(migrated(tree) | {"run_dir": None}, source, created)  # it must not say where to write

    @property
    def reading(self) -> dict[str, int]:
        """The env's keys that older formats set in another way. Work that goes on from it must keep them."""
        env = self.unchecked.get("env")
        return {
            key: env[key] for key in READING_KEYS if isinstance(env, dict) and isinstance(env.get(key), int)
        }
