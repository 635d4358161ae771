"""The versions and the hardware that run.json records."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from rlrun.core.machine import usable_cores, usable_memory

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
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "system": platform.system(),
        "cpu": next(models, platform.machine()),
        "cores": usable_cores(),
        "memory_gb": round(usable_memory() / 1e9, 1),
    }
