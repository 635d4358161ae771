"""Seconds from starting the process until the mean of the last training episodes reaches a goal."""

import time
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from benchmarks.processes import Run, peer_train, rlrun_train
from benchmarks.speed import faster_vector_env

SEEDS = (0, 1, 2)
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Goal:
    episodes: int
    score: float
    counter: str | None = None  # one that should be low; otherwise the return, which should be high

    def mean(self, rows: list[dict[str, Any]]) -> float:
        return fmean(
            row["info"][self.counter] if self.counter else row["return"] for row in rows[-self.episodes :]
        )

    def is_met(self, rows: list[dict[str, Any]]) -> bool:
        if len(rows) < self.episodes:
            return False
        return self.mean(rows) <= self.score if self.counter else self.mean(rows) >= self.score


TAKE_COVER = Goal(episodes=24, score=3.5, counter="deaths")
PONG = Goal(episodes=16, score=18)


def watch(run: Run, goal: Goal, time_limit: float = 3600) -> dict[str, Any]:
    """The same outside clock times both contestants."""
    rows: list[dict[str, Any]] = []
    while True:
        over = run.process.poll() is not None or run.seconds >= time_limit
        checked, rows = len(rows), run.rows("episodes")
        met = next((rows[:end] for end in range(checked + 1, len(rows) + 1) if goal.is_met(rows[:end])), None)
        if met or over:
            if run.process.returncode:
                run.finish()
            rows = met or rows
            figures = {
                "seconds": round(run.seconds, 1),
                "step": rows[-1]["step"],
                "score": round(goal.mean(rows), 2),
            }
            return {"reached": bool(met), **figures}
        time.sleep(_POLL_SECONDS)


def _ours(env: str, goal: Goal, seed: int) -> dict[str, Any]:
    with rlrun_train(f"env={env}", f"seed={seed}") as run:
        result = watch(run, goal)
    if not result["reached"]:
        raise RuntimeError(f"rlrun did not reach the goal on {env} with seed {seed}: {result}")
    return result


def _peer(env: str, goal: Goal, seed: int, *words: str, time_limit: float = 3600) -> dict[str, Any]:
    vector_env = faster_vector_env(env)
    with peer_train(f"--env={env}", f"--seed={seed}", f"--vector-env={vector_env}", *words) as run:
        return watch(run, goal, time_limit) | {"vector_env": vector_env}


def _race_on_take_cover(*peer_words: str) -> dict[str, Any]:
    runs: dict[str, list[dict[str, Any]]] = {"rlrun": [], "peer": []}
    for seed in SEEDS:
        runs["rlrun"].append(_ours("take_cover", TAKE_COVER, seed))
        runs["peer"].append(_peer("take_cover", TAKE_COVER, seed, *peer_words))
        print(f"seed {seed}:", {name: each[-1] for name, each in runs.items()}, flush=True)
    seconds = {name: median(run["seconds"] for run in each) for name, each in runs.items()}
    bound = "times_sooner" if all(run["reached"] for run in runs["peer"]) else "at_least_times_sooner"
    sooner = round(seconds["peer"] / seconds["rlrun"], 1)
    return {bound: sooner, "median_seconds": seconds, "seeds": SEEDS, "runs": runs}


def time_take_cover() -> dict[str, Any]:
    """Time to 3.5 deaths, with the peer on RL Zoo's settings."""
    return _race_on_take_cover()


def time_take_cover_matched() -> dict[str, Any]:
    """Time to 3.5 deaths, with the peer on rlrun's network and settings."""
    from benchmarks.sb3_matched import CONFIG

    return _race_on_take_cover("--settings=rlrun", f"--steps={CONFIG.steps}")


def time_pong() -> dict[str, Any]:
    """Time to 18 on Pong. The peer is stopped at ten times rlrun's time."""
    ours = _ours("pong", PONG, seed=0)
    print("rlrun:", ours, flush=True)
    peer = _peer("pong", PONG, seed=0, time_limit=10 * ours["seconds"])
    bound = "times_sooner" if peer["reached"] else "at_least_times_sooner"
    return {bound: round(peer["seconds"] / ours["seconds"], 1), "seed": 0, "rlrun": ours, "peer": peer}


ROWS = {row.__name__: row for row in (time_take_cover, time_take_cover_matched, time_pong)}
