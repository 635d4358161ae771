"""CUDA graphs: on a simulated GPU, and on a real one where there is one."""

import contextlib
import gc
from pathlib import Path

import pytest
import torch

from rlrun.networks import graphs
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from tests.helpers import DQN_PARTS, NO_EXTRAS, differences, team, tiny, tiny_config
from tests.simulated_gpu import DEVICE, SimulatedGpu, SimulatedGraph

pytestmark = pytest.mark.filterwarnings("ignore:.*meta parameter")
SHORT = "num_envs=2", "runner.rollout_steps=4", "runner.updates_per_log=2", "steps=64", "overlap=false"
REPLAY = "runner.learning_starts=0", "runner.batch_size=8", "runner.replay_ratio=2"
ANNEALED = "runner.entropy_final_fraction=0.1", "runner.entropy_coef=0.1"


@pytest.fixture(params=["simulated", "cuda"])
def device(request, monkeypatch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    name = "cuda" if request.param == "cuda" else str(DEVICE)
    torch.set_num_threads(1)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setattr("rlrun.training.loop.set_up_torch", lambda _: name)
    if request.param == "cuda":
        yield torch.device(name)
        return
    with SimulatedGpu() as gpu:
        monkeypatch.setattr(graphs, "_DEVICE_TYPE", DEVICE.type)
        monkeypatch.setattr(graphs, "_live_graphs", set())
        monkeypatch.setattr(graphs, "_capture_stream", lambda _: None)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", SimulatedGraph)
        monkeypatch.setattr(torch.cuda, "graph", gpu.capture)
        monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
        yield DEVICE


@pytest.fixture
def replayed(monkeypatch):
    """The graphs that have been replayed."""
    seen, replay = set(), graphs._Graph.replay
    monkeypatch.setattr(graphs._Graph, "replay", lambda self, *rest: seen.add(self) or replay(self, *rest))
    return seen


def policy_on(device, kind=ActorCriticPolicy, **options):
    return kind(NetworkConfig(hidden=[4], **options), tiny_config("Constant").spec, 1, 0).move_to(device)


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ((*tiny("Lamp"), *ANNEALED, "runner.clip_final_fraction=0.01", "runner.epochs=2"), 2),
        ((*tiny("Mimic", actions="box"), *ANNEALED, "runner=a2c", "network.memory=lstm"), 2),
        ((*tiny("Lamp"), "runner=dqn", *REPLAY, *DQN_PARTS), 3),  # a reset makes a new optimiser
        ((*tiny("Mimic", actions="box"), "runner=sac", *REPLAY, "runner.actor_every=2"), 3),
        ((*team("Shifts"), "runner=mappo", "runner.epochs=1"), 1),  # absent agents change the update's shapes
    ],
    ids=["ppo", "a2c", "dqn", "sac", "mappo"],
)
def test_graphs_do_not_change_a_run(cli, device, replayed, monkeypatch, words, count):
    words = *words, *SHORT, *NO_EXTRAS
    cli("train", *words, "run_dir=graphed")
    assert len(replayed) >= count
    replayed.clear()
    monkeypatch.setenv(graphs.GRAPHS_VARIABLE, "0")
    cli("train", *words, "run_dir=plain")
    assert not replayed
    assert not differences(Path("graphed"), Path("plain"))


def test_a_replay_takes_new_arguments_and_runs_no_python(device):
    calls = []

    def scaled(rows, factor):
        calls.append(len(rows))
        return rows * factor

    function = graphs.graphed(scaled, policy_on(device))
    results = [function(torch.ones(1 + turn % 2, device=device), float(turn)) for turn in range(20)]
    assert [each.tolist() for each in results] == [[turn] * (1 + turn % 2) for turn in range(20)]
    assert calls == [1, 2] * 4


def test_a_users_network_or_learner_is_not_graphed(device):
    class Own(ActorCriticPolicy):
        pass

    assert graphs.can_be_graphed(policy_on(device))
    assert not graphs.can_be_graphed(policy_on(device, Own))
    assert not graphs.can_be_graphed(policy_on(device), policy_on(device, Own))
    assert not graphs.can_be_graphed(policy_on(device, encoder="torch.nn:Identity"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_graph_outlives_another_that_shared_its_workspace():
    policy, rows = policy_on(torch.device("cuda")), torch.rand(64, 65536, device="cuda")
    first, second = (graphs.graphed(lambda rows: rows @ rows.T, policy) for _ in range(2))
    with torch.inference_mode():
        expected, *_ = [first(rows) for _ in range(5)]
    assert all(second(rows).equal(expected) for _ in range(5))
    del first
    gc.collect()
    torch.cuda.empty_cache()
    assert second(rows).equal(expected)
