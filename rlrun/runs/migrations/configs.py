"""Configs, as runs, checkpoints and sweeps store them."""

import copy
from typing import Any

# What formats 1 and 2 did, where format 3 has a key and another default. By the env's `_target_`.
_BEFORE_FORMAT_3 = {"uint8_images_only": True, "mask_from_observation": False}
_DOOM_BEFORE_FORMAT_3 = {"delta_buttons": False, "depth": False, "variables": False}
# What format 4 added, with the values that say what earlier ones did.
_BEFORE_FORMAT_4: dict[str, Any] = {"revision": 1, "seeds": [], "reset_options": {}}
_PARTS_BEFORE_FORMAT_4: dict[Any, Any] = {
    "doom": {"audio": False, "map": []},
    "atari": {"random_power_on": False},
}
_BEFORE_THESE_KEYS = {"overlap": False, "replicas": 1, "precision": "float32"}
READING_KEYS = (*_BEFORE_FORMAT_3, *_DOOM_BEFORE_FORMAT_3, "revision", "audio", "random_power_on")


def migrated(tree: dict[str, Any]) -> dict[str, Any]:
    """A whole config names every key of its day, so a missing one shows its age."""
    tree = tree | {key: tree.get(key, value) for key, value in _BEFORE_THESE_KEYS.items()}
    env = tree.get("env")
    if not isinstance(env, dict) or "revision" in env:
        return tree
    earlier = _BEFORE_FORMAT_4 | _PARTS_BEFORE_FORMAT_4.get(str(env.get("_target_")), {})
    if "sum_info" not in env:
        earlier |= _BEFORE_FORMAT_3 | (_DOOM_BEFORE_FORMAT_3 if env.get("_target_") == "doom" else {})
    return tree | {"env": env | {key: env.get(key, copy.copy(value)) for key, value in earlier.items()}}
