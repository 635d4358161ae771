"""A runner for reinforcement learning experiments.

Importing the package registers its own envs with Gymnasium, and does not import torch.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

# The command line counts a run's seconds from here, so that imports are included.
IMPORTED_AT = time.monotonic()

if sys.platform == "win32":
    sys.exit("rlrun needs Linux or macOS. On Windows, run it under WSL: `wsl --install`.")

import gymnasium  # noqa: E402

from rlrun.core.errors import RlrunError  # noqa: E402

if TYPE_CHECKING:
    from rlrun.api import Run, evaluate, read_runs, record, resume, train
    from rlrun.evaluation.loaded import LoadedAgent

__all__ = ["RlrunError", "Run", "evaluate", "load", "read_runs", "record", "resume", "train"]

for _id, _scenario in {"TakeCover-v0": "take_cover", "DefendTheLine-v0": "defend_the_line"}.items():
    gymnasium.register(_id, "rlrun.envs.doom.env:make_doom_env", kwargs={"scenario": _scenario})
gymnasium.register("Recall-v0", "rlrun.envs.recall:Recall")


def load(path: str | os.PathLike[str], *, checkpoint: str | int = "last", trust: bool = False) -> LoadedAgent:
    """Open the agent in a run folder or a checkpoint file.

    `checkpoint` is "last", "best" or a step. A run that names code from outside rlrun and its
    dependencies needs `trust=True` or `RLRUN_TRUST=1`.
    """
    from rlrun.evaluation.loading import load_agent

    return load_agent(Path(path).expanduser(), str(checkpoint), trust)


def __getattr__(name: str) -> Any:
    """The rest of the API is imported on first use, which keeps workers and --help quick to start."""
    if name not in __all__:
        raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
    from rlrun import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
