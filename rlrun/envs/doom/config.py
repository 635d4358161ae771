from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import vizdoom
from gymnasium import spaces

from rlrun.config.parsing.options import Bounds, Count, Positive
from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.records import EnvSpec, PositionSpec
from rlrun.envs.config import AnyEnv, EnvConfig, with_action_names
from rlrun.envs.doom.controls import Controls
from rlrun.envs.doom.hearing import BANDS, check_openal
from rlrun.envs.doom.scenario import left_out, load_scenario, shipped_stand_in
from rlrun.envs.spaces.observations import ObservationCodec

FRAME_SHAPE = (48, 64)
FRAME_STACK = 4
TICS_PER_SECOND = 35
DEFAULT_EPISODE_LENGTH = 1000
POSITION = PositionSpec(cell_size=(32, 32))  # the player is that wide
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
# Shipped scenarios are played from the screen alone, with buttons that are simply pressed.
_SHIPPED_RULES: dict[str, Any] = {"delta_buttons": False, "depth": False, "variables": False, "audio": False}
_SCENARIO_RULES: dict[str, dict[str, Any]] = {
    "basic_audio": {"audio": True},  # only its sound gives the target away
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

    DRAWS: ClassVar[bool] = True

    scenario: str | None = None
    config_path: Path | None = None  # replaces the shipped file; `scenario` still picks the rules
    map: list[str] = field(default_factory=list)  # each episode draws one; none is the scenario's own
    episode_length: Count | None = None
    frame_skip: Count = 2
    skill: Annotated[int, Bounds(1, 5)] | None = None
    god: bool | None = None
    respawn: bool | None = None
    time_feature: bool | None = None
    reward: Literal["hits", "game"] | None = None
    depth: bool | None = None
    audio: bool | None = None
    variables: bool | None = None
    delta_buttons: bool | None = None
    combine_buttons: bool = False
    turn_degrees: list[Positive] = field(default_factory=lambda: [2.0, 8.0])  # of a delta button, each tic
    move_speeds: list[Positive] = field(default_factory=lambda: [25.0])  # 25 walks, and 50 runs

    def __post_init__(self) -> None:
        if self.scenario is None and self.config_path is None:
            raise UsageError("env=doom needs env.config_path=FILE.cfg.")
        if self.scenario is not None and self.scenario not in SCENARIOS:
            raise UsageError(
                f"env.scenario={self.scenario} is unknown.{nearest_match(self.scenario, SCENARIOS)}\n"
                f"Allowed: {', '.join(SCENARIOS)}."
            )
        if odd := [name for name in self.map if not re.fullmatch(r"\w+", name)]:
            raise UsageError(f"env.map={odd[0]} is not the name of a map, such as map02 or E1M2.")
        if not (self.turn_degrees and self.move_speeds):
            raise UsageError("env.turn_degrees and env.move_speeds each need at least one value.")
        rules = (
            _SHIPPED_RULES | _SCENARIO_RULES.get(self.scenario, {})
            if self.scenario
            else {"delta_buttons": True}
        )
        for key, value in (_COMMON_RULES | rules | ({"audio": False} if self.revision == 1 else {})).items():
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

    def load_game(self) -> vizdoom.DoomGame:
        return load_scenario(self.path, bool(self.delta_buttons), self.map)

    @cached_property
    def shows_depth(self) -> bool:
        return self.load_game().is_depth_buffer_enabled() if self.depth is None else self.depth

    @cached_property
    def hears(self) -> bool:
        return self.load_game().is_audio_buffer_enabled() if self.audio is None else self.audio

    def shown_variables(self) -> list[vizdoom.GameVariable]:
        listed = self.load_game().get_available_game_variables()
        if self.variables and not listed:
            raise UsageError(f"env.variables=true needs available_game_variables in {self.path}.")
        return [] if self.variables is False else listed

    def controls(self) -> Controls:
        buttons = self.load_game().get_available_buttons()
        return Controls(buttons, self.combine_buttons, self.turn_degrees, self.move_speeds)

    @property
    def observation_space(self) -> spaces.Space[Any]:
        image = spaces.Box(0, 255, (FRAME_STACK, *FRAME_SHAPE), np.uint8)
        parts: list[tuple[str, spaces.Space[Any]]] = [("image", image)]
        if self.shows_depth:
            parts.append(("depth", image))
        if self.hears:
            parts.append(("audio", spaces.Box(0, np.inf, (FRAME_STACK, 2 * BANDS), np.float32)))
        if self.time_feature:
            parts.append(("time", spaces.Box(0, 1, (1,), np.float32)))
        if variables := self.shown_variables():
            parts.append(("variables", spaces.Box(-np.inf, np.inf, (len(variables),), np.float32)))
        return spaces.Dict(parts) if len(parts) > 1 else image

    def episode_tics(self) -> int:
        if self.episode_length:
            return self.episode_length * self.frame_skip
        return self.load_game().get_episode_timeout() or DEFAULT_EPISODE_LENGTH * self.frame_skip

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
        actions = self.controls().spec
        if self.hears:
            check_openal(self.label)
        if self.wrappers:
            spec = with_action_names(super().describe(), actions)
        else:  # no engine need start
            parts = ObservationCodec(self.observation_space, True, self.reading).specs
            spec = EnvSpec(observation=parts, actions=actions, reading=self.reading, well_behaved=True)
        return replace(
            spec,
            has_noop=True,
            privileged={"hidden_state": 3},
            limits={f"info/{name}": (0, math.inf) for name in self.counters},
            position=POSITION,
            counters=None if self.wrappers else self.counters,
            steps_per_second=TICS_PER_SECOND / self.frame_skip,
            memory_bytes=25_000_000,
            sturdy=not self.wrappers,
            has_engines=True,
            why_no_reseeding=WHY_NO_RESEEDING,
        )

    def without_frames(self, metric: str) -> EnvConfig | None:
        if self.wrappers or metric == "info/fireball" or type(self) is not DoomConfig:
            return None
        return _Undrawn(**{each.name: getattr(self, each.name) for each in fields(self)})

    def warnings(self) -> list[str]:
        return [*self._about_the_file(), *self._about_the_reward()]

    def _about_the_file(self) -> Iterator[str]:
        if not self.config_path:
            return
        shown = bool(self.delta_buttons), self.shows_depth, self.variables is not False, self.hears
        if missed := left_out(self.path, *shown):
            yield f"Of what {self.path.name} asks for, rlrun leaves out: {'; '.join(missed)}."
        if wad := shipped_stand_in(self.path, self.map):
            yield f"No {wad.name} lies beside {self.path.name}, so ViZDoom's own {wad.name} is played."

    def _about_the_reward(self) -> list[str]:
        if self.god and self.reward == "hits":
            return ["env.god=true with env.reward=hits leaves the reward constant: nothing can cost health."]
        if self.scenario == "take_cover" and self.reward == "game" and (self.god or self.respawn):
            option = "env.god=true" if self.god else "env.respawn=true"
            return [
                f"{option} with env.reward=game leaves the reward constant: take_cover pays for each tic "
                "alive, and play never ends early. Use env.reward=hits, or env.god=false env.respawn=false."
            ]
        return []

    def modules(self) -> list[str]:
        return ["vizdoom"]

    def data_files(self) -> list[Path]:
        game = self.load_game()
        return [
            *super().data_files(),
            self.path,
            *map(Path, filter(None, (game.get_doom_game_path(), game.get_doom_scenario_path()))),
        ]

    def foreign_code(self) -> str | None:
        # Engine arguments can run console commands and write files.
        text = self.path.read_bytes() if self.config_path and self.path.is_file() else b""
        return (
            f"the game_args in {self.path}" if re.search(rb"(?i)game_?args", text) else super().foreign_code()
        )


@dataclass(frozen=True, kw_only=True)
class _Undrawn(DoomConfig):
    """The same game with a black screen."""

    DRAWS: ClassVar[bool] = False
