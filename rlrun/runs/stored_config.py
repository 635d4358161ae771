"""A config as a run, a checkpoint or a sweep stores it."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.config.parsing.limits import check_extent
from rlrun.core.errors import UsageError

# What formats 1 and 2 did, where format 3 has a key and another default. By the env's `_target_`.
_BEFORE_FORMAT_3 = {"uint8_images_only": True, "mask_from_observation": False}
_DOOM_BEFORE_FORMAT_3 = {"delta_buttons": False, "depth": False, "variables": False}
# What format 4 added, with the values that say what earlier ones did.
_BEFORE_FORMAT_4: dict[str, Any] = {"revision": 1, "seeds": [], "reset_options": {}}
_PARTS_BEFORE_FORMAT_4: dict[Any, Any] = {
    "doom": {"audio": False, "map": []},
    "atari": {"random_power_on": False},
}
READING_KEYS = (*_BEFORE_FORMAT_3, *_DOOM_BEFORE_FORMAT_3, "revision", "audio", "random_power_on")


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


def migrated(tree: dict[str, Any]) -> dict[str, Any]:
    """A whole config names every key of its day, so a missing one shows its age."""
    tree = tree | {"overlap": tree.get("overlap", False)}
    env = tree.get("env")
    if not isinstance(env, dict) or "revision" in env:
        return tree
    earlier = _BEFORE_FORMAT_4 | _PARTS_BEFORE_FORMAT_4.get(str(env.get("_target_")), {})
    if "sum_info" not in env:
        earlier |= _BEFORE_FORMAT_3 | (_DOOM_BEFORE_FORMAT_3 if env.get("_target_") == "doom" else {})
    return tree | {"env": env | {key: env.get(key, copy.copy(value)) for key, value in earlier.items()}}
