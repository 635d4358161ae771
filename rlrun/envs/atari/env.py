"""An Atari game as a Gymnasium env, with all its preprocessing in one step function."""

from __future__ import annotations

import math
from typing import Any

import gymnasium
import numpy as np
from ale_py import ALEInterface, ALEState, LoggerMode, roms

from rlrun.core.errors import UsageError
from rlrun.core.records import Array, PositionSpec
from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.atari.power_on import PowerOn
from rlrun.envs.preprocessing import AreaResize, FrameStack, draw_noops
from rlrun.envs.spaces.actions import check_action

FRAMES_PER_SECOND = 60
_NOOP = 0
_PYTHON_STATE = "_np_random", "_stack", "_steps", "_held", "_lives", "_unpaid"
_WHY_NO_RESEEDING = "without sticky actions, all its chance is in the game's memory. Use env.protocol=sticky"
_PYRAMID = PositionSpec(cell_size=(8, 8), has_rooms=True)
_ROOM_X_Y = [3, 42, 43]  # in the RAM of Montezuma's Revenge
_ROOM_WIDTH, _ROOM_HEIGHT = 160, 128


class AtariEnv(gymnasium.Env[Any, Any]):
    """An episode is a whole game with its true rewards. `info["life_lost"]` marks the ends of lives."""

    metadata = {"render_modes": ["rgb_array"], "stacked_frames": True}  # noqa: RUF012

    def __init__(self, config: AtariConfig, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": FRAMES_PER_SECOND / config.frame_skip}
        if not config.sticky_actions:
            self.metadata["why_no_reseeding"] = _WHY_NO_RESEEDING
        self._config = config
        self.position_spec = _PYRAMID if config.game == "montezuma_revenge" else None
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._ale = ale = ALEInterface()
        # ALE's own sticky actions do not survive a snapshot, so `step` draws them.
        ale.setFloat("repeat_action_probability", 0.0)
        ale.setInt("random_seed", 0)
        ale.loadROM(str(roms.get_rom_path(config.game)))
        self._choose_variant()
        self._first_state = ale.cloneState(include_rng=True)
        self._power_on = PowerOn(self._first_state) if config.random_power_on else None
        self._actions = ale.getLegalActionSet() if config.full_action_space else ale.getMinimalActionSet()
        self._action_codes = [action.value for action in self._actions]

        screen = ale.getScreenDims()
        frame = (config.frame_size, config.frame_size) if config.frame_size else screen
        colour = () if config.grayscale else (3,)
        self._grab = ale.getScreenGrayscale if config.grayscale else ale.getScreenRGB
        self._screen, self._earlier_screen = np.zeros((2, *screen, *colour), np.uint8)
        self._earlier_picture: Array | None = None
        self._screen_is_stale = False  # restoring a state leaves ALE's screen as it was
        self._resize = AreaResize(screen, frame) if config.frame_size else None
        self._reads_ram = config.obs_type == "ram"
        depth = config.frame_stack or 1
        self._stack = FrameStack(depth)
        shape = (depth * ale.getRAMSize(),) if self._reads_ram else (depth, *frame, *colour)
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self._fires = config.fire_reset and any(each.name == "FIRE" for each in ale.getMinimalActionSet())
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))

    def _choose_variant(self) -> None:
        ale, config = self._ale, self._config
        for key, wanted, offered, choose in (
            ("mode", config.mode, ale.getAvailableModes(), ale.setMode),
            ("difficulty", config.difficulty, ale.getAvailableDifficulties(), ale.setDifficulty),
        ):
            if wanted is None:
                continue
            if wanted not in offered:
                allowed = ", ".join(map(str, offered))
                raise UsageError(f"env.{key}={wanted} is not one of {config.game}'s.\nAllowed: {allowed}.")
            choose(wanted)

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self._actions]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        noops, state = draw_noops(self.np_random, options, self._config.noops or 0), self._first_state
        if self._power_on:
            state = self._power_on.with_seed(int(self.np_random.integers(1, 2**31)))
        self._new_game(state)
        for _ in range(noops):
            self._ale.act(_NOOP)
            if self._ale.game_over():
                self._new_game(state)
                break
        self._unpaid = self._press_fire() if self._fires else 0
        self._steps = 0
        self._held = _NOOP
        self._lives = self._ale.lives()
        self._earlier_picture = None
        return self._shaped(self._stack.reset(self._frame(pooled=False))), {"lives": self._lives}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        check_action(action, len(self._actions))
        ale, config = self._ale, self._config
        reward, pooled, self._unpaid = self._unpaid, False, 0
        self._earlier_picture = None
        for frames_left in range(config.frame_skip - 1, -1, -1):
            if not config.sticky_actions or self.np_random.random() >= config.sticky_actions:
                self._held = self._action_codes[action]
            if frames_left == 0 and config.max_pool:
                pooled = True
                if not self._screen_is_stale:
                    self._grab(self._earlier_screen)
                if self.render_mode:
                    self._earlier_picture = ale.getScreenRGB()
            reward += ale.act(self._held)
            self._screen_is_stale = False
            if terminated := ale.game_over():
                break
        if self._fires and config.episodic_life and not terminated and 0 < ale.lives() < self._lives:
            reward += sum(ale.act(_NOOP) for _ in range(config.frame_skip))
            reward, pooled, terminated = reward + self._press_fire(), False, ale.game_over()
        self._steps += 1
        truncated = not terminated and self._steps == config.max_steps
        lives, earlier_lives = ale.lives(), self._lives
        self._lives = lives
        info = {"lives": lives, "life_lost": config.episodic_life and lives < earlier_lives}
        return self._shaped(self._stack.push(self._frame(pooled))), float(reward), terminated, truncated, info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        picture = self._ale.getScreenRGB()
        # Some sprites are drawn on every other frame, and an even frame skip would never show them.
        return picture if self._earlier_picture is None else np.maximum(picture, self._earlier_picture)

    def read_position(self) -> tuple[int, int, int]:
        """In Montezuma's pyramid, whose floors have 3, 5, 7 and 9 rooms."""
        room, x, y = self._ale.getRAM()[_ROOM_X_Y].tolist()
        floor = math.isqrt(room + 1) - 1
        column = room - (floor + 1) ** 2 - floor  # 0 is the middle
        return column * _ROOM_WIDTH + x, y - floor * _ROOM_HEIGHT, room

    def save_snapshot(self) -> Any:
        # Only a step of one frame is pooled with the screen from before it.
        screen = self._earlier_screen if self._config.frame_skip == 1 else None
        if screen is not None and not self._screen_is_stale:
            self._grab(screen)
        emulator = self._ale.cloneState(include_rng=True)
        return emulator, screen, {name: getattr(self, name) for name in _PYTHON_STATE}

    def load_snapshot(self, state: Any) -> None:
        emulator, screen, attributes = state
        vars(self).update(attributes)
        self._ale.restoreState(emulator)
        self._screen_is_stale = True
        if screen is not None:
            self._earlier_screen[:] = screen

    def _new_game(self, state: ALEState) -> None:
        # A reset alone keeps traces of earlier games, which would stop an episode from replaying.
        self._ale.restoreState(state)
        self._ale.reset_game()
        self._screen_is_stale = False

    def _press_fire(self) -> int:
        """Actions 1 and 2 of the minimal set for a step each, as in Stable-Baselines3. Gives the reward."""
        actions = self._ale.getMinimalActionSet()[1:3]
        return sum(self._ale.act(action) for action in actions for _ in range(self._config.frame_skip))

    def _shaped(self, frames: Array) -> Array:
        return frames.ravel() if self._reads_ram else frames

    def _frame(self, pooled: bool) -> Array:
        if self._reads_ram:
            return self._ale.getRAM()
        self._grab(self._screen)
        if pooled:
            np.maximum(self._screen, self._earlier_screen, out=self._screen)
        return self._resize(self._screen) if self._resize else self._screen
