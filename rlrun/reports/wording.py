"""Numbers as a person reads them."""

from collections.abc import Sequence


def number(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:.2f}"
    )


def interval(bounds: Sequence[float] | None) -> str:
    return " to ".join(map(number, bounds)) if bounds else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
