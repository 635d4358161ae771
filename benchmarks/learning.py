"""Evaluation scores after training on the defaults. These rows time nothing, so they may share the cores."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.processes import final_evaluation, rlrun_command
from rlrun.core.machine import usable_cores
from rlrun.runs.logs import read_rows

SEEDS = (0, 1, 2)
# None of these was used to tune the defaults.
OTHER_GAMES = ("breakout", "boxing", "qbert", "seaquest", "defend_the_center", "health_gathering")
_EARLY_STEPS = 20_000
# The score is the default grid's first cell. Leaving out the other cells and the video does not change it.
_SCORE_ALONE = "eval.temps=0.5", "eval.noops=8", "record.episodes=0"


def _score(*words: str) -> dict[str, Any]:
    """The run stays in outputs/, to be looked at."""
    answer = subprocess.run(
        rlrun_command("train", "--json", *words, *_SCORE_ALONE),
        stdout=subprocess.PIPE,
        check=True,
        env={**os.environ, "GOMP_SPINCOUNT": "300"},  # runs share the cores; this changes no result
    )
    folder = Path(json.loads(answer.stdout)["runs"][0]["run"])
    evaluation, metrics = final_evaluation(folder), list(read_rows(folder / "metrics.jsonl"))
    score = evaluation["score"]
    result = {
        "command": " ".join(["rlrun train", *words]),
        "step": evaluation["step"],
        "protocol": evaluation["protocol"],
        "metric": score["metric"],
        "score": round(score["mean"], 2),
        "ci95": score["ci95"] and [round(bound, 2) for bound in score["ci95"]],
        "random": round(evaluation["random_score"]["mean"], 2),
    }
    if "wrapper/advantage_share" in metrics[0]:
        early = [row["wrapper/advantage_share"] for row in metrics if row["step"] <= _EARLY_STEPS]
        result["early_bonus_share"] = round(fmean(early), 2)
    print(result, flush=True)
    return result


def learn_take_cover() -> dict[str, Any]:
    """Deaths on take_cover, with RND and without."""
    return {
        wrapper: [_score("env=take_cover", f"wrapper={wrapper}", f"seed={seed}") for seed in SEEDS]
        for wrapper in ("rnd", "none")
    }


def learn_pong() -> dict[str, Any]:
    """The return on Pong."""
    return {"runs": [_score("env=pong")]}


def learn_cartpole() -> dict[str, Any]:
    """The return on CartPole."""
    return {"runs": [_score("env=cartpole", f"seed={seed}") for seed in SEEDS]}


def learn_other_games() -> dict[str, Any]:
    """Six games that the defaults were not tuned on, at 500,000 steps, one to a core."""
    words = "steps=500k", "threads=1", "workers=0"
    with ThreadPoolExecutor(usable_cores()) as pool:
        return {"runs": list(pool.map(lambda game: _score(f"env={game}", *words), OTHER_GAMES))}


ROWS = {row.__name__: row for row in (learn_take_cover, learn_pong, learn_cartpole, learn_other_games)}
