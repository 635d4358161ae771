"""Continuous control with SAC, on its defaults and scored without noise."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.scores import ON_ONE_CORE, SEEDS, score
from rlrun.core.machine import usable_cores


def _seeds(*words: str, seeds: tuple[int, ...] = SEEDS) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(lambda seed: score("runner=sac", *words, f"seed={seed}", *ON_ONE_CORE), seeds))


def learn_sac() -> dict[str, Any]:
    """Pendulum, and one seed of HalfCheetah."""
    return {
        "pendulum": _seeds("env=pendulum", "steps=16k"),
        "half_cheetah": _seeds("env=HalfCheetah-v5", seeds=(0,)),
    }


def learn_hindsight() -> dict[str, Any]:
    """FetchReach. It needs gymnasium-robotics, and a MuJoCo that works with it."""
    return {
        "runs": _seeds("env=FetchReach-v4", "steps=8k", "score.metric=info/is_success", "eval.episodes=100")
    }


ROWS = {row.__name__: row for row in (learn_sac, learn_hindsight)}
