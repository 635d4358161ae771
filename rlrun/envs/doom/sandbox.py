"""Starts a ViZDoom engine in a scratch folder, so that it leaves nothing behind however it ends."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import vizdoom

from rlrun.core.errors import EnvError, SimulatorCrash
from rlrun.system import janitor

ENGINE_FAULTS = (
    vizdoom.ViZDoomUnexpectedExitException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.ViZDoomErrorException,
    vizdoom.MessageQueueException,
    vizdoom.SharedMemoryException,
)


class Sandbox:
    """Around a game that has not started. Its paths must be absolute."""

    def __init__(self, game: vizdoom.DoomGame) -> None:
        self._game = game
        self._folder = janitor.new_scratch_folder("engine-")
        game.set_doom_config_path(str(self._folder / "engine.ini"))
        game.set_vizdoom_path(str(self._write_launcher()))

    def started(self) -> None:
        janitor.unlink_shared_memory(self._game.get_instance_id())

    def close(self) -> None:
        with contextlib.suppress(*ENGINE_FAULTS):
            self._game.close()
        janitor.sweep(self._folder)

    def _write_launcher(self) -> Path:
        script = Path(__file__).with_name("launcher.py")
        command = [sys.executable, "-I", "-S", script, self._folder / janitor.NOTE, vizdoom.exe_path]
        launcher = self._folder / "launch"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        launcher.chmod(0o700)
        if not os.access(launcher, os.X_OK):
            raise EnvError(
                f"Programs cannot run from {self._folder}. Point TMPDIR at a folder where they can."
            )
        return launcher


@contextlib.contextmanager
def engine_faults(what: str = "died") -> Iterator[None]:
    """Turns them into a crash, which a restart and a replay may cure."""
    try:
        yield
    except ENGINE_FAULTS as error:
        raise SimulatorCrash(f"the Doom engine {what} ({error})") from error
