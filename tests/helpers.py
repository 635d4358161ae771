import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from rlrun.agents.collector import Collector
from rlrun.agents.random import RandomAgent
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.gym.config import GymConfig

ROOT = Path(__file__).parents[1]
DQN_PARTS = (
    *("runner.atoms=21", "runner.prioritization=0.5", "runner.image_shift=2"),
    *("runner.tau=0.2", "runner.double_q=false", "runner.weight_decay=0.1"),
    *("runner.temperature=0.1", "runner.munchausen=0.5"),
    *("runner.resets=1", "runner.first_n_step=4", "runner.n_step=1", "runner.first_gamma=0.2"),
)
NO_EXTRAS = ("eval.episodes=0", "record.episodes=0")
FEW_STEPS = ("steps=16", "num_envs=2", "runner.rollout_steps=8", "threads=1")
ONE_EPISODE = ("eval.episodes=1", "eval.temps=0", "eval.noops=0", "eval.max_steps=12", "record.max_steps=3")

AS_A_BOX = "env.wrappers=[tests.tiny_envs.continuous]"
TINY_WORLD = (
    *("runner=world_model", "runner.imagined_envs=2", "runner.imagined_steps=16", "runner.rollout_length=6"),
    *("runner.policy.rollout_steps=8", "runner.model.updates=2", "runner.model.batch_size=4"),
    *("runner.model.channels=6", "runner.model.hidden=16"),
)


def in_short_rollouts(runner, length, rounds):
    """The overrides for a runner that logs each rollout. A world model has one in each of its rounds."""
    if runner == "world_model":
        return *TINY_WORLD, f"runner.rounds={rounds}"
    return f"runner={runner}", f"runner.rollout_steps={length}", "runner.updates_per_log=1"


def tiny(name, workers=0, **kwargs):
    """The overrides that pick one of the tiny envs."""
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return ["env=gym", f"env.id=tests.tiny_envs:{name}-v0", f"workers={workers}", "threads=1", *arguments]


def odd(name, workers=0, **kwargs):
    """The overrides that pick one of the odd envs."""
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return [f"env=tests.odd_envs:{name}", f"workers={workers}", "threads=1", *arguments]


def everyday(name, **kwargs):
    """The overrides that pick one of the everyday envs."""
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return [f"env=tests.everyday_envs:{name}", "workers=0", "threads=1", *arguments]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def edit_config(run, change, files=("config.yaml", "checkpoints")):
    """Apply `change` to a run's stored config."""
    for path in run.glob("checkpoints/*.pt"):
        content = torch.load(path, weights_only=True)
        change(content["config"])
        if "checkpoints" in files:
            torch.save(content, path)
    if "config.yaml" in files:
        (run / "config.yaml").write_text(json.dumps(content["config"]))


def team(game, workers=0, **kwargs):
    """The overrides that pick one of the tiny teams."""
    arguments = [f"env.kwargs.{key}={value}" for key, value in {"game": game, **kwargs}.items()]
    return ["env=pettingzoo", "env.id=tests.team_envs", f"workers={workers}", "threads=1", *arguments]


def tiny_config(name, **kwargs):
    return GymConfig(id=f"tests.tiny_envs:{name}-v0", kwargs=kwargs)


def random_rollouts(config, num_envs, *lengths, workers=0):
    with SimulatorBatch(config, num_envs, workers=workers) as envs:
        collector = Collector(envs, RandomAgent(envs.spec.actions), seed=0)
        return [collector.collect(length) for length in lengths]


def random_arrays(*arguments, **options):
    return [rollout.numpy() for rollout in random_rollouts(*arguments, **options)]


def replayed_batch(learner, gamma):
    """One batch of single steps, whether or not one is due."""
    feed = learner._feed
    return feed._on_device(
        feed._batch(*feed.storage.draw_uniformly(learner.config.batch_size, feed.rng), 1, gamma)
    )


def acting_outputs(policy, parts):
    """The scores and the values that it plays by."""
    return [
        head(features) for head, features in zip(policy.acting_heads(), policy.features(parts), strict=False)
    ]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


def spawn(*words, env=None, **options):
    """`rlrun WORDS` as a process that leads a group of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "rlrun", *map(str, words)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


def finish(process, timeout=180):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return Result(process.returncode, out, err)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def rows(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def wait_for_step(run, step):
    wait_until(lambda: any(row["step"] >= step for row in rows(run / "metrics.jsonl")))


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def last_state(run):
    path = Path(run, f"checkpoints/step_{checkpoint_steps(Path(run))[-1]}.pt")
    return torch.load(path, weights_only=True)["state"]


def checkpoint_steps(run):
    return sorted(int(path.stem.removeprefix("step_")) for path in run.glob("checkpoints/step_*.pt"))


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return value.detach().numpy().tobytes() if isinstance(value, torch.Tensor) else value


def tensorboard_scalars(run):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    events = (
        event
        for path in sorted(run.glob("tensorboard/*"))
        for event in LegacyEventFileLoader(str(path)).Load()
    )
    values = ((event.step, value) for event in events for value in event.summary.value)
    return [(step, value.tag, value.simple_value) for step, value in values if value.HasField("simple_value")]


def outcome(run):
    """All that training leaves behind, apart from clock times."""

    def timeless(name):
        return not name.startswith(("seconds", "steps_per_second", "time/", "mean_", "eval/"))

    return {
        "episodes": (run / "episodes.jsonl").read_bytes(),
        "metrics": [{key: row[key] for key in filter(timeless, row)} for row in rows(run / "metrics.jsonl")],
        "tensorboard": [scalar for scalar in tensorboard_scalars(run) if timeless(scalar[1])],
        "state": comparable(last_state(run)),
    }


def differences(run, other):
    first, second = outcome(run), outcome(other)
    return [name for name in first if first[name] != second[name]]
