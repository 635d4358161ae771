"""Evaluation scores after training on the defaults. These rows time nothing, so they may share the cores."""

from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Any

from benchmarks.processes import rlrun_train
from rlrun.core.machine import usable_cores

SEEDS = (0, 1, 2)
# None of these was used to tune the defaults.
OTHER_GAMES = ("breakout", "boxing", "qbert", "seaquest", "defend_the_center", "health_gathering")
_EARLY_STEPS = 20_000


def _score(*words: str) -> dict[str, Any]:
    with rlrun_train(*words, "record.episodes=0") as run:
        evaluation, metrics = run.evaluation(), run.rows("metrics")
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
    words = "steps=500k", "threads=1", "workers=0", "eval.temps=0.5", "eval.noops=8"
    with ThreadPoolExecutor(usable_cores()) as pool:
        return {"runs": list(pool.map(lambda game: _score(f"env={game}", *words), OTHER_GAMES))}


ROWS = {row.__name__: row for row in (learn_take_cover, learn_pong, learn_cartpole, learn_other_games)}
