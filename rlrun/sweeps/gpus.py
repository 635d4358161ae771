"""Spreads a sweep's jobs over this machine's GPUs."""

import os
import shutil
import subprocess
from pathlib import Path

from rlrun.runs.folder import RunFolder

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """Their ids for CUDA_VISIBLE_DEVICES. Asking torch would take seconds."""
    if (named := os.environ.get(VISIBLE)) is not None:
        return [each for each in named.split(",") if each]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return [] if listing.returncode else listing.stdout.split()


def takes_any_gpu(run: Path, words: list[str]) -> bool:
    """False for `device=cuda:N`, because hiding the other GPUs would change which one that is."""
    typed = [word.removeprefix("device=") for word in words if word.startswith("device=")]
    return (typed[-1] if typed else RunFolder(run).read_config().unchecked.get("device")) in ("auto", "cuda")
