"""Starts rlrun and its peer as a user would: each run a process of its own, in an empty folder."""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from rlrun.runs.logs import read_rows

NO_EXTRAS = ("eval.episodes=0", "record.episodes=0")
PEER = Path(__file__).with_name("sb3_peer.py")


class Run:
    """A process that logs metrics.jsonl and episodes.jsonl into `folder`."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self.folder = folder
        self.started_at = time.monotonic()
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self._errors, text=True, cwd=folder.parent
        )

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started_at

    def rows(self, log: str) -> list[dict[str, Any]]:
        path = self.folder / f"{log}.jsonl"
        return list(read_rows(path)) if path.exists() else []

    def errors(self) -> str:
        self._errors.seek(0)
        return self._errors.read()

    def finish(self, timeout: float | None = None) -> str:
        output, _ = self.process.communicate(timeout=timeout)
        if self.process.returncode:
            raise RuntimeError(f"{self.process.args!r} failed:\n{self.errors()}")
        return output

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def end_with_children(self) -> None:
        """The peer's Doom engines would outlive it, and leave their shared memory behind."""
        children = psutil.Process(self.process.pid).children(True) if self.process.poll() is None else []
        self.process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    def steps_per_second(self) -> float:
        """Over all updates but the first, which warms up."""
        self.finish()
        first, *_, last = self.rows("metrics")
        return (last["step"] - first["step"]) / (last["seconds"] - first["seconds"])

    def evaluation(self) -> dict[str, Any]:
        self.finish()
        return final_evaluation(self.folder)


def final_evaluation(folder: Path) -> dict[str, Any]:
    evaluations = (json.loads(path.read_text()) for path in folder.glob("eval/train_*.json"))
    return max(evaluations, key=lambda evaluation: evaluation["step"])


def rlrun_command(*words: str) -> list[str]:
    return [sys.executable, "-m", "rlrun", *words]


@contextlib.contextmanager
def _running(command: list[str], folder_flag: str) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "run")
        run = Run([*command, f"{folder_flag}={folder}"], folder)
        try:
            yield run
        finally:
            run.kill()


def rlrun_train(*words: str) -> contextlib.AbstractContextManager[Run]:
    return _running(rlrun_command("train", *words), "run_dir")


@contextlib.contextmanager
def checked_out(commit: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield folder


def released_train(folder: str, *words: str) -> contextlib.AbstractContextManager[Run]:
    return _running(["env", f"PYTHONPATH={folder}", *rlrun_command("train", *words)], "run_dir")


@contextlib.contextmanager
def peer_train(*words: str) -> Iterator[Run]:
    with _running([sys.executable, str(PEER), *words], "--folder") as run:
        try:
            yield run
        finally:
            run.end_with_children()


def peak_bytes(run: Run) -> int:
    """Over all its processes, with each shared page counted once."""
    peak = 0
    while run.process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            main = psutil.Process(run.process.pid)
            peak = max(
                peak, sum(each.memory_full_info().pss for each in [main, *main.children(recursive=True)])
            )
        time.sleep(0.2)
    return peak
