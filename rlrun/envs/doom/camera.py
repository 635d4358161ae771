"""Full-size pictures of a game, from a second engine that replays it, so recording changes no observation."""

import numpy as np

from rlrun.core.records import Array
from rlrun.envs.doom.config import DoomConfig
from rlrun.envs.doom.engine import Engine, Life


class Camera:
    """Its engine starts only when a picture is wanted: some libraries ask to render and never do."""

    def __init__(self, config: DoomConfig) -> None:
        self._config = config
        self._engine: Engine | None = None

    def picture(self, life: Life, finished: bool) -> Array:
        """Uint8 [480, 640, 3]. A finished game has no screen, so its last picture stands."""
        if self._engine is None:
            self._engine = Engine(self._config, camera=True)
        self._engine.catch_up(life, len(life.moves) - finished)
        state = self._engine.game.get_state()
        return np.zeros((480, 640, 3), np.uint8) if state is None else state.screen_buffer

    def close(self) -> None:
        if self._engine:
            self._engine.close()
            self._engine = None
