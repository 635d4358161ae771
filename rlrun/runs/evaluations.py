"""A run's eval/ folder: one file for each evaluation, and its TensorBoard events."""

import contextlib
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

    def save(self, evaluation: dict[str, Any], kind: str = "") -> Path:
        """One that was asked for, with a TensorBoard file of the same name."""
        step = evaluation["step"]
        suffix = ("" if step is None else f"_step_{step}") + (kind and f"_{kind}")
        path = write_new(numbered_names(self._folder, f"{suffix}.json"), _as_json(evaluation))
        write_whole(self._events_path(path), events_header() + events_of(evaluation, by_training=False))
        return path

    def save_of_training(self, evaluation: dict[str, Any]) -> None:
        """Its events belong in training's own log: TensorBoard never goes back to an earlier file."""
        write_whole(self._training_path(evaluation["step"]), _as_json(evaluation))

    def unlogged_at(self, step: int) -> dict[str, Any] | None:
        """The evaluation whose events a resume from `step` cuts off. Format 2 kept them in a file apart."""
        return None if self._events_path(self._training_path(step)).exists() else self.of_training(step)

    def of_training(self, step: int) -> dict[str, Any] | None:
        try:
            return json.loads(self._training_path(step).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def asked_for(self) -> dict[str, dict[str, Any]]:
        """Those of `rlrun eval` that can be read, by their files' names and oldest first."""
        found = {}
        for path in sorted(self._folder.glob("*.json")):
            with contextlib.suppress(OSError, ValueError, TypeError):
                if re.fullmatch(r"\d{3,}(_step_\d+)?", path.stem) and "cells" in (
                    each := json.loads(path.read_bytes())
                ):
                    found[path.name] = each
        return found

    def scores_of_training(self) -> dict[int, dict[str, Any]]:
        """By step. Those from before a resume changed `eval.env` are left out."""
        scored = {
            step: each
            for step in self._training_steps()
            if (each := self.of_training(step) or {}).get("score")
        }
        return {
            step: each["score"]
            for step, each in scored.items()
            if each.get("eval_env", "") == scored[max(scored)].get("eval_env", "")
        }

    def best_step(self) -> int | None:
        """The step with the best score among training's own evaluations. A tie goes to the later one."""
        ranked = [
            (score["mean"] * (1 if score["goal"] == "max" else -1), step)
            for step, score in self.scores_of_training().items()
        ]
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


def _as_json(evaluation: dict[str, Any]) -> bytes:
    return to_json({"format": FORMAT, **evaluation}, indent=1)


def events_of(evaluation: dict[str, Any], by_training: bool) -> bytes:
    step = evaluation["step"] or 0
    grid = text_event(step, "eval/grid", _as_markdown(evaluation["cells"])) if "cells" in evaluation else b""
    return scalars_event(step, scalars_of(evaluation, by_training)) + grid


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
