"""Types for the fields of config dataclasses. The bounds are checked when a config is read."""

import math
from dataclasses import dataclass
from enum import Flag, auto
from typing import Annotated, ClassVar


@dataclass(frozen=True)
class Bounds:
    low: float = -math.inf
    high: float = math.inf
    above: bool = False  # `low` itself is not allowed

    def __contains__(self, value: float) -> bool:
        return (value > self.low if self.above else value >= self.low) and value <= self.high

    def __str__(self) -> str:
        low = f"above {self.low:g}" if self.above else f"of {self.low:g} or more"
        if self.high == math.inf:
            return low
        return f"{low}, at most {self.high:g}" if self.above else f"from {self.low:g} to {self.high:g}"


class Role(Flag):
    """What a key is free to do. One with no role is part of what a run is."""

    RESUME = auto()  # it may change on resume
    PLAY = auto()  # it may change for `eval` and `record`
    NO_BEARING = auto()  # on the score, so a report does not tell runs apart by it
    INCIDENTAL = RESUME | PLAY | NO_BEARING


Count = Annotated[int, Bounds(1)]
CountOrZero = Annotated[int, Bounds(0)]
Fraction = Annotated[float, Bounds(0, 1)]
Positive = Annotated[float, Bounds(0, above=True)]
NonNegative = Annotated[float, Bounds(0)]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of every config dataclass. It must import without torch, so it imports what it builds lazily."""

    # Keys whose value is filled in from another key, and is filled in anew when that one changes.
    DERIVED_FROM: ClassVar[dict[str, str]] = {}
