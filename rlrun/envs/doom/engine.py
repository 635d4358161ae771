"""One ViZDoom process, set up so that its games can be replayed."""

from dataclasses import dataclass, field, replace

import vizdoom

from rlrun.envs.doom.config import DoomConfig
from rlrun.envs.doom.sandbox import Sandbox

Move = tuple[list[float], int]  # the buttons, and for how many tics


@dataclass
class Life:
    """A game since its start. It is all that another engine needs to get to the same tic."""

    seed: int
    god: bool
    map: str | None = None  # where episodes draw one
    moves: list[Move] = field(default_factory=list)


class Engine:
    """A running game. With `camera` it draws 640×480 in colour, otherwise 160×120 in grey."""

    def __init__(self, config: DoomConfig, camera: bool) -> None:
        self.game = game = config.load_game()
        self.life = Life(seed=-1, god=False)  # none has begun
        if config.skill is not None:
            game.set_doom_skill(config.skill)
        game.set_mode(vizdoom.Mode.PLAYER)
        game.set_window_visible(False)
        game.set_sound_enabled(False)
        game.set_audio_buffer_enabled(config.hears and not camera)
        if config.hears:
            game.set_audio_buffer_size(config.frame_skip)
            game.set_audio_sampling_rate(vizdoom.SamplingRate.SR_44100)
            game.add_game_args("+snd_efx 0")  # OpenAL 1.19 aborts on the engine's reverb
        game.set_automap_buffer_enabled(False)
        game.set_depth_buffer_enabled(config.shows_depth and not camera)
        game.set_labels_buffer_enabled(False)
        game.set_render_screen_flashes(True)
        # The renderer carries the weapon's sway from one game into the next, so with bobbing on, an
        # episode's pixels would depend on the episode before it and could not be replayed.
        game.add_game_args("+movebob 0")
        if not config.DRAWS:
            game.add_game_args("-nodraw")
        # At the engine's own time-out there is no last frame to bootstrap from, so the env counts tics.
        game.set_episode_timeout(0)
        resolution, form = vizdoom.ScreenResolution, vizdoom.ScreenFormat
        game.set_screen_resolution(resolution.RES_640X480 if camera else resolution.RES_160X120)
        game.set_screen_format(form.RGB24 if camera else form.GRAY8)

        self._sandbox = Sandbox(game)
        try:
            game.init()
        except BaseException:
            self._sandbox.close()
            raise
        self._sandbox.started()

    def new_game(self, seed: int, god: bool, map_name: str | None) -> None:
        if map_name:
            self.game.set_doom_map(map_name)
        self.game.set_seed(seed)
        self.game.new_episode()
        if god:
            self.game.send_game_command("god")
        self.life = Life(seed, god, map_name)

    def move(self, buttons: list[float], tics: int) -> float:
        """Returns the game's reward."""
        self.life.moves.append((buttons, tics))
        return self.game.make_action(buttons, tics)

    def catch_up(self, life: Life, count: int) -> None:
        """Get to where `life` was after `count` moves. Only the last of them is drawn.

        The engine's own save and load would be quicker, but each moves the game on by two tics.
        """
        own, game = self.life, self.game
        if own != replace(life, moves=life.moves[: min(len(own.moves), count)]):
            self.new_game(life.seed, life.god, life.map)
        if missing := life.moves[len(self.life.moves) : count]:
            for buttons, tics in missing[:-1]:
                game.set_action(buttons)
                game.advance_action(tics, False)
            self.life.moves += missing[:-1]
            # Drawing also collects the rewards of the moves before, which must not fall to the next one.
            self.move(*missing[-1])

    def close(self) -> None:
        self._sandbox.close()
