"""The planners' scores, on their defaults. `plan_take_cover` is timed, so run it alone."""

import tempfile
import time
from statistics import median
from typing import Any

import numpy as np

from benchmarks.processes import NO_EXTRAS
from benchmarks.scores import answer_of, evaluate, rounded
from rlrun.envs.doom.config import DoomConfig
from rlrun.stats.intervals import mean_interval95

PLANNERS = "planner", "mcts"
_HALF_TRAINED = "experiment=take_cover", "steps=16k", "schedule_steps=150k", "threads=1"


def _without_training(*words: str, agents: tuple[str, ...] = PLANNERS) -> dict[str, Any]:
    return {agent: evaluate(*words, f"agent={agent}") for agent in (*agents, "random")}


def plan_cartpole() -> dict[str, Any]:
    """CartPole with no training."""
    return _without_training("env=cartpole", "eval.episodes=5")


def plan_boxing() -> dict[str, Any]:
    """Boxing with no training, capped at 300 steps."""
    return _without_training("env=boxing", "eval.episodes=4", "eval.max_steps=300")


def _own_stepping_speed() -> float:
    """Of one take_cover env on random actions, over a whole episode."""
    speeds = []
    with DoomConfig(scenario="take_cover").make() as env:
        for seed in range(3):
            env.reset(seed=seed)
            actions = np.random.default_rng(seed).integers(2, size=1000).tolist()
            start = time.perf_counter()
            for action in actions:
                env.step(action)
            speeds.append(len(actions) / (time.perf_counter() - start))
    return median(speeds)


def plan_take_cover() -> dict[str, Any]:
    """take_cover with no training, and the planners' speed beside the env's own."""
    own = _own_stepping_speed()
    results = _without_training("env=take_cover", "eval.episodes=3")
    slower = {agent: round(own / results[agent]["steps_per_second"]) for agent in PLANNERS}
    return {"env_steps_per_second": round(own), "times_slower_than_the_env": slower, **results}


def plan_on_a_policy() -> dict[str, Any]:
    """Each planner on top of a half-trained take_cover policy, on the same 20 episodes of 300 steps."""
    words = "run", "eval.episodes=20", "eval.max_steps=300", "eval.temps=0.5", "eval.noops=8"
    with tempfile.TemporaryDirectory() as folder:
        answer_of("train", *_HALF_TRAINED, *NO_EXTRAS, "run_dir=run", folder=folder)
        agents = "random", "policy", *PLANNERS
        results = {agent: evaluate(*words, f"agent={agent}", folder=folder) for agent in agents}
    for agent in PLANNERS:
        for figure in ("scores", "returns"):
            gaps = np.subtract(results[agent][figure], results["policy"][figure]).tolist()
            results[agent][f"{figure}_less_the_policys_ci95"] = rounded(mean_interval95(gaps))
    return {"trained_by": " ".join(["rlrun train", *_HALF_TRAINED]), **results}


ROWS = {name: row for name, row in globals().items() if name.startswith("plan_")}
