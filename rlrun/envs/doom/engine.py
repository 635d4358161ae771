"""One ViZDoom process: set up, started and ended so that it leaves nothing behind."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

import vizdoom

from rlrun.core.errors import EnvError
from rlrun.envs import janitor
from rlrun.envs.doom.scenario import load_scenario

ENGINE_FAULTS = (
    vizdoom.ViZDoomUnexpectedExitException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.ViZDoomErrorException,
    vizdoom.MessageQueueException,
    vizdoom.SharedMemoryException,
)


class Engine:
    """A running game. With `camera` it draws 640×480 in colour, otherwise 160×120 in grey."""

    def __init__(self, scenario: Path, skill: int | None, camera: bool) -> None:
        self.game = game = load_scenario(scenario)
        if skill is not None:
            game.set_doom_skill(skill)
        game.set_mode(vizdoom.Mode.PLAYER)
        game.set_window_visible(False)
        game.set_sound_enabled(False)
        game.set_audio_buffer_enabled(False)
        game.set_automap_buffer_enabled(False)
        game.set_depth_buffer_enabled(False)
        game.set_labels_buffer_enabled(False)
        game.set_render_screen_flashes(True)
        # The renderer carries the weapon's sway from one game into the next, so with bobbing on, an
        # episode's pixels would depend on the episode before it and could not be replayed.
        game.add_game_args("+movebob 0")
        # At the engine's own time-out there is no last frame to bootstrap from, so the env counts tics.
        game.set_episode_timeout(0)
        resolution, form = vizdoom.ScreenResolution, vizdoom.ScreenFormat
        game.set_screen_resolution(resolution.RES_640X480 if camera else resolution.RES_160X120)
        game.set_screen_format(form.RGB24 if camera else form.GRAY8)

        self._folder = janitor.new_scratch_folder("engine-")
        try:
            game.set_doom_config_path(str(self._folder / "engine.ini"))
            game.set_vizdoom_path(str(self._write_launcher()))
            game.init()
        except BaseException:
            janitor.sweep(self._folder)
            raise
        janitor.unlink_shared_memory(game.get_instance_id())

    def new_game(self, seed: int, god: bool) -> None:
        self.game.set_seed(seed)
        self.game.new_episode()
        if god:
            self.game.send_game_command("god")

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

    def close(self) -> None:
        with contextlib.suppress(*ENGINE_FAULTS):
            self.game.close()
        janitor.sweep(self._folder)
