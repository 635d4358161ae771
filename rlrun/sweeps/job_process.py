"""One job's process."""

import contextlib
import json
import signal
from pathlib import Path

from rlrun.core.errors import RlrunError
from rlrun.runs.files import write_whole, writing
from rlrun.runs.folder import JOB_LOG, RunFolder
from rlrun.sweeps.gpus import VISIBLE
from rlrun.sweeps.job_server import JobServer, Request
from rlrun.system.machine import CORES_VARIABLE
from rlrun.system.secrets import message_without_secrets
from rlrun.system.stopping import STOP_REQUEST

_STOPPED = 128  # exit statuses above it stand for a signal that rlrun handled


class JobProcess:
    def __init__(
        self, server: JobServer, run: Path, words: list[str], cores: int, gpu: str | None = None
    ) -> None:
        self.server, self.gpu = server, gpu
        self._run = RunFolder(run)
        self._created = self._run.read_record().get("created")
        self._asked_to_stop = False
        with writing(log := run / JOB_LOG):
            log.touch()
        environment = {CORES_VARIABLE: str(cores), **({VISIBLE: gpu} if gpu else {})}
        server.start(Request(["resume", str(run), "--json", *words], environment, log))

    def ask_to_stop(self) -> None:
        self._asked_to_stop = True
        self.server.process.send_signal(STOP_REQUEST)

    def has_ended(self) -> bool:
        return self.server.has_ended()

    def record_exit(self) -> None:
        """Waits for the process, and records a failure that the run could not record itself."""
        status, answer = self.server.wait()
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
