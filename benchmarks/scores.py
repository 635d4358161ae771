"""Trains and evaluates through the command line, and keeps what a row stores."""

import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.processes import final_evaluation, rlrun_command
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose
from rlrun.config.layers.overrides import parse_words
from rlrun.runs.logs import read_rows

SEEDS = (0, 1, 2)
ON_ONE_CORE = "threads=1", "workers=0"
_EARLY_STEPS = 20_000
_HYDRA = threading.Lock()  # it composes through global state


def answer_of(*words: str, folder: str | Path | None = None) -> Any:
    environment = {**os.environ, "GOMP_SPINCOUNT": "300"}  # runs may share the cores; this changes no result
    command = rlrun_command(*words, "--json")
    return json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=folder, env=environment).stdout
    )


def rounded(bounds: Any) -> list[float] | None:
    return bounds and [round(bound, 2) for bound in bounds]


def _score_alone(words: tuple[str, ...]) -> list[str]:
    """The score is the grid's first cell. Leaving out the other cells and the video does not change it."""
    with _HYDRA:
        grid = compose(parse_words(list(words), [], takes_run=False), Catalog()).config.eval
    return [f"eval.temps={grid.temps[0]}", f"eval.noops={grid.noops[0]}", "record.episodes=0"]


def score(*words: str) -> dict[str, Any]:
    return train(*words)[0]


def train(*words: str, name: str | None = None) -> tuple[dict[str, Any], Path]:
    """Its result, and its folder, which stays in outputs/ to be looked at. With a `name`, it can resume."""
    place = (f"run_dir=outputs/{name}", "--resume") if name else ()
    folder = Path(answer_of("train", *words, *_score_alone(words), *place)["runs"][0]["run"])
    evaluation, metrics = final_evaluation(folder), list(read_rows(folder / "metrics.jsonl"))
    final = evaluation["score"]
    result = {
        "command": " ".join(["rlrun train", *words]),
        "step": evaluation["step"],
        "protocol": evaluation["protocol"],
        "metric": final["metric"],
        "score": round(final["mean"], 2),
        "ci95": rounded(final["ci95"]),
        "random": round(evaluation["random_score"]["mean"], 2),
    }
    if evaluation["env"] == "MountainCar-v0":
        lengths = [episode["length"] for episode in evaluation["cells"][0]["episodes"]]
        result["reached_the_flag"] = f"{sum(length < 200 for length in lengths)} of {len(lengths)}"
    if "wrapper/advantage_share" in metrics[0]:
        early = [row["wrapper/advantage_share"] for row in metrics if row["step"] <= _EARLY_STEPS]
        result["early_bonus_share"] = round(fmean(early), 2)
    print(result, flush=True)
    return result, folder


def evaluate(*words: str, folder: str | Path | None = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as empty:
        (evaluation,) = answer_of("eval", *words, folder=folder or empty)["evaluations"]
    score, episodes = evaluation["score"], evaluation["cells"][0]["episodes"]
    counter = score["metric"].removeprefix("info/")
    result = {
        "command": " ".join(["rlrun eval", *words]),
        "metric": score["metric"],
        "score": round(score["mean"], 2),
        "ci95": rounded(score["ci95"]),
        "scores": [each["return"] if counter == "return" else each["info"][counter] for each in episodes],
        "returns": [each["return"] for each in episodes],
        "foresight": evaluation["foresight"],
        **{name: round(value, 1) for name, value in (evaluation["planning"] or {}).items()},
    }
    print(result, flush=True)
    return result


def timed_score(*words: str, name: str | None = None) -> dict[str, Any]:
    """On one core, with the seconds that training took."""
    result, folder = train(*words, *ON_ONE_CORE, name=name)
    return result | {"seconds": round(list(read_rows(folder / "metrics.jsonl"))[-1]["seconds"])}
