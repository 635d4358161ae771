from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, Literal

from ale_py import roms

from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.options import Bounds, Count, CountOrZero, Fraction
from rlrun.core.records import ActionSpec, EnvSpec
from rlrun.envs.atari.env import AtariEnv
from rlrun.envs.config import EnvConfig
from rlrun.envs.spaces import MIN_IMAGE_SIDE, describe_env

# ale-py ships these ROMs, but has no single-player mode for them.
MULTIPLAYER_ONLY = ("combat", "joust", "maze_craze", "warlords")
GAMES = tuple(game for game in roms.get_all_rom_ids() if game not in MULTIPLAYER_ONLY)

PROTOCOLS: dict[str, dict[str, Any]] = {
    "fast": {"frame_size": 64, "sticky_actions": 0.0},
    "nature": {"frame_size": 84, "sticky_actions": 0.0},
    "sticky": {"frame_size": 84, "sticky_actions": 0.25},
}


@dataclass(frozen=True, kw_only=True)
class AtariConfig(EnvConfig):
    DERIVED_FROM: ClassVar[dict[str, str]] = {"frame_size": "protocol", "sticky_actions": "protocol"}
    TRAINING_ONLY: ClassVar[dict[str, str]] = {"noops": "eval.noops or record.noops"}

    game: str
    protocol: Literal["fast", "nature", "sticky"] = "fast"
    frame_size: Annotated[int, Bounds(0, 160)] | None = None  # 0 keeps the whole 210×160 screen
    sticky_actions: Fraction | None = None
    frame_skip: Count = 4
    max_pool: bool = True
    frame_stack: Count = 4
    grayscale: bool = True
    noops: CountOrZero = 30
    clip_rewards: bool = True
    episodic_life: bool = True
    max_steps: Count | None = 27_000

    def __post_init__(self) -> None:
        if self.game not in GAMES:
            raise UsageError(
                f"env.game={self.game} is not a supported game.{nearest_match(self.game, GAMES)}"
            )
        for key, value in PROTOCOLS[self.protocol].items():
            if getattr(self, key) is None:
                object.__setattr__(self, key, value)
        if self.frame_size and self.frame_size < MIN_IMAGE_SIDE:
            raise UsageError(
                f"env.frame_size={self.frame_size} is too small. "
                f"Allowed: {MIN_IMAGE_SIDE} to 160, or 0 for the whole screen."
            )

    @property
    def label(self) -> str:
        return self.game

    @property
    def family(self) -> str:
        return "atari"

    def make(self, render: bool = False) -> AtariEnv:
        return AtariEnv(self, "rgb_array" if render else None)

    def describe(self) -> EnvSpec:
        env = self.make()
        return replace(
            describe_env(env),
            actions=ActionSpec(tuple(env.get_action_meanings())),
            has_noop=True,
            clip_rewards=self.clip_rewards,
            counters=("lives",),
            protocol=self._protocol_with_changes(),
            memory_bytes=2_000_000,
        )

    def _protocol_with_changes(self) -> str:
        """The protocol's name, then each option that departs from it, so no score passes for another."""
        standard = AtariConfig(game=self.game, protocol=self.protocol)
        changes = [
            f"{option.name}={str(value).lower()}"
            for option in fields(AtariConfig)
            if (value := getattr(self, option.name)) != getattr(standard, option.name)
            and option.name != "simulated"
        ]
        return f"{self.protocol} with {', '.join(changes)}" if changes else self.protocol
