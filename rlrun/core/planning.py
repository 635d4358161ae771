"""What planners and models of a game hand to one another.

Axes: C copies of the game, K the options at a decision, L steps. Each copy has one agent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rlrun.core.records import Array, EnvSpec, EpisodeStart, Observation, Step

GameState = Any  # only the model that gave it out can read it


@dataclass(frozen=True)
class Position:
    """Where a live game stands."""

    start: EpisodeStart
    actions: Array  # [L, 1, ...], since the start
    observation: Observation  # [1, 1, ...]


class Steppable(Protocol):
    """What an agent can play in: envs, or a model's copies."""

    spec: EnvSpec
    observation: Observation  # it is replaced, and never changed in place

    def step(self, action: Array, moving: Array | None = None) -> Step:
        """Take [B, N, ...] actions in each env that is in an episode, or in those of them in [B] `moving`."""


class Model(Steppable, Protocol):
    """Up to `width` copies of a game, stepped apart from the live one."""

    width: int
    foresight: bool  # copies share the live game's random numbers
    stochastic: bool  # a move can have several outcomes

    def state_at(self, position: Position) -> GameState:
        """The root to plan from."""

    def copy(self, states: Sequence[GameState], seeds: Sequence[int]) -> None:
        """Replace the copies with C new ones. Each draws any random numbers from its seed."""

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
