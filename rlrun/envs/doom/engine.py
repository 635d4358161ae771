"""One ViZDoom process: set up, started and ended so that it leaves nothing behind."""

import contextlib
import os
import shlex
import sys
from dataclasses import dataclass, field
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


Move = tuple[list[float], int]  # the buttons, and for how many tics


@dataclass
class Life:
    """A game since its start. It is all that another engine needs to get to the same tic."""

    seed: int
    god: bool
    moves: list[Move] = field(default_factory=list)


class Engine:
    """A running game. With `camera` it draws 640×480 in colour, otherwise 160×120 in grey."""

    def __init__(self, scenario: Path, skill: int | None, camera: bool) -> None:
        self.game = game = load_scenario(scenario)
        self.life = Life(seed=-1, god=False)  # none has begun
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
        self.life = Life(seed, god)

    def move(self, buttons: list[float], tics: int) -> float:
        """Returns the game's reward."""
        self.life.moves.append((buttons, tics))
        return self.game.make_action(buttons, tics)

    def catch_up(self, life: Life, count: int) -> None:
        """Get to where `life` was after `count` moves. Only the last of them is drawn.

        The engine's own save and load would be quicker, but each moves the game on by two tics.
        """
        own, game = self.life, self.game
        if (own.seed, own.god, own.moves) != (life.seed, life.god, life.moves[: min(len(own.moves), count)]):
            self.new_game(life.seed, life.god)
        if missing := life.moves[len(self.life.moves) : count]:
            for buttons, tics in missing[:-1]:
                game.set_action(buttons)
                game.advance_action(tics, False)
            self.life.moves += missing[:-1]
            # Drawing also collects the rewards of the moves before, which must not fall to the next one.
            self.move(*missing[-1])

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
