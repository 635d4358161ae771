"""Trains, evaluates and records on every id that the supported packages register."""

import importlib
import json
import multiprocessing
import os
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import gymnasium

from rlrun.cli.main import run_command
from rlrun.core.machine import usable_cores
from rlrun.envs import registry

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
    *("steps=16", "num_envs=1", "runner.rollout_steps=16", "runner.epochs=1", "network.hidden=16"),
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


def _try(task: tuple[str, str]) -> dict[str, Any]:
    """`rlrun train`, in a process of its own that is forked with torch already loaded."""
    env_id, family = task
    runner = "mappo" if family in _PETTINGZOO_FAMILIES else "ppo"
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        os.chdir(folder)
        if not (child := os.fork()):
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            os._exit(run_command(["train", f"env={env_id}", f"runner={runner}", *_FEW_STEPS, "run_dir=run"]))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        text, left = output.read(), [path.name for path in Path().iterdir() if path.name != "run"]
        whole = all(list(Path("run").glob(each)) for each in ("eval/*.json", "videos/*.mp4", "curves.png"))
    if "Traceback" in text or left or status not in (0, 2) or not (whole or status):
        return {"id": env_id, "family": family, "outcome": "failed", "reason": f"{left or ''}{text[-500:]}"}
    reason = text.rpartition("Error: ")[2].strip() if status else None
    return {"id": env_id, "family": family, "outcome": "refused" if status else "works", "reason": reason}


def compatibility() -> dict[str, Any]:
    """Every registered id of the supported packages: it works, or is refused with its reason."""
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
