"""One job's process."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from rlrun.core.errors import RlrunError
from rlrun.runs.files import write_whole, writing
from rlrun.runs.folder import JOB_LOG, RunFolder
from rlrun.sweeps.gpus import VISIBLE
from rlrun.system.machine import CORES_VARIABLE
from rlrun.system.secrets import message_without_secrets
from rlrun.system.stopping import STOP_REQUEST

_PR_SET_PDEATHSIG = 1
_STOPPED = 128  # exit statuses above it stand for a signal that rlrun handled


class JobProcess:
    def __init__(self, run: Path, words: list[str], cores: int, gpu: str | None = None) -> None:
        self.gpu = gpu
        self._run = RunFolder(run)
        self._created = self._run.read_record().get("created")
        self._asked_to_stop = False
        self._answer = tempfile.TemporaryFile()  # noqa: SIM115
        prctl = getattr(ctypes.CDLL(None), "prctl", None)
        with writing(run / JOB_LOG), (run / JOB_LOG).open("ab") as log:
            self._process = subprocess.Popen(
                # -P keeps a module in the current folder from shadowing an installed one.
                [sys.executable, "-P", "-m", "rlrun", "resume", str(run), "--json", *words],
                stdin=subprocess.DEVNULL,
                stdout=self._answer,
                stderr=log,
                env={**os.environ, CORES_VARIABLE: str(cores), **({VISIBLE: gpu} if gpu else {})},
                start_new_session=True,
                # On Linux, a job whose sweep is killed saves a checkpoint and ends.
                preexec_fn=prctl and (lambda: prctl(_PR_SET_PDEATHSIG, STOP_REQUEST)),
            )

    def ask_to_stop(self) -> None:
        self._asked_to_stop = True
        self._process.send_signal(STOP_REQUEST)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def record_exit(self) -> None:
        """Waits for the process, and records a failure that the run could not record itself."""
        status = self._process.wait()
        with self._answer:
            self._answer.seek(0)
            answer = self._answer.read()
        with contextlib.suppress(RlrunError, OSError):
            self._hide_secrets_in_the_log()
        if not status or status > _STOPPED or (status < 0 and self._asked_to_stop):
            return
        error = f"Killed by {signal.Signals(-status).name}." if status < 0 else f"Ended with status {status}."
        with contextlib.suppress(ValueError, LookupError):
            error = json.loads(answer)["error"]["message"]
        # If the lock is taken, the run belongs to another process, and this job failed for that reason.
        with contextlib.suppress(RlrunError), self._run.locked():
            record = self._run.read_record()
            if record.get("status") != "finished" and record.get("created") == self._created:
                message = message_without_secrets(error, self._run.read_config().unchecked)
                self._run.update_record(status="failed", error=message)

    def _hide_secrets_in_the_log(self) -> None:
        """An env may print its arguments, or quote them in an error."""
        written = (log := self._run.path / JOB_LOG).read_text(errors="surrogateescape")
        if (safe := message_without_secrets(written, self._run.read_config().unchecked)) != written:
            write_whole(log, safe.encode(errors="surrogateescape"))
