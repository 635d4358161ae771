"""Kills runs and engines at random moments, and compares with runs that were left alone."""

import contextlib
import random
import time
from typing import Any

import psutil

from benchmarks.processes import Run, rlrun_command, rlrun_train
from tests.helpers import differences

# Frequent checkpoints, evaluations and videos, so that kills land in those too.
_BUSY = "eval.episodes=1", "eval.temps=1", "eval.noops=8", "eval.max_steps=100", "record.max_steps=30"
_RUNS = {
    "cartpole": (7, "env=cartpole", "steps=20k", "checkpoint_every=1k", "eval.every=8k"),
    "take_cover_rnd": (7, "env=take_cover", "wrapper=rnd", "num_envs=4", "steps=10k", "checkpoint_every=1k"),
    "pong_sticky": (6, "env=pong", "env.protocol=sticky", "num_envs=4", "steps=5k", "checkpoint_every=1k"),
}


def _wait_for_folder(run: Run) -> None:
    while not (run.folder / "config.yaml").exists() and run.process.poll() is None:
        time.sleep(0.01)


def kills() -> dict[str, Any]:
    """20 runs, each ended by kill -9 at a random moment and resumed."""
    rng, trials = random.Random(0), []
    for name, (count, *words) in _RUNS.items():
        with rlrun_train(*words, *_BUSY) as whole:
            _wait_for_folder(whole)
            start = whole.seconds
            score = whole.evaluation()["score"]
            duration = whole.seconds - start
            while count:
                with rlrun_train(*words, *_BUSY) as broken:
                    _wait_for_folder(broken)
                    time.sleep(rng.uniform(0, duration))
                    if broken.process.poll() is not None:
                        continue  # it finished first, which tests nothing
                    broken.kill()
                    step = max((row["step"] for row in broken.rows("metrics")), default=0)
                    resumed = Run(rlrun_command("resume", str(broken.folder)), broken.folder)
                    equal = resumed.evaluation()["score"] == score and not differences(
                        whole.folder, broken.folder
                    )
                trials.append({"run": name, "killed_at_step": step, "equal": equal})
                count -= 1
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


ROWS = {row.__name__: row for row in (kills, engine_kills)}
