"""Cleans up after a process, however it ends.

A process that starts simulators owns a scratch folder and a janitor: a small process in a session
of its own that waits for a pipe from the owner to close. Workers and Doom engines each leave a note
in the folder. When the pipe closes, the janitor kills those still noted, deletes the shared memory
that an engine may have left, and removes the folder.

This file also runs as the janitor's script, so it imports only the standard library.
"""

import atexit
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NOTE = "process.note"  # holds a process id, and after it an engine's command line
MARK = "RLRUN_WORKER"  # in the environment of a worker and of all that it starts: its folder
_SHARED_MEMORY_PREFIXES = ("ViZDoomMQDoom", "ViZDoomMQCtr", "ViZDoomSM")
# Time for workers to close their engines by themselves, which is safe even while one is starting.
_GRACE_SECONDS = 2.0

_folders_by_owner: dict[int, Path] = {}


def new_scratch_folder(prefix: str) -> Path:
    """An empty folder that will not outlive this process."""
    if os.getpid() not in _folders_by_owner:
        use_scratch_folder(_start_janitor())
    return Path(tempfile.mkdtemp(prefix=prefix, dir=_folders_by_owner[os.getpid()]))


def use_scratch_folder(folder: Path) -> None:
    """Work inside a folder that another process's janitor watches."""
    _folders_by_owner[os.getpid()] = folder


def sweep(folder: Path) -> None:
    """Kill each process noted in or below `folder`, and remove what it left."""
    for note in sorted(folder.rglob(NOTE), key=lambda path: len(path.parts)):
        with contextlib.suppress(FileNotFoundError, ValueError):
            pid, *arguments = note.read_text().split()
            if _is_noted_process(int(pid), note):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(int(pid), signal.SIGKILL)
            unlink_shared_memory(arguments[arguments.index("+viz_instance_id") + 1])
    shutil.rmtree(folder, ignore_errors=True)


def end_engines() -> None:
    """Kill those that this process has started itself."""
    if folder := _folders_by_owner.get(os.getpid()):
        for own in folder.glob("engine-*"):
            sweep(own)


def end_descendants(folder: Path) -> None:
    """Kill what the workers in or below `folder` have started, also in sessions of their own. Linux only."""
    mark = b"\0" + os.fsencode(f"{MARK}={folder}")
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) != os.getpid() and mark in b"\0" + (process / "environ").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)


def unlink_shared_memory(instance_id: str) -> None:
    """Remove an engine's names from /dev/shm. Processes that have them open keep working."""
    for prefix in _SHARED_MEMORY_PREFIXES:
        Path("/dev/shm", prefix + instance_id).unlink(missing_ok=True)


def _is_noted_process(pid: int, note: Path) -> bool:
    """Guards against an id that was reused, where /proc allows: noted processes carry their folder's name."""
    if sys.platform != "linux":
        return True
    try:
        return note.parent.name.encode() in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def _start_janitor() -> Path:
    janitor = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    assert janitor.stdout is not None
    with janitor.stdout:
        name = janitor.stdout.read()
    if not name:
        raise OSError("No temporary folder could be made. Point TMPDIR at a folder that can be written.")
    folder, owner = Path(os.fsdecode(name)), os.getpid()

    def dismiss() -> None:
        if os.getpid() == owner:
            sweep(folder)
            janitor.kill()
            janitor.wait()

    # This also keeps the pipe open for as long as the process lives.
    atexit.register(dismiss)
    return folder


def _serve() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    # Made here, so that there is no moment at which the folder exists without its janitor.
    folder = Path(tempfile.mkdtemp(prefix="rlrun-"))
    try:
        os.write(1, os.fsencode(folder))
        os.close(1)
        sys.stdin.buffer.read()
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline and list(folder.glob("worker-*")):
            time.sleep(0.05)
    finally:
        end_descendants(folder)
        sweep(folder)


if __name__ == "__main__":
    _serve()
