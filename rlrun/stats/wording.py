"""Numbers as a person reads them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence


def number(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:.2f}"
    )


def interval(bounds: Sequence[float] | None) -> str:
    if not bounds:
        return ""
    low, high = map(number, bounds)
    if low == high and bounds[0] < bounds[1]:  # it needs more digits
        digits = max(1 - math.floor(math.log10(bounds[1] - bounds[0])), 0)
        low, high = (f"{each:,.{digits}f}" for each in bounds)
    return f"{low} to {high}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def with_counts(notes: Iterable[str], noun: str) -> list[str]:
    """Each note once. One that repeats says for how many."""
    return [note + f" ({counted(count, noun)})" * (count > 1) for note, count in Counter(notes).items()]


def first_few(names: Sequence[str], shown: int = 3) -> str:
    comma = "; " if any(", " in name for name in names) else ", "
    return comma.join(names[:shown]) + f" and {len(names) - shown:,} more" * (len(names) > shown)


def span(counts: Sequence[int]) -> str:
    """From the least to the most, or the one number if they are equal."""
    return " to ".join(f"{each:,}" for each in sorted({min(counts), max(counts)}))
