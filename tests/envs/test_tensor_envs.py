"""Vector envs that give and take tensors."""

from pathlib import Path

import pytest
import torch

import rlrun
from rlrun.agents.collector import Collector
from rlrun.agents.policy import PolicyAgent
from rlrun.envs.batch.tensor import TensorBatch
from rlrun.envs.gym.config import GymConfig
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from tests.helpers import NO_EXTRAS, ROOT, rows

POINTER = f"{ROOT}/tests/tensor_envs.py:Pointer"


def played(on_its_device, **kwargs):
    with TensorBatch(GymConfig(id=POINTER, kwargs=kwargs), 3, on_its_device) as envs:
        policy = ActorCriticPolicy(NetworkConfig(hidden=[8]), envs.spec, 1, 0)
        return Collector(envs, PolicyAgent(policy), 0).collect(30)


@pytest.mark.parametrize("final", [True, False])
def test_episodes_are_cut_and_counted_right(final):
    rollout = played(True, final=final, masked=True)
    before, after = (each.arrays["clock"][..., 0] for each in (rollout.observation, rollout.next_observation))
    assert rollout.valid.all() and not rollout.terminal.any() and rollout.first.equal(before == 0)
    assert (after - before).equal(torch.ones_like(before) if final else (~rollout.last).float())
    assert rollout.reward.equal((rollout.observation.arrays["sign"].argmax(-1) == rollout.action).float())
    assert rollout.action.unique().tolist() == [0, 1]
    assert len(rollout.episodes) == 7 + 6 + 5
    for time, episode in rollout.episodes:
        assert episode.length == episode.info["clock"] == 4 + episode.env_index
        own = rollout.reward[time + 1 - episode.length : time + 1, episode.env_index]
        assert episode.total_return == own.sum()


@pytest.mark.parametrize("actions", ["discrete", "box"])
def test_tensors_and_arrays_play_the_same(actions):
    tensors, arrays = played(True, actions=actions), played(False, actions=actions)
    assert tensors.episodes == arrays.episodes
    for name in ("action", "reward", "last", "first", "distribution"):
        torch.testing.assert_close(getattr(tensors, name), getattr(arrays, name))


@pytest.mark.parametrize(
    "words",
    [
        ("runner=ppo", "network.memory=lstm", "network.memory_size=8"),
        ("runner=ppo", "env.kwargs.actions=box", "replicas=2"),
        ("runner=dqn", "runner.learning_starts=0", "runner.n_step=1", "runner.gamma=0.5", "wrapper=rnd"),
    ],
)
def test_it_is_learned_scored_and_resumed(cli, words):
    cli("train", f"env={POINTER}", *words, "steps=4096", *NO_EXTRAS, "run_dir=run")
    assert rlrun.evaluate("run", "eval.episodes=8", quiet=True)["score"]["mean"] == 4
    cli("resume", "run", "steps=5120")
    assert rows(Path("run/metrics.jsonl"))[-1]["step"] == 5120
