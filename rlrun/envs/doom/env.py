"""A Doom scenario as a Gymnasium env."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from vizdoom import Button, GameVariable

from rlrun.core.errors import SimulatorCrash
from rlrun.core.records import Array
from rlrun.core.values import read_keywords
from rlrun.envs.actions import check_action
from rlrun.envs.doom.camera import Camera
from rlrun.envs.doom.config import FRAME_SHAPE, FRAME_STACK, TICS_PER_SECOND, WHY_NO_RESEEDING, DoomConfig
from rlrun.envs.doom.engine import ENGINE_FAULTS, Engine
from rlrun.envs.preprocessing import AreaResize, FrameStack, draw_noops

# The mean grey level above which a frame counts as showing a fireball.
FIREBALL_BRIGHTNESS = 120
_PYTHON_STATE = "_tics", "_counts", "_life_steps", "_health", "_kills", "_frame", "_stack"


def make_doom_env(render_mode: str | None = None, **options: Any) -> DoomEnv:
    """The entry point of the registered Gymnasium ids."""
    return DoomEnv(DoomConfig(**read_keywords(DoomConfig, options)), render_mode)


class DoomEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 17.5, "stacked_frames": True}  # noqa: RUF012

    def __init__(self, config: DoomConfig, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.metadata = {
            **self.metadata,
            "render_fps": TICS_PER_SECOND / config.frame_skip,
            "why_no_reseeding": WHY_NO_RESEEDING,
        }
        self.observation_space = config.observation_space
        self.action_space = gymnasium.spaces.Discrete(config.spec.num_actions)
        self._config = config
        self._episode_tics = config.episode_tics()
        self._resize = AreaResize((120, 160), FRAME_SHAPE)
        self._stack = FrameStack(FRAME_STACK)
        self._camera = Camera(config) if render_mode else None
        try:
            self._engine = Engine(config.path, config.skill, camera=False)
        except ENGINE_FAULTS as error:
            raise SimulatorCrash(f"the Doom engine did not start ({error})") from error
        self._game = self._engine.game
        buttons = self._game.get_available_buttons()
        self._presses = np.eye(len(buttons)).tolist()
        self._no_press = [0.0] * len(buttons)
        self._needs_ammo = np.array([button == Button.ATTACK for button in buttons])
        self._frame = np.zeros(FRAME_SHAPE, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._tics = 0
        self._counts = dict.fromkeys(("kills", "deaths", "hits", "fireball", "lifespan"), 0)
        try:
            self._start_life(draw_noops(self.np_random, options, default_limit=0))
            self._look()
            return self._observation(self._stack.reset(self._frame)), self._info()
        except ENGINE_FAULTS as error:
            raise SimulatorCrash(f"the Doom engine died ({error})") from error

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        check_action(action, len(self._presses))
        try:
            reward, terminated = self._play(self._presses[action])
            self._look()
            self._counts["fireball"] += int(self._frame.sum()) > FIREBALL_BRIGHTNESS * self._frame.size
            truncated = self._tics >= self._episode_tics and not terminated
            return (
                self._observation(self._stack.push(self._frame)),
                reward,
                terminated,
                truncated,
                self._info(),
            )
        except ENGINE_FAULTS as error:
            raise SimulatorCrash(f"the Doom engine died ({error})") from error

    def render(self) -> Any:
        if not self._camera:
            return None
        try:
            return self._camera.picture(self._engine.life, self._game.is_episode_finished())
        except ENGINE_FAULTS as error:
            raise SimulatorCrash(f"the Doom engine died ({error})") from error

    def save_snapshot(self) -> Any:
        """It asks nothing of the engine."""
        return self._engine.life, self.np_random, {name: getattr(self, name) for name in _PYTHON_STATE}

    def load_snapshot(self, state: Any) -> None:
        life, self.np_random, attributes = state
        vars(self).update(attributes)
        try:
            self._engine.catch_up(life, len(life.moves))
        except ENGINE_FAULTS as error:
            raise SimulatorCrash(f"the Doom engine died ({error})") from error

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        self._engine.close()

    def _start_life(self, noops: int = 0) -> None:
        seed, god = int(self.np_random.integers(2**31)), bool(self._config.god)
        self._engine.new_game(seed, god)
        if noops:
            self._engine.move(self._no_press, noops * self._config.frame_skip)
            if self._game.is_episode_finished():
                self._engine.new_game(seed, god)
        self._life_steps = 0
        self._health = self._game.get_game_variable(GameVariable.HEALTH)
        self._kills = self._game.get_game_variable(GameVariable.KILLCOUNT)

    def _play(self, buttons: list[float]) -> tuple[float, bool]:
        """Make one move and keep the counters. Returns the reward, and whether the game is over."""
        game, counts = self._game, self._counts
        tics = max(1, min(self._config.frame_skip, self._episode_tics - self._tics))
        game_reward = self._engine.move(buttons, tics)
        self._tics += tics
        self._life_steps += 1
        health = game.get_game_variable(GameVariable.HEALTH)
        kills = game.get_game_variable(GameVariable.KILLCOUNT)
        hit = health < self._health
        counts["hits"] += hit
        counts["kills"] += int(kills - self._kills)
        counts["lifespan"] = max(counts["lifespan"], self._life_steps)
        self._health, self._kills = health, kills

        over = game.is_episode_finished()
        if over and game.is_player_dead():
            counts["deaths"] += 1
            if self._config.respawn:
                self._start_life()
                over = False
        return (float(-hit) if self._config.reward == "hits" else game_reward), over

    def _look(self) -> None:
        # A finished game has no screen, so its last frame stands.
        if (state := self._game.get_state()) is not None:
            self._frame = self._resize(state.screen_buffer)

    def _observation(self, frames: Array) -> Any:
        if not self._config.time_feature:
            return frames
        return {"image": frames, "time": np.array([min(self._tics / self._episode_tics, 1)], np.float32)}

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {name: self._counts[name] for name in self._config.counters}
        if self._config.scenario == "defend_the_line":
            has_ammo = self._game.get_game_variable(GameVariable.AMMO2) > 0
            info["action_mask"] = (~self._needs_ammo | has_ammo).astype(np.int8)
        return info


# Gymnasium reads the render modes from the entry point, before it makes the env.
make_doom_env.metadata = DoomEnv.metadata  # type: ignore[attr-defined]
