"""The world model: its policy's score, its accuracy, and a planner in it. Each run takes one core."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.scores import ON_ONE_CORE, SEEDS, answer_of, evaluate, score, timed_score, train
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import METRICS, read_rows

# On random rollouts and with no value estimate, so that the model alone can make it beat the random agent.
_PLANNER = "agent=planner", "agent.model=learned", "agent.base=random"
_GAMES = "breakout", "boxing", "enduro"
_NETWORKS = {
    "sprites": ("runner.model.first_updates=600",),
    "U-Net": (
        *("runner.model.sprites=0", "runner.model.focus=0", "runner.model.blocks=1"),
        *("runner.model.batch_size=32", "runner.model.first_updates=600"),
    ),
}


def _trial(env: str, seed: int, planned_episodes: int = 0, beside_ppo: bool = True) -> dict[str, Any]:
    result, run = train(f"experiment={env}_world_model", f"seed={seed}", *ON_ONE_CORE)
    rounds = list(read_rows(run / METRICS))
    evaluations = (RunFolder(run).evaluations.of_training(row["step"]) for row in rounds)
    result |= {
        "minutes": round(rounds[-1]["seconds"] / 60, 1),
        "score_by_round": [round(each["score"]["mean"], 2) for each in evaluations if each],
        "model": _accuracy(run),
    }
    if beside_ppo:
        result["ppo"] = score(f"env={env}", f"steps={result['step']}", f"seed={seed}", *ON_ONE_CORE)
    if planned_episodes:
        for name, agent in (("planner", _PLANNER), ("random_on_the_planners_episodes", ("agent=random",))):
            result[name] = evaluate(".", *agent, f"eval.episodes={planned_episodes}", folder=run)
    return result


def _accuracy(run: Path) -> dict[str, float | None]:
    metrics = answer_of("eval-model", str(run))["metrics"]
    return {name: value and round(value, 3) for name, value in metrics.items()}


def world_cartpole() -> dict[str, Any]:
    """CartPole from 10,000 real steps."""
    return {"runs": [_trial("cartpole", seed, planned_episodes=0 if seed else 5) for seed in SEEDS]}


def world_take_cover() -> dict[str, Any]:
    """A model of take_cover from 40,000 random steps."""
    return {"runs": [_trial("take_cover", 0, planned_episodes=6, beside_ppo=False)]}


def world_take_cover_policy() -> dict[str, Any]:
    """A policy that is trained inside a model of take_cover, on the defaults, beside PPO."""
    result = timed_score("env=take_cover", "runner=world_model", name="world_take_cover_policy")
    ppo = timed_score("env=take_cover", "runner.rollout_steps=128", f"steps={result['step']}")
    return {"runs": [result | {"ppo": ppo}]}


def world_pong() -> dict[str, Any]:
    """Pong from 100,000 real steps, two seeds at a time."""
    with ThreadPoolExecutor(2) as pool:
        return {"runs": list(pool.map(lambda seed: _trial("pong", seed), SEEDS))}


def world_networks() -> dict[str, Any]:
    """Sprites against the U-Net on other Atari games, from 10,000 random steps."""

    def trial(game: str, network: str) -> dict[str, Any]:
        words = "runner=world_model", "agent=random", "steps=10k", "runner.rounds=1", "eval.episodes=1"
        result, run = train(f"env={game}", *words, *_NETWORKS[network], *ON_ONE_CORE)
        seconds = round(next(read_rows(run / METRICS))["seconds"])
        return {"command": result["command"], "seconds": seconds, "model": _accuracy(run)}

    with ThreadPoolExecutor(2) as pool:
        return {"runs": list(pool.map(lambda pair: trial(*pair), itertools.product(_GAMES, _NETWORKS)))}


ROWS = {name: row for name, row in globals().items() if name.startswith("world_")}
