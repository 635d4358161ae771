from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import vizdoom
from gymnasium import spaces

from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.options import Bounds, Count
from rlrun.core.records import ActionSpec, EnvSpec
from rlrun.envs.config import AnyEnv, EnvConfig
from rlrun.envs.doom.scenario import load_scenario
from rlrun.envs.spaces import ObservationCodec

FRAME_SHAPE = (48, 64)
FRAME_STACK = 4
TICS_PER_SECOND = 35
DEFAULT_EPISODE_LENGTH = 1000
WHY_NO_RESEEDING = "the Doom engine takes a seed only when a life starts"

# The single-player scenarios that ViZDoom ships with all their files.
SCENARIOS = (
    "basic",
    "basic_audio",
    "basic_notifications",
    "deadly_corridor",
    "deathmatch",
    "defend_the_center",
    "defend_the_line",
    "freedoom1",
    "freedoom2",
    "health_gathering",
    "health_gathering_supreme",
    "learning",
    "my_way_home",
    "predict_position",
    "rocket_basic",
    "simpler_basic",
    "take_cover",
)

_COMMON_RULES: dict[str, Any] = {"god": False, "respawn": False, "time_feature": False, "reward": "game"}
_SCENARIO_RULES: dict[str, dict[str, Any]] = {
    "take_cover": {"episode_length": 1000, "respawn": True, "reward": "hits"},
    "defend_the_line": {
        "episode_length": 1000,
        "god": True,
        "respawn": True,
        "skill": 3,
        "time_feature": True,
    },
}
_SCENARIO_COUNTERS = {
    "take_cover": ("deaths", "hits", "fireball"),
    "defend_the_line": ("kills", "deaths", "lifespan"),
}


@dataclass(frozen=True, kw_only=True)
class DoomConfig(EnvConfig):
    """An option left at None follows the scenario."""

    scenario: str | None = None
    config_path: Path | None = None  # replaces the shipped file; `scenario` still picks the rules
    episode_length: Count | None = None
    frame_skip: Count = 2
    skill: Annotated[int, Bounds(1, 5)] | None = None
    god: bool | None = None
    respawn: bool | None = None
    time_feature: bool | None = None
    reward: Literal["hits", "game"] | None = None

    def __post_init__(self) -> None:
        if self.scenario is None and self.config_path is None:
            raise UsageError("env=doom needs env.config_path=FILE.cfg.")
        if self.scenario is not None and self.scenario not in SCENARIOS:
            raise UsageError(
                f"env.scenario={self.scenario} is unknown.{nearest_match(self.scenario, SCENARIOS)}\n"
                f"Allowed: {', '.join(SCENARIOS)}."
            )
        for key, value in (_COMMON_RULES | _SCENARIO_RULES.get(self.scenario or "", {})).items():
            if getattr(self, key) is None:
                object.__setattr__(self, key, value)

    @property
    def label(self) -> str:
        return self.path.stem

    @property
    def family(self) -> str:
        return "doom"

    @property
    def path(self) -> Path:
        return Path(self.config_path or Path(vizdoom.scenarios_path, f"{self.scenario}.cfg")).absolute()

    @property
    def counters(self) -> tuple[str, ...]:
        return _SCENARIO_COUNTERS.get(self.scenario or "", ("kills", "deaths", "hits", "lifespan"))

    @property
    def observation_space(self) -> spaces.Space[Any]:
        image = spaces.Box(0, 255, (FRAME_STACK, *FRAME_SHAPE), np.uint8)
        if self.time_feature:
            return spaces.Dict({"image": image, "time": spaces.Box(0, 1, (1,), np.float32)})
        return image

    def episode_tics(self) -> int:
        if self.episode_length:
            return self.episode_length * self.frame_skip
        return load_scenario(self.path).get_episode_timeout() or DEFAULT_EPISODE_LENGTH * self.frame_skip

    def make(self, render: bool = False) -> AnyEnv:
        from rlrun.envs.doom.env import DoomEnv

        return DoomEnv(self, "rgb_array" if render else None)

    def describe(self) -> EnvSpec:
        if not self.path.is_file():
            neighbours = [str(path) for path in self.path.parent.glob("*.cfg")]
            raise UsageError(
                f"env.config_path={self.path} is not a file. It takes a ViZDoom .cfg file."
                f"{nearest_match(str(self.path), neighbours)}"
            )
        buttons = load_scenario(self.path).get_available_buttons()
        return EnvSpec(
            observation=ObservationCodec(self.observation_space, stacked=True).specs,
            actions=ActionSpec(tuple(button.name for button in buttons)),
            has_noop=True,
            counters=self.counters,
            steps_per_second=TICS_PER_SECOND / self.frame_skip,
            memory_bytes=25_000_000,
            why_no_reseeding=WHY_NO_RESEEDING,
        )

    def warnings(self) -> list[str]:
        if self.god and self.reward == "hits":
            return ["env.god=true with env.reward=hits leaves the reward constant: nothing can cost health."]
        if self.scenario == "take_cover" and self.reward == "game" and (self.god or self.respawn):
            option = "env.god=true" if self.god else "env.respawn=true"
            return [
                f"{option} with env.reward=game leaves the reward constant: take_cover pays for each tic "
                "alive, and play never ends early. Use env.reward=hits, or env.god=false env.respawn=false."
            ]
        return []

    def foreign_code(self) -> str | None:
        # Engine arguments can run console commands and write files.
        text = self.path.read_bytes() if self.config_path and self.path.is_file() else b""
        return f"the game_args in {self.path}" if re.search(rb"(?i)game_?args", text) else None
