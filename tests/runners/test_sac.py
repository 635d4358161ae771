from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import distributions

import rlrun
from rlrun.networks.config import NetworkConfig
from rlrun.runners.sac.config import SACConfig
from rlrun.runners.sac.network import SACNetwork
from rlrun.runners.sac.reward_scale import RewardScale
from tests import tiny_envs
from tests.helpers import AS_A_BOX, NO_EXTRAS, random_rollouts, rows, tiny, tiny_config

SMALL = (
    "runner=sac",
    "runner.batch_size=64",
    "runner.replay_ratio=16",
    "runner.learning_starts=64",
    "runner.lr=3e-3",
)
SMALL += "network.hidden=32", "runner.critic_hidden=32,32", "runner.updates_per_log=4", *NO_EXTRAS


def test_the_log_probability_is_that_of_a_squashed_gaussian():
    spec = tiny_config("Mimic", actions="box").spec
    network = SACNetwork(SACConfig(critic_hidden=[8]), NetworkConfig(hidden=[8]), spec, seed=0)
    generator = torch.Generator().manual_seed(0)
    torch.nn.init.normal_(network.action_head.weight, std=0.2, generator=generator)
    inputs, noise = torch.randn(2, 50, 2, generator=generator)
    mask = torch.ones(50, 2, dtype=torch.bool)
    action, log_prob = network([inputs], noise, mask)

    mean, log_std = network.action_head(network.encoder([inputs])).double().chunk(2, 1)
    squashed = distributions.TransformedDistribution(
        distributions.Normal(mean, log_std.exp()), distributions.TanhTransform()
    )
    assert log_prob.tolist() == pytest.approx(squashed.log_prob(action.double()).sum(1).tolist(), abs=1e-2)
    assert network([inputs], 50 * noise, mask)[1].isfinite().all()


@pytest.mark.parametrize("atoms", ["null", 33])
@pytest.mark.parametrize(("ending", "low", "high"), [("truncated", 9.7, 10.3), ("terminated", 2, 4.5)])
def test_a_time_limit_is_not_the_end_of_the_world(cli, ending, low, high, atoms):
    words = (
        f"runner.atoms={atoms}",
        "runner.gamma=0.9",
        "runner.tau=0.1",
        "runner.n_step=3",
        "runner.initial_temperature=1e-4",
        "steps=2k",
    )
    env = *tiny("Constant", ending=ending), AS_A_BOX
    cli("train", *env, *SMALL, *words, "run_dir=run")
    assert low < rlrun.load("run", trust=True).value(np.zeros(1)) < high


def test_the_soft_value_counts_the_entropy_to_come(cli):
    """With actions that change nothing, the best policy is uniform, with an entropy of log 2."""
    words = (
        "runner.gamma=0.5",
        "runner.tau=0.1",
        "runner.normalize_rewards=false",
        "runner.target_entropy=0.68",
    )
    env = *tiny("Constant", ending="truncated"), AS_A_BOX
    cli("train", *env, *SMALL, *words, "runner.initial_temperature=2", "steps=2k", "run_dir=run")
    last = rows(Path("run/metrics.jsonl"))[-1]
    assert last["loss/entropy"] == pytest.approx(np.log(2), abs=0.03)
    assert last["loss/mean_q"] == pytest.approx(2 + last["loss/temperature"] * last["loss/entropy"], abs=0.05)


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_it_learns_in_the_envs_own_units_and_the_entropy_meets_its_target(cli, factor):
    env = (
        *tiny("Mimic", actions="box"),
        f"env.wrappers=[{{_target_: tests.tiny_envs.scaled, factor: {factor}}}]",
    )
    cli(
        "train",
        *env,
        *SMALL,
        "runner.gamma=0",
        "runner.lr=0.02",
        "runner.actor_every=1",
        "steps=3k",
        "run_dir=run",
    )
    agent = rlrun.load("run", trust=True)
    for shown, wanted in enumerate(tiny_envs.WANTED_ACTIONS["box"]):
        assert (np.abs(agent.act(shown, temp=0) - wanted) < [0.2, 1]).all()
    assert agent.value(0) == pytest.approx(factor, rel=0.1)
    assert rows(Path("run/metrics.jsonl"))[-1]["loss/entropy"] == pytest.approx(-2, abs=0.3)


def test_it_learns_from_images(cli):
    env = *tiny("Lamp"), AS_A_BOX
    cli("train", *env, *SMALL, "runner.gamma=0", "runner.replay_ratio=8", "steps=1k", "run_dir=run")
    assert np.mean([row["return"] for row in rows(Path("run/episodes.jsonl"))[-8:]]) > 9


def test_actions_that_cannot_be_squashed_are_refused(cli):
    assert "needs continuous" in cli("train", "env=cartpole", "runner=sac", status=2).err
    unbounded = "env.wrappers=[gymnasium.wrappers.ClipAction]"
    assert "lacks some" in cli("train", "env=pendulum", unbounded, "runner=sac", status=2).err


def test_a_first_rare_reward_does_not_make_the_scale_tiny():
    scale = RewardScale(0.99, 1)
    assert scale.after(np.zeros((20_000, 1, 1))) == 1
    assert scale.after(np.ones((1, 1, 1))) == pytest.approx(1 / 3)


def test_a_prize_after_many_costs_stays_within_the_atoms():
    rewards = np.append(np.full(99, -1.0), 100).reshape(-1, 1, 1)
    assert 100 / RewardScale(0.99, 1).after(rewards) <= 3 + 1e-9


def test_critics_that_are_taken_over_keep_their_values_in_another_unit(cli):
    env = *tiny("Constant", ending="truncated"), AS_A_BOX, *SMALL
    cli("train", *env, "runner.gamma=0", "runner.normalize_rewards=false", "steps=500", "run_dir=run")
    cli("train", *env, "init_from=run", "steps=32", "run_dir=tuned")
    assert rlrun.load("tuned", trust=True).value(np.zeros(1)) == pytest.approx(1, abs=0.05)


def test_atoms_need_rewards_of_a_known_scale(cli):
    words = "env=pendulum", "runner=sac", "runner.atoms=11", "runner.normalize_rewards=false"
    assert "runner.atoms=null" in cli("train", *words, status=2).err


def test_the_entropy_follows_a_target_that_moves(cli):
    words = "runner.gamma=0", "runner.lr=0.02", "runner.actor_every=1", "runner.target_entropy_drop=1"
    cli(
        "train", *tiny("Mimic", actions="box"), *SMALL, *words, "steps=3k", "schedule_steps=1k", "run_dir=run"
    )
    *earlier, last = rows(Path("run/metrics.jsonl"))
    halfway = next(row for row in earlier if row["step"] >= 500)
    assert (halfway["target_entropy"], last["target_entropy"]) == pytest.approx((-1.5, -2), abs=0.1)
    assert last["loss/entropy"] == pytest.approx(-4, abs=0.4)


@pytest.mark.parametrize(("clipped", "joined"), [(True, -1), (False, 0.5)])
def test_the_target_takes_the_lower_critic_or_their_mean(clipped, joined):
    """The twins say 2 and −1 in one row, and −1 and 2 in the other. The step pays 1."""
    spec = tiny_config("Mimic", actions="box").spec
    said = torch.tensor([[2, -1], [-1, 2]])
    step = torch.ones(2), torch.full((2,), 0.5)

    def critic(atoms):
        config = SACConfig(clipped_double_q=clipped, atoms=atoms, normalize_rewards=True)
        return SACNetwork(config, NetworkConfig(hidden=[4]), spec, seed=0).value_head

    assert critic(None).target(said[..., None].float(), *step).tolist() == [1 + 0.5 * joined] * 2
    logits = 50.0 * torch.nn.functional.one_hot(said + 3, 7)  # the atoms are −3, −2, … 3
    assert critic(7).joined(logits).tolist() == pytest.approx([joined] * 2)
    chances = [0, 0, 0, 0.5, 0.5, 0, 0] if clipped else [0, 0, 0, 0.25, 0.25, 0.5, 0]
    assert critic(7).target(logits, *step).tolist() == [pytest.approx(chances, abs=1e-6)] * 2


def test_weight_decay_shrinks_the_matrices_of_the_actor_and_the_critics():
    """The heads start at zero, so the first step gives the hidden layers no gradient to speak of."""
    env = replace(tiny_config("Constant", ending="truncated"), wrappers=["tests.tiny_envs.continuous"])
    one_step = {"learning_starts": 0, "batch_size": 4, "replay_ratio": 1, "rollout_steps": 4}
    config = SACConfig(lr=1e-3, weight_decay=100, **one_step)
    network = config.build_policy(NetworkConfig(hidden=[4]), env.spec, False, seed=0)
    matrices = network.encoder.dense[0].weight, network.value_head.twins[0][0].weight
    before = [each.detach().clone() for each in matrices]
    config.build(network, None, num_envs=1, seed=0).update(*random_rollouts(env.wrapped(), 1, 4), 0)
    for matrix, earlier in zip(matrices, before, strict=True):
        assert torch.allclose(matrix, 0.9 * earlier)
