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
        if game.is_audio_buffer_enabled():
            game.add_game_args("+snd_efx 0")  # OpenAL 1.19 aborts on the engine's reverb
        self._game = game
        self._sandbox: Sandbox | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._sandbox = self._sandbox or Sandbox(self._game)
        with engine_faults():
            result = self.env.reset(seed=seed, options=options)
        self._sandbox.started()
        self._observation = result[0]
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        with engine_faults():
            observation, reward, terminated, truncated, info = self.env.step(action)
            # At a time-out ViZDoom sets both flags, and gives a black screen to bootstrap from.
            if terminated and truncated and not self._game.is_player_dead():
                return self._observation, reward, False, True, info
        self._observation = observation
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
        self.env.close()
