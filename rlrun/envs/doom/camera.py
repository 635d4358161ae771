"""Full-size pictures of a game, from a second engine that replays it, so filming changes no observation."""

from collections import deque

import numpy as np

from rlrun.core.records import Array
from rlrun.envs.doom.config import DoomConfig
from rlrun.envs.doom.engine import Engine


class Camera:
    """It only takes notes until a picture is wanted: some libraries ask to render and never do."""

    def __init__(self, config: DoomConfig) -> None:
        self._config = config
        self._engine: Engine | None = None
        self._unplayed_seed: int | None = None
        self._unplayed_moves: deque[tuple[list[float], int]] = deque()
        self._picture: Array = np.zeros((480, 640, 3), np.uint8)

    def note_new_game(self, seed: int) -> None:
        self._unplayed_seed = seed
        self._unplayed_moves.clear()

    def note_move(self, buttons: list[float], tics: int) -> None:
        self._unplayed_moves.append((buttons, tics))

    def picture(self) -> Array:
        """Uint8 [480, 640, 3]."""
        if self._engine is None:
            self._engine = Engine(self._config.path, self._config.skill, camera=True)
        if self._unplayed_seed is not None:
            self._engine.new_game(self._unplayed_seed, bool(self._config.god))
            self._unplayed_seed = None
            self._look(self._engine)
        while self._unplayed_moves:
            self._engine.game.make_action(*self._unplayed_moves.popleft())
            self._look(self._engine)
        return self._picture

    def close(self) -> None:
        if self._engine:
            self._engine.close()
            self._engine = None

    def _look(self, engine: Engine) -> None:
        # A finished game has no screen, so its last picture stands.
        if (state := engine.game.get_state()) is not None:
            self._picture = state.screen_buffer
