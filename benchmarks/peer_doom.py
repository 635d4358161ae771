"""take_cover under rlrun's rules, as a careful user of Stable-Baselines3 would write it.

The engine draws its smallest grey screen, OpenCV shrinks it, and nothing is kept for replays or videos.
"""

from pathlib import Path
from typing import Any

import cv2
import gymnasium
import numpy as np
import vizdoom

_STEPS, _TICS = 1000, 2


class TakeCover(gymnasium.Env[Any, Any]):
    observation_space = gymnasium.spaces.Box(0, 255, (4, 48, 64), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self) -> None:
        cv2.setNumThreads(1)
        self._game = game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "take_cover.cfg")))
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_screen_format(vizdoom.ScreenFormat.GRAY8)
        game.set_render_screen_flashes(True)
        game.set_window_visible(False)
        game.init()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = self._deaths = 0
        self._respawn()
        self._frames = [self._frame()] * 4
        return np.stack(self._frames), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game, before = self._game, self._health
        game.make_action([action == 0, action == 1], _TICS)
        self._health = game.get_game_variable(vizdoom.GameVariable.HEALTH)
        reward = -float(self._health < before)
        if game.is_episode_finished():
            self._deaths += 1
            self._respawn()
        self._steps += 1
        self._frames = [*self._frames[1:], self._frame()]
        return np.stack(self._frames), reward, False, self._steps == _STEPS, {"deaths": self._deaths}

    def close(self) -> None:
        self._game.close()

    def _respawn(self) -> None:
        self._game.set_seed(int(self.np_random.integers(2**31)))
        self._game.new_episode()
        self._health = self._game.get_game_variable(vizdoom.GameVariable.HEALTH)

    def _frame(self) -> Any:
        return cv2.resize(self._game.get_state().screen_buffer, (64, 48), interpolation=cv2.INTER_AREA)
