"""Seconds for each command and each Python call, on a small and a large env that nothing was tuned on."""

import contextlib
import functools
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import rlrun
from benchmarks.processes import NO_EXTRAS, Run, rlrun_command

_BONUSES = "rnd", "icm", "noveld", "e3b", "first_visit", "smirl"
_SHORT_EPISODES = "eval.max_steps=500", "record.max_steps=500"


class Size(NamedTuple):
    env: str
    continuous: str  # for SAC
    team: str  # for MAPPO
    steps: int


_SIZES = {
    "small": Size("Acrobot-v1", "InvertedPendulum-v5", "simple_reference", 16_384),
    "large": Size("time_pilot", "Humanoid-v5", "sisl/pursuit", 8192),
}


def _seconds(call: Callable[[], object]) -> float:
    began = time.monotonic()
    call()
    return round(time.monotonic() - began, 2)


def _command(*words: str) -> float:
    return _seconds(functools.partial(subprocess.run, rlrun_command(*words), check=True, capture_output=True))


def _training(size: Size) -> dict[str, dict[str, float]]:
    """Each leaves a run folder of its name."""
    env, at_once = f"env={size.env}", "runner.learning_starts=1024"
    runs = {
        "ppo": (env,),
        "a2c": (env, "runner=a2c"),
        "dqn": (env, "runner=dqn", at_once),
        "sac": (f"env={size.continuous}", "runner=sac", at_once),
        "mappo": (f"env={size.team}", "runner=mappo"),
        "world_model": (
            env,
            "runner=world_model",
            "runner.rounds=1",
            "runner.model.updates=50",
            "runner.imagined_steps=2048",
            "steps=2048",
        ),
        **{bonus: (env, f"wrapper={bonus}") for bonus in _BONUSES},
    }
    figures = {}
    for name, words in runs.items():
        own = f"steps={size.steps}", *words, *NO_EXTRAS, f"run_dir={name}"
        run = Run(rlrun_command("train", *own), Path(name).absolute())
        figures[name] = {
            "seconds": _seconds(run.finish),
            "steps_per_second": round(run.rows("metrics")[-1]["steps_per_second"]),
        }
    return figures


def _commands(size: Size) -> dict[str, float]:
    env, few_plans = f"env={size.env}", ("eval.episodes=1", "eval.noops=0", "eval.max_steps=20")
    commands = {
        "help": ("--help",),
        "train --cfg": ("train", env, "--cfg"),
        "resume": ("resume", "ppo", f"steps={size.steps + 1024}"),
        "eval": ("eval", "ppo", "eval.episodes=8", *_SHORT_EPISODES),
        "eval planner": ("eval", env, "agent=planner", *few_plans),
        "eval mcts": ("eval", env, "agent=mcts", *few_plans),
        "eval-model": ("eval-model", "world_model", "eval.stretches=16"),
        "record": ("record", "ppo", "record.episodes=1", *_SHORT_EPISODES),
        "record with a bonus": ("record", "rnd", "record.episodes=1", *_SHORT_EPISODES),
        "export": ("export", "ppo"),
        "sweep of 4": ("train", "-m", env, "seed=range(4)", "steps=1024", *NO_EXTRAS, "run_dir=sweep"),
        "runs": ("runs", "."),
        "report": ("report", "ppo", *_BONUSES, "--out", "report.html"),
    }
    return {name: _command(*words) for name, words in commands.items()}


def _calls(size: Size) -> dict[str, float]:
    agent = rlrun.load("ppo")
    with contextlib.closing(agent.make_env()) as env:
        observation, _ = env.reset(seed=0)
    words = f"env={size.env}", f"steps={size.steps}", *NO_EXTRAS, "run_dir=called"
    calls: dict[str, Callable[[], object]] = {
        "train": lambda: rlrun.train(*words, quiet=True),
        "resume": lambda: rlrun.resume("called", steps=size.steps + 1024, quiet=True),
        "evaluate": lambda: rlrun.evaluate("called", "eval.episodes=8", *_SHORT_EPISODES, quiet=True),
        "record": lambda: rlrun.record("called", "record.episodes=1", *_SHORT_EPISODES, quiet=True),
        "read_runs": lambda: rlrun.read_runs("."),
        "load": lambda: rlrun.load("called"),
        "act 1,000 times": lambda: [agent.act(observation) for _ in range(1000)],
    }
    return {name: _seconds(call) for name, call in calls.items()}


def wide() -> dict[str, Any]:
    """Each command and Python call, with every runner, bonus and planner, on a small and a large env."""
    results = {}
    for name, size in _SIZES.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            results[name] = {"train": _training(size), "commands": _commands(size), "calls": _calls(size)}
    return results


ROWS = {"wide": wide}
