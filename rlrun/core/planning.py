"""What planners and models of a game hand to one another.

Axes: C copies of the game, K the options at a decision, L steps. Each copy has one agent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rlrun.core.records import Array, EnvSpec, EpisodeStart, Observation

GameState = Any  # only the model that gave it out can read it


@dataclass(frozen=True)
class Position:
    """Where a live game stands."""

    start: EpisodeStart
    actions: Array  # [L, 1, ...], since the start
    observation: Observation  # [1, 1, ...]


@dataclass(frozen=True, slots=True)
class ImaginedStep:
    """A copy that did not move keeps its observation, and has no reward and no flag."""

    observation: Observation  # [C, 1, ...]
    reward: Array  # [C], unclipped
    terminated: Array  # [C] bool: nothing more is to be earned, in the game or in this life
    truncated: Array  # [C] bool


class Model(Protocol):
    """Up to `width` copies of a game, stepped apart from the live one."""

    spec: EnvSpec
    width: int
    foresight: bool  # copies share the live game's random numbers
    chance: bool  # a move can have several outcomes

    def state_at(self, position: Position) -> GameState:
        """The root to plan from."""

    def copy(self, states: Sequence[GameState], seeds: Sequence[int]) -> Observation:
        """Replace the copies with C new ones. Each draws any chances from its seed."""

    def step(self, action: Array, moving: Array) -> ImaginedStep:
        """`action` is [C, 1, ...], and `moving` [C] bool. A copy that has ended must not move."""

    def states(self, rows: Sequence[int]) -> list[GameState]:
        """Of copies that have not ended."""

    def picture(self) -> Array:
        """Uint8 [height, width, 3], of the first copy."""


@dataclass(frozen=True)
class Line:
    """An imagined way to go on from the root."""

    seed: int
    actions: Array  # [L, ...]
    worth: float


@dataclass(frozen=True)
class Plan:
    """What a search found."""

    root: GameState
    options: Array  # [K, ...] actions
    values: Array  # [K]; NaN for an option that was not tried
    visits: Array  # [K]
    lines: dict[int, Line]  # the best that was found after each tried option
    chosen: int
