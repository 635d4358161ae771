"""Checks on a GPU that each runner learns and resumes, and times it beside Stable-Baselines3."""

import os
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Any

import torch

from benchmarks.processes import NO_EXTRAS, Run, rlrun_command, rlrun_train
from benchmarks.speed import EQUAL_WORK, Contestant, faster_vector_env, ours, peer, race
from rlrun.system.machine import usable_cores
from tests.helpers import differences

DEVICE = os.environ.get("DEVICE", "cuda")
_BRIEF_WORLD = (
    *("steps=2000", "runner.rounds=2", "runner.imagined_steps=4096", "eval.every=null"),
    *("runner.model.first_updates=30", "runner.model.updates=30"),
)
# With the return that the last tenth of its training episodes must pass. Random play gets 22 on CartPole,
# −1,250 on Pendulum, and −26 on simple_spread. Those without one are too short to learn.
_RUNS = {
    "world_model": (("experiment=cartpole_world_model", "steps=3000", "runner.rounds=3"), 40),
    "mappo": (("env=simple_spread", "runner=mappo", "steps=64k"), -24),
    "ppo": (("env=cartpole", "steps=10240", "overlap=true"), 60),
    "a2c": (("env=cartpole", "runner=a2c", "steps=24k"), 40),
    "dqn": (("env=cartpole", "runner=dqn", "steps=8192", "overlap=true"), 60),
    "sac": (("env=pendulum", "runner=sac", "steps=8000"), -600),
    "ppo, rnd, take_cover": (("env=take_cover", "wrapper=rnd", "steps=6144"), None),
    "ppo, lstm, icm, impala": (
        ("env=pong", "network=impala", "network.memory=lstm", "wrapper=icm", "steps=6144"),
        None,
    ),
    "atari100k": (("experiment=atari100k", "steps=4000"), None),
    "world_model, sprites": (("experiment=pong_world_model", *_BRIEF_WORLD), None),
    "world_model, U-Net": (("experiment=take_cover_world_model", *_BRIEF_WORLD), None),
}


def _learns_and_resumes(words: tuple[str, ...], goal: float | None) -> dict[str, Any]:
    words = *words, *NO_EXTRAS, f"device={DEVICE}", "threads=1", "workers=0"
    with rlrun_train(*words) as whole, rlrun_train(*words, "max_minutes=1e-9") as cut:
        cut.finish()
        Run(rlrun_command("resume", str(cut.folder)), cut.folder).finish()
        whole.finish()
        result: dict[str, Any] = {"resumes_exactly": not differences(whole.folder, cut.folder)}
        if goal is not None:
            returns = [row["return"] for row in whole.rows("episodes")]
            reached = fmean(returns[-len(returns) // 10 :])
            result |= {"return": round(reached, 1), "learns": reached > goal}
        return result


def _contestants() -> dict[str, Contestant]:
    equal_work = "env=pong", "env.protocol=nature", "network=nature", "steps=12288", *EQUAL_WORK
    return {
        "peer": peer("pong", 6144, faster_vector_env("pong", DEVICE), DEVICE),
        "equal_work": ours(*equal_work, f"device={DEVICE}"),
        "defaults": ours("env=pong", "steps=16384", f"device={DEVICE}"),
    }


def gpu() -> dict[str, Any]:
    """Each runner on a GPU, and steps per second on Pong there. DEVICE names another than cuda."""
    with ThreadPoolExecutor(max(usable_cores() // 2, 1)) as pool:
        started = {name: pool.submit(_learns_and_resumes, *run) for name, run in _RUNS.items()}
    runs, speeds = {name: each.result() for name, each in started.items()}, race(_contestants())
    name = torch.cuda.get_device_name(DEVICE) if DEVICE.startswith("cuda") else DEVICE
    return {"device": name, "runners": runs, "pong_steps_per_second": speeds}


ROWS = {"gpu": gpu}
