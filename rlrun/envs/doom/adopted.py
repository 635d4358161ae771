"""Gives ViZDoom's own Gymnasium envs the care that rlrun's get: checked WADs, and no files left behind."""

from typing import Any

import gymnasium
import vizdoom

from rlrun.envs.doom.sandbox import Sandbox, engine_faults
from rlrun.envs.doom.wads import settle_wads


def adopted(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """Any other env is given back as it is."""
    game = vars(env.unwrapped).get("game")
    waiting = isinstance(game, vizdoom.DoomGame) and not game.is_running()
    return _Adopted(env, game) if waiting else env


class _Adopted(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], game: Any) -> None:
        super().__init__(env)
        settle_wads(game, env.spec.id if env.spec else "This env", beside=None)
        self._game = game
        self._sandbox: Sandbox | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._sandbox = self._sandbox or Sandbox(self._game)
        with engine_faults():
            result = self.env.reset(seed=seed, options=options)
        self._sandbox.started()
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        with engine_faults():
            return self.env.step(action)

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
        self.env.close()
