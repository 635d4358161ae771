"""How much of the machine this process may really use."""

import contextlib
import math
import os
import platform
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CORES_VARIABLE = "RLRUN_CORES"


def usable_cores() -> int:
    """The cores left by the affinity mask (taskset, Slurm), a container's quota and a sweep's share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_cgroup_settings("cpu.max"), *_cgroup_settings("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    for quota, period in quotas:
        if quota.isdecimal():  # no limit is "max" or −1
            cores = min(cores, math.ceil(int(quota) / int(period)))
    share = os.environ.get(CORES_VARIABLE, "")
    return min(cores, int(share) or cores) if share.isdecimal() else cores


def usable_memory() -> int:
    """Bytes of physical memory, or a container's or job's limit if that is lower."""
    settings = [*_cgroup_settings("memory.max"), *_cgroup_settings("memory.limit_in_bytes")]
    limits = [int(limit) for (limit,) in settings if limit.isdecimal()]
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *limits])


def address_space_limit() -> int | None:
    """Bytes, under `ulimit -v`. Unlike memory, it holds for each process apart, and counts unused pages."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Elsewhere torch imitates that, slowly."""
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()


def has_a_gpu() -> bool:
    """Told without torch, which takes a second to import."""
    return bool(shutil.which("nvidia-smi")) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def processor_name() -> str:
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        return platform.machine()
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = facts.get("model name", platform.machine())
    # Virtual machines give many generations the same name.
    if "cpu family" in facts and "model" in facts:
        return f"{name} (family {facts['cpu family']}, model {facts['model']})"
    return name


def _cgroup_settings(*names: str) -> Iterator[list[str]]:
    """The words of these files, in this process's control group and in each above it.

    Version 2 has one tree of groups. Version 1, which many Slurm clusters use, has one for each controller.
    """
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            settings = [CGROUP_ROOT / controllers / folder / name for name in names]
            if all(os.access(setting, os.R_OK) for setting in settings):
                yield [word for setting in settings for word in setting.read_text().split()]
