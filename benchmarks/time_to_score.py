"""Seconds from starting the process until the mean of the last training episodes reaches a goal."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from benchmarks.processes import NO_EXTRAS, Run, peer_train, rlrun_train
from benchmarks.progress import Progress, run_seeds
from benchmarks.scores import ON_ONE_CORE
from benchmarks.speed import faster_vector_env

SEEDS = (0, 1, 2, 3, 4)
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
HALF_CHEETAH = Goal(episodes=16, score=5000)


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


def _ours(words: tuple[str, ...], goal: Goal, seed: int) -> dict[str, Any]:
    with rlrun_train(*words, f"seed={seed}", *NO_EXTRAS) as run:
        return watch(run, goal)


def _peer(env: str, goal: Goal, seed: int, time_limit: float, *words: str) -> dict[str, Any]:
    vector_env = faster_vector_env(env)
    with peer_train(f"--env={env}", f"--seed={seed}", f"--vector-env={vector_env}", *words) as run:
        return watch(run, goal, time_limit) | {"vector_env": vector_env}


def _median_seconds(runs: list[dict[str, Any]]) -> float:
    return median(run["seconds"] if run["reached"] else math.inf for run in runs)


def _how_much_sooner(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> dict[str, float | None]:
    if _median_seconds(ours) == math.inf:
        return {"times_sooner": None}
    bound = "times_sooner" if _median_seconds(theirs) < math.inf else "at_least_times_sooner"
    return {bound: round(median(run["seconds"] for run in theirs) / _median_seconds(ours), 1)}


def _race(
    row: str,
    words: tuple[str, ...],
    goal: Goal,
    env: str,
    peer_seeds: Sequence[int],
    enough: float,
    *peer_words: str,
) -> dict[str, Any]:
    """The peer is stopped at `enough` times rlrun's median, and its time is then a lower bound.

    Where rlrun misses the goal there is no ratio, and the peer gets as long as rlrun's slowest seed.
    """
    with Progress(row) as progress:
        ours = [progress.once(f"rlrun {seed}", _ours, words, goal, seed) for seed in SEEDS]
        limit = enough * _median_seconds(ours)
        if limit == math.inf:
            limit = max(run["seconds"] for run in ours)
        theirs = [
            progress.once(f"peer {seed}", _peer, env, goal, seed, limit, *peer_words) for seed in peer_seeds
        ]
    return {**_how_much_sooner(ours, theirs), "seeds": SEEDS, "runs": {"rlrun": ours, "peer": theirs}}


def time_take_cover() -> dict[str, Any]:
    """Time to 3.5 deaths, with the peer on RL Zoo's settings."""
    return _race("time_take_cover", ("env=take_cover",), TAKE_COVER, "take_cover", SEEDS, 20)


def time_take_cover_matched() -> dict[str, Any]:
    """Time to 3.5 deaths, with the peer on rlrun's network and settings."""
    from benchmarks.sb3_matched import CONFIG

    matched = "--settings=rlrun", f"--steps={CONFIG.steps}"
    return _race(
        "time_take_cover_matched", ("env=take_cover",), TAKE_COVER, "take_cover", SEEDS, 16, *matched
    )


def time_sticky_pong() -> dict[str, Any]:
    """Time to 18 on Pong with sticky actions, with one seed of the peer."""
    words = "env=pong", "env.sticky_actions=0.25", "steps=1M", "schedule_steps=499712"
    return _race("time_sticky_pong", words, PONG, "sticky_pong", SEEDS[:1], 15)


def time_half_cheetah() -> dict[str, Any]:
    """Time to 5,000 on HalfCheetah with SAC, with the peer on RL Zoo's settings. Each run has one core."""

    def of(contestant: str, seed: int) -> dict[str, Any]:
        if contestant == "rlrun":
            return _ours(("env=HalfCheetah-v5", "runner=sac", *ON_ONE_CORE), HALF_CHEETAH, seed)
        with peer_train("--env=half_cheetah", "--algorithm=sac", "--threads=1", f"--seed={seed}") as run:
            return watch(run, HALF_CHEETAH)

    runs = run_seeds("time_half_cheetah", dict.fromkeys(("peer", "rlrun"), SEEDS[:3]), of)
    return _how_much_sooner(runs["rlrun"], runs["peer"]) | {"runs": runs}


ROWS = {name: row for name, row in globals().items() if name.startswith("time_")}
