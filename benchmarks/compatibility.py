"""Trains, evaluates, records and resumes on every id that the supported packages register."""

import importlib
import json
import multiprocessing
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import gymnasium
import torch

from rlrun.cli.main import run_command
from rlrun.envs.gym import registry
from rlrun.system.machine import usable_cores

_GYMNASIUM_FAMILIES = {
    "classic control": "gymnasium.envs.classic_control",
    "toy text": "gymnasium.envs.toy_text",
    "Box2D": "gymnasium.envs.box2d",
    "MuJoCo": "gymnasium.envs.mujoco",
    "minigrid": "minigrid.",
    "ViZDoom": "vizdoom.",
}
_PETTINGZOO_FAMILIES = {"mpe2": "mpe/", "sisl": "sisl/", "butterfly": "butterfly/"}
_FEW_STEPS = (
    *("steps=64", "num_envs=1", "runner.rollout_steps=32", "runner.epochs=1", "network.hidden=16"),
    "checkpoint_every=32",
    *("threads=1", "workers=0", "eval.episodes=1", "eval.temps=1", "eval.max_steps=8", "record.max_steps=4"),
)
# Finished ids, so that a stopped row goes on. It is removed at the end.
_PROGRESS = Path("outputs/compatibility.jsonl").absolute()


def _newest_ids() -> dict[str, str]:
    """Each id at its newest version, with its family."""
    importlib.import_module("minigrid")
    families = {
        each: family
        for family, prefix in _GYMNASIUM_FAMILIES.items()
        for each in registry.registered_ids()
        if registry.entry_module(gymnasium.registry[each]).startswith(prefix)
    }
    for family, prefix in _PETTINGZOO_FAMILIES.items():
        families |= {each: family for each in registry.pettingzoo_ids() if each.startswith(prefix)}
    names = [each.rpartition("-v") for each in families]
    newest = {name: version for name, _, version in sorted(names, key=lambda parts: int(parts[2]))}
    return {f"{name}-v{version}": families[f"{name}-v{version}"] for name, version in newest.items()}


def _command(*words: str) -> tuple[int, str]:
    """In a process of its own that is forked with torch already loaded. Gives its status and its output."""
    with tempfile.TemporaryFile("w+") as output:
        if not (child := os.fork()):
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            os._exit(run_command(list(words)))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        return status, output.read()


def _end_of(run: str) -> tuple[Any, ...]:
    state = torch.load(f"{run}/checkpoints/step_64.pt", weights_only=True)["state"]
    weights = [each.numpy().tobytes() for each in state["policy"].values()]
    return Path(run, "episodes.jsonl").read_bytes(), weights, state["collector"]["envs"]["digests"]


def _resumed() -> str:
    """From the middle of the run's third episode, so that its env has been used."""
    shutil.copytree("run", "cut")
    Path("cut/checkpoints/step_64.pt").unlink()
    if _command("resume", "cut", "eval.episodes=0", "record.episodes=0")[0]:
        return "resume failed"
    if not json.loads(Path("cut/run.json").read_bytes())["exact"]:
        return "said not to be exact"
    return "exact" if _end_of("cut") == _end_of("run") else "differs in silence"


def _try(task: tuple[str, str]) -> dict[str, Any]:
    env_id, family = task
    is_team = family in _PETTINGZOO_FAMILIES
    own = ("runner=mappo", "env.kwargs.max_cycles=14") if is_team else ("env.max_steps=14",)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        status, text = _command("train", f"env={env_id}", *own, *_FEW_STEPS, "run_dir=run")
        left = [path.name for path in Path().iterdir() if path.name != "run"]
        whole = all(list(Path("run").glob(each)) for each in ("eval/*.json", "videos/*.mp4", "curves.png"))
        if "Traceback" in text or left or status not in (0, 2) or not (whole or status):
            outcome, reason = "failed", f"{left or ''}{text[-500:]}"
        elif status:
            outcome, reason = "refused", text.rpartition("Error: ")[2].strip()
        else:
            outcome = _resumed()
            reason = None if outcome == "exact" else "on resume"
    return {"id": env_id, "family": family, "outcome": outcome, "reason": reason}


def compatibility() -> dict[str, Any]:
    """Every registered id of the supported packages: how it resumes, or why it is refused."""
    with tempfile.TemporaryDirectory() as folder:  # this loads all that the forks will need
        run_command(["train", "env=cartpole", *_FEW_STEPS, f"run_dir={folder}"])
    _PROGRESS.parent.mkdir(exist_ok=True)
    _PROGRESS.touch()
    results = {each["id"]: each for each in map(json.loads, _PROGRESS.read_text().splitlines())}
    due = [task for task in _newest_ids().items() if task[0] not in results]
    due.sort(key=lambda task: task[0].startswith(("VizdoomDoom", "VizdoomFreedoom")))  # 680 maps and skills
    with multiprocessing.get_context("fork").Pool(usable_cores()) as pool, _PROGRESS.open("a") as progress:
        for result in pool.imap_unordered(_try, due):
            results[result["id"]] = result
            print(json.dumps(result), file=progress, flush=True)
    _PROGRESS.unlink()
    counts: dict[str, Counter[str]] = {}
    reasons: dict[str, list[str]] = {}
    for env_id, each in results.items():
        counts.setdefault(each["family"], Counter())[each["outcome"]] += 1
        if each["reason"]:
            general = re.sub(r"/\S+/(?=\w)", "", each["reason"].replace(env_id, "ID"))
            reasons.setdefault(f"{each['outcome']}: {general}", []).append(env_id)
    return {"families": counts, "others": {reason: " ".join(sorted(ids)) for reason, ids in reasons.items()}}


ROWS = {"compatibility": compatibility}
