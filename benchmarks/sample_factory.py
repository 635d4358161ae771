"""Time to a return of 10 on defend_the_center, against Sample Factory's own example."""

import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.processes import NO_EXTRAS, Run, peak_bytes, rlrun_train
from benchmarks.time_to_score import SEEDS, Goal, watch

GOAL = Goal(episodes=24, score=10)
VENV = Path(__file__).parents[1] / "build/sample_factory"
_ENOUGH = 25  # times rlrun's median, after which the peer's time is a lower bound
_MEMORY_SECONDS = 30  # reading the memory maps takes time, so they are read in a run of their own
_WORDS = (
    "--env=doom_defend_the_center",
    "--device=cpu",
    "--num_workers=2",
    "--num_envs_per_worker=8",
    "--batch_size=512",
)


def _peer(parent: str, *words: str) -> Run:
    if not VENV.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "-r", Path(__file__).with_suffix(".txt")], check=True)
    program = str(VENV / "bin/python"), "-m", "sf_examples.vizdoom.train_vizdoom"
    own = f"--train_dir={parent}", "--experiment=run", "--seed=0", f"--stats_avg={GOAL.episodes}"
    return Run([*program, *_WORDS, *own, *words], Path(parent, "run"))


def _time_of_the_peer(time_limit: float) -> dict[str, Any]:
    """It logs its mean return every 5 seconds."""
    with tempfile.TemporaryDirectory() as parent:
        run, score = _peer(parent), 0.0
        try:
            while score < GOAL.score and run.seconds < time_limit:
                time.sleep(1)
                if run.process.poll() is not None:
                    raise RuntimeError(f"Sample Factory has ended:\n{run.errors()}")
                log = run.folder / "sf_log.txt"
                scores = re.findall(r"reward: \[\(0, '(.+?)'", log.read_text()) if log.exists() else []
                score = float(scores[-1]) if scores else 0.0
            return {"reached": score >= GOAL.score, "seconds": round(run.seconds), "score": score}
        finally:
            run.end_with_children()


def _megabytes() -> dict[str, int]:
    with rlrun_train("env=defend_the_center", "steps=16k", *NO_EXTRAS) as run:
        ours = peak_bytes(run)
    with tempfile.TemporaryDirectory() as parent, ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(peak_bytes, run := _peer(parent))
        time.sleep(_MEMORY_SECONDS)
        run.end_with_children()
        run.kill()
    return {"rlrun": round(ours / 1e6), "peer": round(theirs.result() / 1e6)}


def time_sample_factory() -> dict[str, Any]:
    """Time to a return of 10 on defend_the_center, and peak memory, against one seed of Sample Factory."""
    megabytes, ours = _megabytes(), []
    for seed in SEEDS:
        with rlrun_train("env=defend_the_center", f"seed={seed}", *NO_EXTRAS) as run:
            ours.append(watch(run, GOAL))
    seconds = median(run["seconds"] if run["reached"] else float("inf") for run in ours)
    theirs = _time_of_the_peer(_ENOUGH * seconds)
    bound = "times_sooner" if theirs["reached"] else "at_least_times_sooner"
    return {
        bound: round(theirs["seconds"] / seconds, 1),
        "peak_megabytes": megabytes,
        "runs": {"rlrun": ours, "peer": theirs},
    }


ROWS = {"time_sample_factory": time_sample_factory}
