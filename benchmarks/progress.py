"""Lets a long row go on where it was stopped. The runs that it has finished wait in results/."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rlrun.system.machine import usable_cores

RESULTS = Path(__file__).parent / "results"


class Progress:
    def __init__(self, row: str) -> None:
        self._path, self._lock = RESULTS / f"{row}.unfinished.json", threading.Lock()
        self._results = json.loads(self._path.read_text()) if self._path.exists() else {}

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self._path.unlink()

    def once(self, name: str, run: Callable[..., Any], *arguments: Any) -> Any:
        if name not in self._results:
            result = run(*arguments)
            with self._lock:
                self._results[name] = result
                self._path.write_text(json.dumps(self._results, indent=1) + "\n")
        return self._results[name]


def run_seeds(
    row: str, seeds: Mapping[str, Sequence[int]], run: Callable[[str, int], dict[str, Any]]
) -> dict[str, list[dict[str, Any]]]:
    """`run(name, seed)` for each name's seeds, one to a core."""
    with Progress(row) as progress, ThreadPoolExecutor(usable_cores()) as pool:
        runs = {
            name: [pool.submit(progress.once, f"{name} {seed}", run, name, seed) for seed in each]
            for name, each in seeds.items()
        }
        return {name: [started.result() for started in each] for name, each in runs.items()}
