"""The path that a GPU takes, on a simulated one."""

import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from rlrun.agents.collector import Collector
from rlrun.agents.policy import PolicyAgent
from rlrun.config.devices import set_up_torch
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose
from rlrun.config.layers.overrides import parse_words
from rlrun.core.traits import Traits
from rlrun.networks.world.scenery import add_at, gathered
from rlrun.runners.actor_critic import ActorCritic
from rlrun.runners.dqn.learner import DQN
from rlrun.runners.ppo.learner import PPO
from rlrun.runners.sac.learner import SAC
from rlrun.sweeps.local import run_locally
from rlrun.system.stopping import StopSignals
from tests.helpers import (
    AS_A_BOX,
    DQN_PARTS,
    FEW_STEPS,
    NO_EXTRAS,
    ONE_EPISODE,
    ROOT,
    TINY_WORLD,
    checkpoint_steps,
    team,
    tiny,
    write,
)
from tests.simulated_gpu import DEVICE, SimulatedGpu

pytestmark = pytest.mark.filterwarnings("ignore:.*meta parameter")
SHORT = "num_envs=2", "runner.rollout_steps=8", "runner.updates_per_log=1", "steps=32", "overlap=false"
DQN_AT_ONCE = "runner=dqn", "runner.learning_starts=0", "runner.batch_size=16", "runner.replay_ratio=2"
SAC_AT_ONCE = AS_A_BOX, *DQN_AT_ONCE, "runner=sac"


@pytest.fixture
def gpu(monkeypatch):
    torch.set_num_threads(1)  # or an earlier test's number would stand
    for module in ("training.loop", "evaluation.agent_source"):
        monkeypatch.setattr(f"rlrun.{module}.set_up_torch", lambda _: str(DEVICE))
    with SimulatedGpu() as simulated:
        yield simulated


def count_within(monkeypatch, gpu, kind, method):
    """A list that gets the transfers of each call."""
    calls, original = [], getattr(kind, method)

    def counted(*arguments):
        before = gpu.counts.copy()
        result = original(*arguments)
        calls.append(gpu.counts - before)
        return result

    monkeypatch.setattr(kind, method, counted)
    return calls


@pytest.mark.parametrize(
    "words",
    [
        (*tiny("Lamp"), *SHORT, "runner.epochs=1", "network.memory=lstm", "wrapper=icm"),
        (*tiny("Mimic", actions="box"), *SHORT, "runner=a2c", "wrapper=smirl"),
        (*tiny("Lamp"), *SHORT, *DQN_AT_ONCE, "wrapper=rnd"),
        (*tiny("Lamp"), *SHORT, *DQN_AT_ONCE, *DQN_PARTS),
        (*tiny("Lamp"), *SHORT, *SAC_AT_ONCE, "wrapper=noveld", "wrapper.episodic=e3b", "runner.atoms=9"),
        ("env=simple_spread", "workers=0", "runner=mappo", *SHORT, "runner.epochs=1"),
        (*tiny("Lamp"), *TINY_WORLD, "runner.rounds=2", "num_envs=2", "steps=64", "runner.policy.epochs=1"),
    ],
    ids=["ppo", "a2c", "dqn", "dqn_parts", "sac", "mappo", "world_model"],
)
def test_each_runner_trains_resumes_and_plays_on_a_device(cli, gpu, words):
    words = *words, *NO_EXTRAS, "threads=1"
    cli("train", *words, "run_dir=cut", "max_minutes=1e-9")
    cli("resume", "cut")
    cli("eval", "cut", *ONE_EPISODE, "workers=0")
    assert gpu.counts["writes"] and gpu.counts["reads"]
    assert checkpoint_steps(Path("cut"))[0] < checkpoint_steps(Path("cut"))[-1]


@pytest.mark.parametrize("more", [("runner=a2c", "network.memory=lstm"), DQN_AT_ONCE])
def test_acting_takes_one_transfer_each_way(cli, gpu, monkeypatch, more):
    calls = count_within(monkeypatch, gpu, PolicyAgent, "act")
    cli("train", *tiny("Lamp"), *SHORT, *more, *NO_EXTRAS)
    assert calls == [{"writes": 1, "reads": 1}] * 16


@pytest.mark.parametrize(
    ("kind", "words", "most"),
    [
        # The values to bootstrap from: at the rollout's end, and at time-outs.
        (PPO, (*tiny("Lamp"), "runner.epochs=1", "runner.batch_size=4"), 2),
        (PPO, (*team("Shifts"), "runner=mappo", "runner.epochs=1", "runner.batch_size=16"), 2),
        (ActorCritic, (*tiny("Lamp"), "runner=a2c"), 2),
        (DQN, (*tiny("Lamp"), *DQN_AT_ONCE), 0),
        (DQN, (*tiny("Lamp"), *DQN_AT_ONCE, *DQN_PARTS), 1),  # the errors, for the priorities
        (SAC, (*tiny("Lamp"), *SAC_AT_ONCE), 0),
        # And the bonus, with its loss.
        (PPO, (*tiny("Lamp"), "wrapper=rnd", "runner.epochs=1", "wrapper.batch_size=1"), 4),
    ],
)
def test_gradient_steps_read_nothing_back(cli, gpu, monkeypatch, kind, words, most):
    calls = count_within(monkeypatch, gpu, kind, "update")
    cli("train", *SHORT, *words, *NO_EXTRAS)
    assert len(calls) == 2
    assert all(each["writes"] and each["reads"] <= most for each in calls), calls


@pytest.mark.parametrize(
    ("kind", "words"),
    [(DQN, (*DQN_AT_ONCE, *DQN_PARTS, "runner.resets=0")), (SAC, SAC_AT_ONCE)],
    ids=["dqn", "sac"],
)
def test_a_batch_from_the_replay_takes_one_transfer(cli, gpu, monkeypatch, kind, words):
    calls = count_within(monkeypatch, gpu, kind, "update")
    cli("train", *SHORT, *tiny("Lamp"), *words, *NO_EXTRAS)
    # The rollout for the normalisers, and two batches.
    assert [each["writes"] for each in calls] == [1 + 2] * 2


@pytest.mark.parametrize("device", ["cpu", DEVICE])
def test_sprites_are_gathered_and_summed_alike_on_a_device(gpu, device):
    table, numbers = torch.tensor([1.0, 2, 3]).to(device), torch.tensor([2, 0, 2]).to(device)
    assert add_at(table, numbers, gathered(table, numbers)).tolist() == [2, 2, 9]


@pytest.mark.parametrize(
    ("words", "device"),
    [
        (("env=cartpole",), "cpu"),
        (("env=cartpole", "network.hidden=512,512"), "cuda"),
        (tiny("Lamp"), "cuda"),
    ],
)
def test_auto_keeps_a_small_dense_network_on_the_cpu(monkeypatch, words, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert set_up_torch(compose(parse_words(list(words), [], False), Catalog()).config) == device


def test_a_run_on_the_cpu_is_played_there(cli, monkeypatch):
    cli("train", *tiny("Lamp"), *FEW_STEPS, *ONE_EPISODE, "device=cpu", "run_dir=run")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # to use it would fail
    cli("eval", "run")
    cli("record", "run")


def test_an_apple_gpu_is_a_device_where_there_is_one(cli, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert cli("train", "env=cartpole", "device=mps", "--cfg", "--json").json["device"] == "mps"
    assert "needs an Apple GPU" in cli("train", "env=cartpole", "device=mps", status=2).err


@pytest.mark.parametrize(
    ("visible", "device", "given"),
    [
        ("3,5", "auto", ["3", "5", "3"]),
        (None, "cuda", ["GPU-a", "GPU-b", "GPU-a"]),
        ("3,5", "cuda:1", [None] * 3),
    ],
)
def test_a_sweep_spreads_its_jobs_over_the_gpus(monkeypatch, visible, device, given):
    write("bin/nvidia-smi", "#!/bin/sh\necho GPU-a; echo GPU-b\n")
    Path("bin/nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if not visible:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    started = []

    def server():
        def start(request):
            started.append(request.environment.get("CUDA_VISIBLE_DEVICES", visible))

        return SimpleNamespace(start=start, has_ended=lambda: True, wait=lambda: (0, b""), id=len(started))

    monkeypatch.setattr("rlrun.sweeps.local.JobServer", server)
    runs = [shutil.copytree(ROOT / "tests/runs/stored/format_3", Path(name)) for name in "abc"]
    run_locally({run: [f"device={device}"] for run in runs}, 3, 1, StopSignals(), lambda: None, [])
    assert started == [each or visible for each in given]


@pytest.mark.parametrize("words", [(), ("network.memory=lstm", "env.kwargs.actions=box")])
def test_an_env_on_the_device_keeps_its_observations_and_actions_there(cli, gpu, monkeypatch, words):
    rollouts, update = [], PPO.update
    monkeypatch.setattr(PPO, "update", lambda *given: rollouts.append(given[1]) or update(*given))
    monkeypatch.setattr("rlrun.training.jobs.find_traits", lambda *_: Traits())  # workers have no such device
    decisions = count_within(monkeypatch, gpu, Collector, "decision")
    env = f"env={ROOT}/tests/tensor_envs.py:Pointer", f"env.kwargs.device={DEVICE}"
    cli("train", *env, *words, *SHORT, "runner.epochs=1", *NO_EXTRAS)
    assert len(rollouts) == 2
    rollouts[-1].map(lambda tensor: decisions.append(Counter(on_the_host=tensor.device != DEVICE)))
    assert not any(each["on_the_host"] for each in decisions)
    assert max(each["reads"] for each in decisions) == 1  # whether the policy's outputs are finite
    assert sum(each["writes"] for each in decisions) == len(rollouts)  # each one's noise
