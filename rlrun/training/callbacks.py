"""A caller's functions, which see each row before it is logged."""

from collections.abc import Sequence

from rlrun.context import Callback
from rlrun.core.errors import UsageError
from rlrun.core.records import Metrics


def run_callbacks(
    callbacks: Sequence[Callback], step: int, seconds: float, metrics: Metrics
) -> tuple[Metrics, bool]:
    """The metrics with any that were added, and whether a callback has returned False."""
    if not callbacks:
        return metrics, False
    row = {"step": step, "seconds": seconds, **metrics}
    answers = [callback(row) for callback in callbacks]
    logged = {name: _as_number(name, value) for name, value in row.items() if name not in ("step", "seconds")}
    # NumPy's False counts too, as from `row["loss"] < limit`.
    return logged, any(answer is not None and not answer for answer in answers)


def _as_number(name: str, value: object) -> float:
    try:
        return value if type(value) is int else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UsageError(f"A callback set {name!r} to {value!r}. A row holds only numbers.") from None
