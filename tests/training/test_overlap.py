"""Learning while collecting changes nothing but the weights that play, which lag by one update."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from rlrun.agents.collector import Collector
from rlrun.agents.policy import PolicyAgent
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from rlrun.runners.lag import importance_weights, reevaluated
from rlrun.runners.ppo.config import PPOConfig
from rlrun.runners.ppo.learner import PPO
from tests.helpers import NO_EXTRAS, ROOT, differences, rows, team, tiny, tiny_config, wait_until

SMALL = "num_envs=3", "runner.rollout_steps=8", "steps=240", "overlap=true", *NO_EXTRAS
DQN = "runner=dqn", "runner.learning_starts=48", "runner.batch_size=16", "runner.updates_per_log=3"


@pytest.mark.parametrize(
    "words",
    [
        (*tiny("Lamp"), "wrapper=rnd", "network.memory=lstm"),
        (*tiny("Mimic", actions="box"), "runner=a2c", "runner.updates_per_log=2"),
        (*tiny("Walk"), *DQN, "wrapper=icm"),
        (*team("Strict"), "runner=mappo"),
        ("env=health_gathering", "env.episode_length=30", "workers=0", "threads=1"),
    ],
    ids=["ppo", "a2c", "dqn", "mappo", "doom"],
)
def test_it_resumes_and_extends_exactly(cli, words):
    cli("train", *words, *SMALL, "run_dir=whole")
    cli("train", *words, *SMALL, "steps=144", "schedule_steps=240", "max_minutes=1e-9", "run_dir=cut")
    cli("resume", "cut")
    cli("resume", "cut", "steps=240")
    assert differences(Path("whole"), Path("cut")) == []


def test_a_slow_learner_or_a_slow_worker_changes_nothing(cli, monkeypatch):
    def train(name, workers=0):
        cli("train", *tiny("Walk", workers), *SMALL, "wrapper=rnd", f"run_dir={name}")
        return differences(Path("plain"), Path(name))

    def slowed(function, seconds):
        return lambda *arguments: time.sleep(seconds) or function(*arguments)

    train("plain")
    with monkeypatch.context() as patch:
        patch.setattr(PPO, "update", slowed(PPO.update, 0.05))
        assert train("slow learner") == []
    with monkeypatch.context() as patch:
        patch.setattr(SimulatorBatch, "step", slowed(SimulatorBatch.step, 0.01))
        assert train("slow workers", workers=2) == []
    cli("train", *tiny("Walk"), *SMALL, "wrapper=rnd", "overlap=false", "run_dir=in turns")
    assert "episodes" in differences(Path("plain"), Path("in turns"))


def test_the_next_rollout_is_played_during_the_update_by_the_weights_before_it(cli, monkeypatch):
    """Update k sets the odds of the first action to k, and waits for rollout k + 1 to be played."""
    odds, lags, played, collect = [], [], [], Collector.collect

    def update(self, rollout, progress):
        odds.append(rollout.distribution[..., 0].mean() / rollout.distribution[..., 1].mean())
        lags.append(rollout.lag)
        self.policy.action_head.bias.data[0] = np.log(len(odds) + 1)
        wait_until(lambda: progress == 1 or len(played) > len(odds), timeout=20)
        return {}

    monkeypatch.setattr(PPO, "update", update)
    monkeypatch.setattr(Collector, "collect", lambda *given: (collect(*given), played.append(1))[0])
    cli("train", *tiny("Walk"), *SMALL, "steps=120")
    assert odds == pytest.approx([1, 1, 2, 3, 4])
    assert (lags, len(played)) == ([0, 1, 1, 1, 1], 5)


def test_a_lagging_rollout_gets_the_newest_outputs_and_importance_weights():
    with SimulatorBatch(tiny_config("Walk"), 2, workers=0) as envs:
        policy = ActorCriticPolicy(NetworkConfig(), envs.spec, 1, 0)
        rollout = replace(Collector(envs, PolicyAgent(policy), 0).collect(40), lag=1)
    now = np.array([0.6, 0.3, 0.1])
    with torch.no_grad():
        policy.action_head.bias[:] = torch.from_numpy(now).log()
        policy.value_head.linear.bias[:] = 7

    fresh = reevaluated(rollout, policy)
    importance = importance_weights(envs.spec.actions, fresh, rollout)
    np.testing.assert_allclose(importance, 3 * now[rollout.action], rtol=1e-5)
    np.testing.assert_allclose(fresh.distribution, np.broadcast_to(now, (40, 2, 1, 3)), rtol=1e-5)
    assert (fresh.value == 7).all()


def test_an_action_that_has_become_impossible_costs_no_nan():
    with SimulatorBatch(tiny_config("Walk"), 2, workers=0) as envs:
        policy = ActorCriticPolicy(NetworkConfig(), envs.spec, 1, 0)
        rollout = replace(Collector(envs, PolicyAgent(policy), 0).collect(8), lag=1)
    policy.action_head.bias.data[0] = 200
    assert all(
        np.isfinite(float(each)) for each in PPO(PPOConfig(), policy, None, 0).update(rollout, 0).values()
    )


@pytest.mark.parametrize("env", [tiny("Walk"), team("Strict")], ids=["alone", "team"])
def test_with_memory_too_the_update_starts_from_ratios_of_one(cli, env):
    """It makes one gradient step, so the logged divergence is the one before it."""
    words = "network.memory=lstm", "runner.epochs=1", "runner.sequence_length=4", "runner.lr=0.03"
    cli("train", *env, *SMALL, *words, "run_dir=run")
    assert max(row["loss/approx_kl"] for row in rows(Path("run/metrics.jsonl"))) < 1e-6


@pytest.mark.parametrize("words", [("runner.rollout_steps=20",), ("runner=a2c", "runner.lr=3e-3"), DQN[:2]])
def test_each_runner_learns_with_it(cli, words):
    cli("train", *tiny("Masked"), *words, "overlap=true", "steps=4k", *NO_EXTRAS, "run_dir=run")
    assert np.mean([row["return"] for row in rows(Path("run/episodes.jsonl"))[-16:]]) > 8.5


def test_a_run_keeps_its_own_way(cli):
    words = "train", *tiny("Lamp"), "num_envs=2", "runner.rollout_steps=8", *NO_EXTRAS, "run_dir=run"
    cli(*words, "steps=16", "overlap=true")
    cli(*words, "steps=32", "--resume")
    assert "overlap (the run has true, not false)" in cli("resume", "run", "overlap=false", status=2).err

    shutil.copytree(ROOT / "tests/runs/stored/format_2", "released")
    assert cli("train", "--config", "released", "--cfg", "--json").json["overlap"] is False


def test_a_world_model_refuses_it(cli):
    assert (
        "Leave overlap out"
        in cli("train", "env=cartpole", "runner=world_model", "overlap=true", status=2).err
    )
