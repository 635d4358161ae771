"""Checks on a GPU that each runner learns and resumes, and times it beside Stable-Baselines3."""

import functools
import os
from statistics import fmean
from typing import Any

from benchmarks.processes import NO_EXTRAS, Run, peer_train, rlrun_command, rlrun_train
from benchmarks.speed import EQUAL_WORK, faster_vector_env, ours, race
from tests.helpers import differences

# With the return that the last tenth of its training episodes must pass. Random play gets 22, and −26.
_RUNS = {
    "ppo": (("env=cartpole", "steps=10240", "overlap=true"), 60),
    "a2c": (("env=cartpole", "runner=a2c", "steps=24k"), 40),
    "dqn": (("env=cartpole", "runner=dqn", "steps=8192", "overlap=true"), 60),
    "mappo": (("env=simple_spread", "runner=mappo", "steps=64k"), -24),
    "world_model": (("experiment=cartpole_world_model", "steps=3000", "runner.rounds=3"), 40),
}


def _learns_and_resumes(words: tuple[str, ...], goal: float) -> dict[str, Any]:
    """The two runs share the GPU."""
    with rlrun_train(*words, *NO_EXTRAS) as whole, rlrun_train(*words, *NO_EXTRAS, "max_minutes=1e-9") as cut:
        cut.finish()
        Run(rlrun_command("resume", str(cut.folder)), cut.folder).finish()
        whole.finish()
        returns = [row["return"] for row in whole.rows("episodes")]
        reached = fmean(returns[-len(returns) // 10 :])
        exact = not differences(whole.folder, cut.folder)
        return {"return": round(reached, 1), "learns": reached > goal, "resumes_exactly": exact}


def gpu() -> dict[str, Any]:
    """Each runner on a GPU, and PPO's steps per second there. DEVICE names another than cuda."""
    device = os.environ.get("DEVICE", "cuda")
    runs = {
        name: _learns_and_resumes((*words, f"device={device}"), goal) for name, (words, goal) in _RUNS.items()
    }
    pong = "env=pong", "steps=4096", f"device={device}"
    peer_words = (
        "--env=pong",
        "--steps=4096",
        f"--vector-env={faster_vector_env('pong')}",
        f"--device={device}",
    )
    contestants = {
        "peer": functools.partial(peer_train, *peer_words),
        "equal_work": ours(*pong, "env.protocol=nature", "network=nature", *EQUAL_WORK),
        "defaults": ours(*pong),
    }
    return {"device": device, "runners": runs, "pong_steps_per_second": race(contestants, repeats=1)}


ROWS = {"gpu": gpu}
