from collections import defaultdict
from time import perf_counter


class Stopwatch:
    """Splits elapsed time between named activities."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._last = perf_counter()

    def lap(self, activity: str) -> None:
        """Charge the time since the last lap to `activity`."""
        now = perf_counter()
        self.seconds[activity] += now - self._last
        self._last = now
