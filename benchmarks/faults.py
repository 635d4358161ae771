"""Kills runs and engines at random moments, and compares with runs that were left alone."""

import contextlib
import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import psutil

from benchmarks.processes import Run, rlrun_command, rlrun_train
from rlrun.system.machine import usable_cores
from tests.helpers import TINY_WORLD, differences

# Frequent checkpoints, evaluations and videos, so that kills land in those too.
_BUSY = (
    *("eval.episodes=1", "eval.temps=1", "eval.noops=8", "eval.max_steps=30", "record.max_steps=8"),
    *("num_envs=2", "threads=1", "steps=768", "checkpoint_every=64", "eval.every=384", "network.hidden=16"),
)
_SHORT = "runner.rollout_steps=16", "runner.updates_per_log=1"
_OVERLAPPED = *_SHORT, "overlap=true"
_REPLICATED = *_SHORT, "replicas=2"
_DQN = "runner=dqn", "runner.learning_starts=64", "runner.replay_size=256", "runner.batch_size=32"
# Every runner, every wrapper, and every way of using the machine.
_RUNS = {
    "ppo": ("env=cartpole", *_SHORT),
    "ppo, rnd, take_cover": ("env=take_cover", "wrapper=rnd", *_REPLICATED, "precision=bfloat16"),
    "ppo, lstm, first_visit, MiniGrid": (
        "env=MiniGrid-DoorKey-5x5-v0",
        "network.memory=lstm",
        "wrapper=first_visit",
        *_OVERLAPPED,
    ),
    "a2c, icm, sticky Pong": (
        "env=pong",
        "env.protocol=sticky",
        "runner=a2c",
        "wrapper=icm",
        *_OVERLAPPED,
        "precision=bfloat16",
        "workers=1",
    ),
    "a2c, smirl": ("env=pendulum", "runner=a2c", "wrapper=smirl", *_REPLICATED),
    "dqn, rnd_history": ("env=cartpole", "wrapper=rnd_history", *_DQN, *_REPLICATED),
    "dqn, icm_history": ("env=mountain_car", "wrapper=icm_history", *_DQN, *_OVERLAPPED),
    "sac, noveld": (
        "env=pendulum",
        "wrapper=noveld",
        *_DQN,
        *_REPLICATED,
        "runner=sac",
        "runner.replay_ratio=8",
        "precision=bfloat16",
    ),
    "mappo, e3b": ("env=simple_spread", "runner=mappo", "wrapper=e3b", *_OVERLAPPED, "workers=0"),
    "world_model": ("env=cartpole", *TINY_WORLD, "runner.rounds=6"),
    "world_model_large": ("env=cartpole", *TINY_WORLD, "runner=world_model_large", "runner.rounds=6"),
}


def _wait_for(run: Run, name: str) -> None:
    while not (run.folder / name).exists() and run.process.poll() is None:
        time.sleep(0.005)


def _kill_trials(name: str, count: int) -> list[dict[str, Any]]:
    rng, trials, words = random.Random(name), [], (*_RUNS[name], *_BUSY)
    with rlrun_train(*words) as whole:
        _wait_for(whole, "config.yaml")
        began = whole.seconds
        _wait_for(whole, "metrics.jsonl")
        loaded = whole.seconds
        score = whole.evaluation()["score"]
        # Most of a tiny run is spent importing torch, so only one kill in ten falls there.
        spans = {"config.yaml": loaded - began, "metrics.jsonl": whole.seconds - loaded}
        while len(trials) < count:
            with rlrun_train(*words) as broken:
                _wait_for(broken, sign := "config.yaml" if rng.random() < 0.1 else "metrics.jsonl")
                time.sleep(rng.uniform(0, spans[sign]))
                broken.kill()
                if json.loads((broken.folder / "run.json").read_bytes())["status"] == "finished":
                    continue  # that tests nothing
                step = max((row["step"] for row in broken.rows("metrics")), default=0)
                resumed = Run(rlrun_command("resume", str(broken.folder)), broken.folder)
                equal = resumed.evaluation()["score"] == score and not differences(
                    whole.folder, broken.folder
                )
            trials.append({"run": name, "killed_at_step": step, "equal": equal})
    return trials


def kills() -> dict[str, Any]:
    """Runs that are each ended by kill -9 at a random moment and resumed: 100, or as many as KILLS says."""
    total = int(os.environ.get("KILLS", 100))
    counts = {name: len(range(place, total, len(_RUNS))) for place, name in enumerate(_RUNS) if place < total}
    with ThreadPoolExecutor(usable_cores()) as pool:
        trials = [trial for each in pool.map(_kill_trials, counts, counts.values()) for trial in each]
    return {"kills": len(trials), "equal": sum(trial["equal"] for trial in trials), "trials": trials}


def engine_kills() -> dict[str, Any]:
    """One take_cover run in which 10 Doom engines get kill -9."""
    rng = random.Random(0)
    words = "env=take_cover", "wrapper=rnd", "steps=40k", "eval.episodes=0", "record.episodes=0"
    with rlrun_train(*words) as whole:
        whole.finish()
        with rlrun_train(*words) as struck:
            killed = step = 0
            while killed < 10 and struck.process.poll() is None:
                time.sleep(rng.uniform(0, 0.5))
                latest = max((row["step"] for row in struck.rows("metrics")), default=0)
                if latest >= step + 2000:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        children = psutil.Process(struck.process.pid).children(recursive=True)
                        rng.choice([child for child in children if child.name() == "vizdoom"]).kill()
                        killed, step = killed + 1, latest
            struck.finish(timeout=900)
            return {
                "engines_killed": killed,
                "restarts": struck.errors().count("Restarting"),
                "noticed_by_time_out": struck.errors().count("env_timeout"),
                "equal": not differences(whole.folder, struck.folder),
            }


def rank_kills() -> dict[str, Any]:
    """Two ranks under torchrun, on loopback. One gets kill -9, and torchrun restarts them (Linux)."""
    launcher = (
        "--nproc-per-node=2",
        "--max-restarts=1",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    )
    torchrun = "env", "GLOO_SOCKET_IFNAME=lo", sys.executable, "-m", "torch.distributed.run", *launcher
    brief = "checkpoint_every=8192", "eval.temps=0.5", "eval.noops=8", "record.episodes=0", "replicas=2"
    results = {}
    for env in "cartpole", "take_cover":
        with rlrun_train(*(words := (f"env={env}", *brief))) as local:
            local.finish()
            folder = local.folder.with_name("ranks")
            ranks = Run([*torchrun, "-m", "rlrun", "train", *words, f"run_dir={folder}", "--resume"], folder)
            while ranks.process.poll() is None and all(row["step"] < 20_000 for row in ranks.rows("metrics")):
                time.sleep(0.2)
            children = psutil.Process(ranks.process.pid).children()
            next(each for each in children if each.environ().get("RANK") == "1").kill()
            results[env] = {
                "score": ranks.evaluation()["score"]["mean"],
                "resumed": "Resuming" in ranks.errors(),
                "equal": not differences(local.folder, folder),
                "steps_per_second": {
                    name: round(median(row["steps_per_second"] for row in run.rows("metrics")))
                    for name, run in (("shared_memory", local), ("gloo", ranks))
                },
            }
    return results


ROWS = {row.__name__: row for row in (kills, engine_kills, rank_kills)}
