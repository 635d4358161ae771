"""Copies a run's metrics to Weights & Biases. A failure here does not end the run."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import logging
from collections.abc import Iterator
from typing import Any

from rlrun.core.errors import missing_extra
from rlrun.core.records import Metrics
from rlrun.runs.folder import RunFolder
from rlrun.system.secrets import secrets_in, without_secrets

logger = logging.getLogger(__name__)


def check_wandb(project: str | None) -> None:
    # A folder named wandb, which that library leaves behind, is found as a package with no origin.
    if project and not getattr(importlib.util.find_spec("wandb"), "origin", None):
        raise missing_extra(f"wandb.project={project}", "wandb")


class WandbMirror:
    """Does nothing unless the config names a project."""

    def __init__(self, run: RunFolder, config: dict[str, Any]) -> None:
        self._remote: Any = None
        if config["wandb"]["project"]:
            with self._forgiving():
                self._remote = _open(run, config)
                self._remote.define_metric("*", step_metric="step")

    def __enter__(self) -> WandbMirror:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._remote:
            with self._forgiving():
                self._remote.finish(exit_code=int(kind is not None))

    def log(self, step: int, metrics: Metrics) -> None:
        """Charts run along `step`. The service drops a row whose own step is behind its last, as after a
        resume from an older checkpoint, so such a row takes the next free one.
        """
        if self._remote:
            with self._forgiving():
                self._remote.log({**metrics, "step": step}, step=step if step >= self._remote.step else None)

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._remote = None
            logger.warning(f"The run goes on without Weights & Biases: {error}")


def _open(run: RunFolder, config: dict[str, Any]) -> Any:
    import wandb

    created = str(run.read_record()["created"])
    return wandb.init(
        **config["wandb"],
        id=hashlib.sha256(f"{created} {config['seed']}".encode()).hexdigest()[:16],
        resume="allow",
        reinit="create_new",  # beside any run of the caller's
        name=run.path.name,
        group=config["name"],
        tags=config["tags"],
        config=without_secrets(config),
        dir=run.path,
        # Its metadata holds the command line.
        settings=wandb.Settings(console="off", quiet=True, x_disable_meta=bool(secrets_in(config))),
    )
