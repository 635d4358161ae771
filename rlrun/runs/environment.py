"""The versions and the hardware that run.json records."""

import platform
from importlib import metadata
from typing import Any

from rlrun.system.machine import processor_name, usable_cores, usable_memory

_PACKAGES = ("rlrun", "torch", "numpy", "gymnasium", "vizdoom", "ale-py")


def versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            found[package] = None
    return found


def hardware() -> dict[str, Any]:
    return {
        "system": platform.system(),
        "cpu": processor_name(),
        "cores": usable_cores(),
        "memory_gb": round(usable_memory() / 1e9, 1),
    }
