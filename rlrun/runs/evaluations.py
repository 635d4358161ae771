"""A run's eval/ folder: one file for each evaluation, with a TensorBoard file of the same name."""

import json
import re
from pathlib import Path
from typing import Any

from rlrun.runs.events import events_header, scalars_event, text_event
from rlrun.runs.files import FORMAT, numbered_names, remove, to_json, write_new, write_whole


class Evaluations:
    def __init__(self, run: Path) -> None:
        self._folder = run / "eval"
        self._tensorboard = run / "tensorboard"

    def save(self, evaluation: dict[str, Any], by_training: bool, kind: str = "") -> Path:
        step = evaluation["step"]
        content = to_json({"format": FORMAT, **evaluation}, indent=1)
        events = events_header() + scalars_event(step or 0, scalars_of(evaluation, by_training))
        if "cells" in evaluation:
            events += text_event(step or 0, "eval/grid", _as_markdown(evaluation["cells"]))
        if by_training:
            # The JSON file goes last: once it exists, a resume takes the evaluation as done.
            path = self._training_path(step)
            write_whole(self._events_path(path), events)
            write_whole(path, content)
            return path
        suffix = ("" if step is None else f"_step_{step}") + (kind and f"_{kind}")
        path = write_new(numbered_names(self._folder, f"{suffix}.json"), content)
        write_whole(self._events_path(path), events)
        return path

    def of_training(self, step: int) -> dict[str, Any] | None:
        try:
            return json.loads(self._training_path(step).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def best_step(self) -> int | None:
        """The step with the best score among training's own evaluations. A tie goes to the later one."""
        ranked = []
        for step in self._training_steps():
            if score := (self.of_training(step) or {}).get("score"):
                ranked.append((score["mean"] if score["goal"] == "max" else -score["mean"], step))
        return max(ranked)[1] if ranked else None

    def forget_training_after(self, step: int) -> None:
        for later in self._training_steps():
            if later > step:
                remove(self._events_path(self._training_path(later)))
                remove(self._training_path(later))

    def _training_steps(self) -> list[int]:
        names = (re.fullmatch(r"train_step_(\d+)", path.stem) for path in self._folder.glob("*.json"))
        return [int(name[1]) for name in names if name]

    def _training_path(self, step: int) -> Path:
        return self._folder / f"train_step_{step}.json"

    def _events_path(self, evaluation: Path) -> Path:
        return self._tensorboard / f"events.out.tfevents.1.eval_{evaluation.stem}"


def scalars_of(evaluation: dict[str, Any], by_training: bool) -> dict[str, float]:
    """Only training's own evaluations give the run's score."""
    scalars = {name: value for name, value in evaluation["metrics"].items() if value is not None}
    return scalars | (
        {"eval/score": evaluation["score"]["mean"]} if by_training and evaluation["score"] else {}
    )


def _as_markdown(cells: list[dict[str, Any]]) -> str:
    means = {(cell["temp"], cell["max_noops"]): cell["mean"] for cell in cells}
    temps, limits = (list(dict.fromkeys(axis)) for axis in zip(*means, strict=True))
    rows = [
        ["mean return", *("no no-ops" if not limit else f"up to {limit} no-ops" for limit in limits)],
        ["---"] * (1 + len(limits)),
        *(
            [
                f"temperature {temp:g}",
                *(f"{means[temp, n]:.4g}" if (temp, n) in means else "" for n in limits),
            ]
            for temp in temps
        ),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
