"""A Doom scenario as a Gymnasium env."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from vizdoom import GameVariable

from rlrun.config.parsing.values import read_keywords
from rlrun.core.records import Array, Arrays
from rlrun.envs.doom.camera import Camera
from rlrun.envs.doom.config import (
    FRAME_SHAPE,
    FRAME_STACK,
    POSITION,
    TICS_PER_SECOND,
    WHY_NO_RESEEDING,
    DoomConfig,
)
from rlrun.envs.doom.engine import Engine
from rlrun.envs.doom.hearing import BANDS, loudness
from rlrun.envs.doom.sandbox import engine_faults
from rlrun.envs.preprocessing import AreaResize, FrameStack, draw_noops

# The mean grey level above which a frame counts as showing a fireball.
FIREBALL_BRIGHTNESS = 120
_BUFFERS = {"image": "screen_buffer", "depth": "depth_buffer", "audio": "audio_buffer"}
_PYTHON_STATE = "_map", "_tics", "_counts", "_life_steps", "_health", "_kills", "_frames", "_stacks"


def make_doom_env(render_mode: str | None = None, **options: Any) -> DoomEnv:
    """The entry point of the registered Gymnasium ids."""
    return DoomEnv(DoomConfig(**read_keywords(DoomConfig, options)), render_mode)


class DoomEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 17.5, "stacked_frames": True}  # noqa: RUF012
    position_spec = POSITION

    def __init__(self, config: DoomConfig, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.metadata = {
            **self.metadata,
            "render_fps": TICS_PER_SECOND / config.frame_skip,
            "why_no_reseeding": WHY_NO_RESEEDING,
        }
        self.observation_space = config.observation_space
        self._controls = config.controls()
        self.action_space = self._controls.space
        self._config = config
        self._episode_tics = config.episode_tics()
        self._variables = config.shown_variables()
        self._resize = AreaResize((120, 160), FRAME_SHAPE)
        images = ["image", "depth"] if config.shows_depth else ["image"]
        self._frames: Arrays = {key: np.zeros(FRAME_SHAPE, np.uint8) for key in images}
        if config.hears:
            self._frames["audio"] = np.zeros(2 * BANDS, np.float32)
        self._stacks = {key: FrameStack(FRAME_STACK) for key in self._frames}
        self._camera = Camera(config) if render_mode else None
        with engine_faults("did not start"):
            self._engine = Engine(config, camera=False)
        self._game = self._engine.game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        maps = self._config.map
        self._map = maps[self.np_random.integers(len(maps))] if len(maps) > 1 else None
        self._tics = 0
        self._counts = dict.fromkeys(("kills", "deaths", "hits", "fireball", "lifespan"), 0)
        with engine_faults():
            self._start_life(draw_noops(self.np_random, options, default_limit=0))
            return self._observe(FrameStack.reset), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        buttons = self._controls.values(action)
        with engine_faults():
            reward, terminated = self._play(buttons)
            observation, frame = self._observe(FrameStack.push), self._frames["image"]
            self._counts["fireball"] += int(frame.sum()) > FIREBALL_BRIGHTNESS * frame.size
            truncated = self._tics >= self._episode_tics and not terminated
            return observation, reward, terminated, truncated, self._info()

    def render(self) -> Any:
        if not self._camera:
            return None
        with engine_faults():
            return self._camera.picture(self._engine.life, self._game.is_episode_finished())

    def hidden_state(self) -> tuple[float, float, float]:
        """For a critic: health, ammunition and the age of this life, each from 0 to about 1."""
        ammunition = self._game.get_game_variable(GameVariable.SELECTED_WEAPON_AMMO)
        age = self._life_steps * self._config.frame_skip / self._episode_tics
        return self._health / 100, ammunition / 50, age**0.5  # finer early on, where most lives end

    def read_position(self) -> tuple[float, float, int]:
        read = self._game.get_game_variable
        return read(GameVariable.POSITION_X), read(GameVariable.POSITION_Y), 0

    def save_snapshot(self) -> Any:
        """It asks nothing of the engine."""
        return self._engine.life, self.np_random, {name: getattr(self, name) for name in _PYTHON_STATE}

    def load_snapshot(self, state: Any) -> None:
        life, self.np_random, attributes = state
        vars(self).update(attributes)
        with engine_faults():
            self._engine.catch_up(life, len(life.moves))

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        self._engine.close()

    def _start_life(self, noops: int = 0) -> None:
        seed, god = int(self.np_random.integers(2**31)), bool(self._config.god)
        self._engine.new_game(seed, god, self._map)
        if noops:
            self._engine.move(self._controls.values(), noops * self._config.frame_skip)
            if self._game.is_episode_finished():
                self._engine.new_game(seed, god, self._map)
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

    def _observe(self, add: Callable[[FrameStack, Array], Array]) -> Any:
        # A finished game has no screen, so its last frames stand.
        if self._config.DRAWS and (state := self._game.get_state()) is not None:
            for key in self._frames:
                buffer = getattr(state, _BUFFERS[key])
                self._frames[key] = loudness(buffer) if key == "audio" else self._resize(buffer)
        parts = {key: add(stack, self._frames[key]) for key, stack in self._stacks.items()}
        if self._config.time_feature:
            parts["time"] = np.array([min(self._tics / self._episode_tics, 1)], np.float32)
        if self._variables:
            parts["variables"] = np.array(
                [self._game.get_game_variable(each) for each in self._variables], np.float32
            )
        return parts if len(parts) > 1 else parts["image"]

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {name: self._counts[name] for name in self._config.counters}
        if self._config.scenario == "defend_the_line":
            has_ammo = self._game.get_game_variable(GameVariable.AMMO2) > 0
            info["action_mask"] = self._controls.mask(has_ammo)
        return info


# Gymnasium reads the render modes from the entry point, before it makes the env.
make_doom_env.metadata = DoomEnv.metadata  # type: ignore[attr-defined]
