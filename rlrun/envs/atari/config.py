from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, Literal

from ale_py import roms

from rlrun.config.parsing.options import Bounds, Count, CountOrZero, Fraction
from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.records import ActionSpec, EnvSpec
from rlrun.envs.config import EnvConfig, with_action_names
from rlrun.envs.spaces.images import MIN_IMAGE_SIDE

# ale-py ships these ROMs, but has no single-player mode for them.
MULTIPLAYER_ONLY = ("combat", "joust", "maze_craze", "warlords")
GAMES = tuple(game for game in roms.get_all_rom_ids() if game not in MULTIPLAYER_ONLY)

PROTOCOLS: dict[str, dict[str, Any]] = {
    "fast": {"frame_size": 64, "sticky_actions": 0.0, "noops": 30},
    "nature": {"frame_size": 84, "sticky_actions": 0.0, "noops": 30},
    "sticky": {"frame_size": 84, "sticky_actions": 0.25, "noops": 0},
}
_EVALUATION_NOOPS = {"fast": [8, 0], "nature": [30], "sticky": [0]}
_NO_PART_OF_A_PROTOCOL = (
    *("simulated", "sum_info", "position", "cell_size", "uint8_images_only", "mask_from_observation"),
)


@dataclass(frozen=True, kw_only=True)
class AtariConfig(EnvConfig):
    DERIVED_FROM: ClassVar[dict[str, str]] = {
        "frame_size": "protocol",
        "sticky_actions": "protocol",
        "noops": "protocol",
        "frame_stack": "obs_type",
    }
    TRAINING_ONLY: ClassVar[dict[str, str]] = {"noops": "eval.noops or record.noops"}

    game: str
    protocol: Literal["fast", "nature", "sticky"] = "fast"
    frame_size: Annotated[int, Bounds(0, 160)] | None = None  # 0 keeps the whole 210×160 screen
    sticky_actions: Fraction | None = None
    frame_skip: Count = 4
    max_pool: bool = True
    frame_stack: Annotated[int, Bounds(1, 1000)] | None = None  # 4 screens, or the RAM once
    grayscale: bool = True
    noops: CountOrZero | None = None
    random_power_on: bool | None = None  # the episode's seed decides the console's own random numbers
    clip_rewards: bool = True
    episodic_life: bool = True
    max_steps: Count | None = 27_000
    mode: CountOrZero | None = None  # None is the game's default
    difficulty: CountOrZero | None = None
    full_action_space: bool = False
    obs_type: Literal["screen", "ram"] = "screen"
    fire_reset: bool = False

    def __post_init__(self) -> None:
        if self.game not in GAMES:
            raise UsageError(
                f"env.game={self.game} is not a supported game.{nearest_match(self.game, GAMES)}"
            )
        earlier = {"noops": 30} if self.revision == 1 else {}
        for key, value in (
            PROTOCOLS[self.protocol] | {"random_power_on": self.revision > 1} | earlier
        ).items():
            if getattr(self, key) is None:
                object.__setattr__(self, key, value)
        if self.frame_stack is None:
            object.__setattr__(self, "frame_stack", 1 if self.obs_type == "ram" else 4)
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

    def make(self, render: bool = False) -> Any:
        from rlrun.envs.atari.env import AtariEnv

        return AtariEnv(self, "rgb_array" if render else None)

    def without_frames(self, metric: str) -> EnvConfig | None:
        return None if self.wrappers else replace(self, obs_type="ram", frame_stack=1, max_pool=False)

    def evaluation_defaults(self) -> dict[str, Any]:
        return {"noops": _EVALUATION_NOOPS[self.protocol]} if self.revision > 1 else {}

    def modules(self) -> list[str]:
        return ["ale_py"]

    def describe(self) -> EnvSpec:
        with closing(self.make_wrapped()) as env:
            names = ActionSpec(tuple(env.get_wrapper_attr("get_action_meanings")()))
            spec = with_action_names(self._spec_of(env), names)
        return replace(
            spec,
            has_noop=True,
            clip_rewards=self.clip_rewards,
            counters=None if self.wrappers else ("lives",),
            protocol=self._protocol_with_changes(),
            limits={"return": (-21, 21)} if self.game == "pong" else {},
            memory_bytes=2_000_000,
            sturdy=not self.wrappers,
            well_behaved=not self.wrappers,
        )

    def _protocol_with_changes(self) -> str:
        """The protocol's name, then each option that departs from it, so no score passes for another."""
        standard = AtariConfig(game=self.game, protocol=self.protocol, revision=self.revision)
        changes = [
            f"{option.name}={value if option.name == 'wrappers' else str(value).lower()}"
            for option in fields(AtariConfig)
            if (value := getattr(self, option.name)) != getattr(standard, option.name)
            and option.name not in _NO_PART_OF_A_PROTOCOL
        ]
        return f"{self.protocol} with {', '.join(changes)}" if changes else self.protocol
