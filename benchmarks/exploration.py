"""Sparse rewards: each preset beside the same runner with no bonus, and with each other bonus.

BONUSES="none rnd" runs only those, and keeps the row's stored results for the others.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.processes import final_evaluation
from benchmarks.progress import run_seeds
from benchmarks.scores import ON_ONE_CORE, SEEDS, answer_of, train
from benchmarks.speed import ours, race
from rlrun.runs.logs import read_rows

BONUSES = "first_visit", "none", "noveld", "e3b", "rnd", "icm"
_NOISY = ("runner.entropy_coef=0.3",)
_HALF_OF_MY_WAY_HOME = "experiment=my_way_home", "steps=249856"


def _explored(folder: Path) -> dict[str, Any]:
    last = list(read_rows(folder / "metrics.jsonl"))[-1]
    # On these tasks, a return above 0 means that the goal was reached.
    success = fmean(each["return"] > 0 for each in final_evaluation(folder)["cells"][0]["episodes"])
    explored = {name: last.get(f"exploration/{name}") for name in ("first_reward_step", "cells", "rooms")}
    return {"step": last["step"], "success": success, **explored, "seconds": round(last["seconds"])}


def _run(*words: str) -> dict[str, Any]:
    result, folder = train(*words, *ON_ONE_CORE)
    return result | _explored(folder)


def _run_then_extend(steps: int, *words: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its figures where `words` end it, and again once it has been resumed to `steps`."""
    _, folder = train(*words, *ON_ONE_CORE)
    early = _explored(folder)
    answer_of("resume", str(folder), f"steps={steps}")
    return early, _explored(folder)


def _compared(
    row: str,
    *words: str,
    seeds: Sequence[int] = SEEDS,
    bonuses: Sequence[str] = BONUSES,
    baseline: Sequence[str] = (),
) -> dict[str, Any]:
    """`baseline` holds the settings that serve PPO better when it has no bonus."""

    def run(bonus: str, seed: int) -> dict[str, Any]:
        return _run(*words, f"wrapper={bonus}", *(baseline if bonus == "none" else ()), f"seed={seed}")

    chosen, stored = os.environ.get("BONUSES", "").split(), Path(__file__).parent / f"results/{row}.json"
    results = run_seeds(row, dict.fromkeys(chosen or bonuses, seeds), run)
    kept = json.loads(stored.read_text())["runs"] if chosen and stored.exists() else {}
    return {"runs": kept | results}


def explore_multi_room_n4() -> dict[str, Any]:
    """MiniGrid-MultiRoom-N4-S5."""
    return _compared("explore_multi_room_n4", "experiment=multi_room_n4")


def explore_multi_room_n6() -> dict[str, Any]:
    """MiniGrid-MultiRoom-N6."""
    return _compared("explore_multi_room_n6", "experiment=multi_room_n6")


def explore_key_corridor() -> dict[str, Any]:
    """MiniGrid-KeyCorridorS3R3."""
    return _compared("explore_key_corridor", "experiment=key_corridor")


def explore_obstructed_maze() -> dict[str, Any]:
    """MiniGrid-ObstructedMaze-2Dlh, on one seed."""
    return _compared("explore_obstructed_maze", "experiment=obstructed_maze", seeds=[0])


def explore_my_way_home() -> dict[str, Any]:
    """my_way_home, for half of the preset's steps."""
    baseline = "runner.entropy_coef=0.03", "runner.gamma=0.99", "runner.gae_lambda=0.9"
    return _compared("explore_my_way_home", *_HALF_OF_MY_WAY_HOME, seeds=range(6), baseline=baseline)


def explore_my_way_home_preset() -> dict[str, Any]:
    """The preset's own bonus on six seeds, scored halfway and at the end."""

    def run(_bonus: str, seed: int) -> dict[str, Any]:
        halfway, end = _run_then_extend(499_712, *_HALF_OF_MY_WAY_HOME, f"seed={seed}")
        return {"halfway": halfway, "end": end}

    return {"runs": run_seeds("explore_my_way_home_preset", {"e3b": range(6)}, run)}


def explore_my_way_home_defaults() -> dict[str, Any]:
    """E3B on the defaults, and so at 2 tics a step. It is scored within 1M steps, and at the end."""

    def run(bonus: str, seed: int) -> dict[str, Any]:
        words = "env=my_way_home", f"wrapper={bonus}", "eval.episodes=50", "eval.temps=0.5", "eval.noops=8"
        first_part = "steps=999424", "schedule_steps=1499136", f"seed={seed}"
        early, end = _run_then_extend(1_499_136, *words, *first_part)
        return {"within_a_million": early, "end": end}

    return {"runs": run_seeds("explore_my_way_home_defaults", {"e3b": SEEDS}, run)}


def explore_mountain_car() -> dict[str, Any]:
    """MountainCarContinuous."""
    return _compared("explore_mountain_car", "experiment=mountain_car_continuous", baseline=_NOISY)


def explore_short_mountain_car() -> dict[str, Any]:
    """The same in episodes of 200 steps, which are too short for noise to find the flag."""
    words = "experiment=mountain_car_continuous", "env.max_steps=200"
    return _compared("explore_short_mountain_car", *words, baseline=_NOISY)


def explore_montezuma() -> dict[str, Any]:
    """Montezuma's Revenge, on one seed."""
    return _compared("explore_montezuma", "experiment=montezuma", seeds=[0])


def explore_unlock_pickup() -> dict[str, Any]:
    """MiniGrid-UnlockPickup on the defaults, which were not tuned on it."""
    return _compared("explore_unlock_pickup", "env=MiniGrid-UnlockPickup-v0", "eval.episodes=100")


def explore_lava_crossing() -> dict[str, Any]:
    """The same for MiniGrid-LavaCrossingS9N2, where an agent can end its episode."""
    return _compared("explore_lava_crossing", "env=MiniGrid-LavaCrossingS9N2-v0", "eval.episodes=100")


def explore_red_blue_doors() -> dict[str, Any]:
    """The same for MiniGrid-RedBlueDoors-8x8."""
    return _compared("explore_red_blue_doors", "env=MiniGrid-RedBlueDoors-8x8-v0", "eval.episodes=100")


def explore_harm() -> dict[str, Any]:
    """Whether the defaults of RND and ICM do harm on Doom tasks that need no bonus."""
    envs = "take_cover", "defend_the_line", "predict_position"
    seeds = {f"env={env} wrapper={bonus}": SEEDS for env in envs for bonus in ("none", "rnd", "icm")}
    return {
        "runs": run_seeds("explore_harm", seeds, lambda words, seed: _run(*words.split(), f"seed={seed}"))
    }


def speed_bonuses() -> dict[str, Any]:
    """Each bonus's share of the speed without one, on one core, with its family's defaults."""
    steps = {"MiniGrid-KeyCorridorS3R3-v0": 8192, "my_way_home": 4096, "MountainCarContinuous-v0": 8192}
    speeds = {
        env: race(
            {each: ours(f"env={env}", f"wrapper={each}", f"steps={count}", *ON_ONE_CORE) for each in BONUSES}
        )
        for env, count in steps.items()
    }
    shares = {
        env: {bonus: round(median(each) / median(own["none"]), 2) for bonus, each in own.items()}
        for env, own in speeds.items()
    }
    return {"share_of_the_speed": shares, "steps_per_second": speeds}


ROWS = {name: row for name, row in globals().items() if name.startswith(("explore_", "speed_"))}
