"""The parts of DQN that serve learning from little data."""

from pathlib import Path

import numpy as np
import pytest
import torch

import rlrun
from rlrun.core.records import ActionSpec, ArraySpec, EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.shifts import _all_at_once, draw_shifts, shifted
from rlrun.replay.priorities import Priorities
from rlrun.replay.storage import Storage
from rlrun.runners.dqn.config import DQNConfig
from tests.helpers import (
    DQN_PARTS,
    NO_EXTRAS,
    acting_outputs,
    differences,
    random_rollouts,
    replayed_batch,
    rows,
    tiny,
    tiny_config,
)

SMALL = "runner=dqn", "num_envs=4", "runner.rollout_steps=4", "runner.updates_per_log=4", *NO_EXTRAS
SMALL += "runner.batch_size=32", "runner.replay_ratio=4", "runner.learning_starts=32"


def filled(size, *lengths):
    env = tiny_config("StackedReel", longest=2)
    storage = Storage(env.spec, size, num_envs=3, rollout_steps=5)
    priorities = Priorities(storage, exponent=0.5)
    for rollout in random_rollouts(env, 3, *lengths):
        storage.add(rollout.numpy())
        priorities.take_in(len(rollout.reward))
    return storage, priorities


def test_transitions_are_drawn_in_proportion_to_a_power_of_their_errors():
    _, priorities = filled(3000, *[5] * 20)  # 300 transitions, in two blocks
    steps, agents = np.array([2, 99, 50]), np.array([1, 2, 0])
    priorities.update(steps, agents, np.array([100**2, 200**2, 0]))
    drawn = np.stack(priorities.draw(20_000, np.random.default_rng(0)), 1)
    shares = [(drawn == place).all(1).mean() for place in zip(steps, agents, strict=True)]
    assert shares == pytest.approx([100 / 597, 200 / 597, 0], abs=0.01)
    assert priorities.importance(np.array([2, 99, 3]), agents) == pytest.approx([0.1, 200**-0.5, 1])


def test_a_full_replay_gives_just_the_transitions_whose_frames_it_has():
    storage, priorities = filled(600, *[5] * 60)
    assert storage.oldest_whole_step() > storage.rings["action"].first > 0
    steps, _ = priorities.draw(10_000, np.random.default_rng(0))
    assert set(steps) == set(range(storage.oldest_whole_step(), storage.steps))


@pytest.mark.parametrize("shift", [shifted, _all_at_once])
@pytest.mark.parametrize("most", [1, 50])
def test_a_shift_moves_whole_normalised_images_and_fills_in_zeros(most, shift):
    rng, seen, normalizer = np.random.default_rng(0), set(), Normalizer(ArraySpec((5, 7, 2)))
    background = torch.from_numpy(rng.integers(0, 100, (5, 7, 2), np.uint8))
    normalizer.update(torch.stack([background - 2.0, background + 2.0]))
    images = background.repeat(20, 1, 1, 1)
    images[:, 2, 3] += torch.arange(2, 42, 2, dtype=torch.uint8)[:, None]
    for _ in range(30):
        shifts = torch.from_numpy(draw_shifts((), len(images), most, rng))
        moved = shift(images, normalizer, shifts)
        assert moved.equal(shifted(images, normalizer, shifts))
        for row, down, right, _ in moved.nonzero().tolist():
            assert moved[row].sum() == moved[row, down, right].sum() == 2 * (row + 1)
            seen.add((down - 2, right - 3))
    assert most > 1 or seen == {(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)}


def test_the_horizon_anneals_anew_after_each_reset_and_none_comes_at_the_end():
    horizon = {"first_n_step": 16, "n_step": 1, "first_gamma": 0.9, "gamma": 0.999, "anneal_fraction": 0.5}
    config = DQNConfig(resets=1, **horizon)
    first, halfway, last = (pytest.approx(each) for each in [(16, 0.9), (4, 0.99), (1, 0.999)])
    times = 0, 0.125, 0.49, 0.5, 0.625, 1
    assert [config.horizon_at(each) for each in times] == [first, halfway, last] * 2
    assert [config.resets_by(each) for each in times] == [0, 0, 0, 1, 1, 1]


def test_a_reset_keeps_a_share_of_the_convolutions_alone():
    network = NetworkConfig(channels=[4], kernels=[4], strides=[4], hidden=[8])
    policy, fresh = (DQNConfig().build_policy(network, tiny_config("Lamp").spec, False, n) for n in (0, 1))
    for parameter in policy.parameters():
        torch.nn.init.ones_(parameter)
    policy.reset(seed=1, keep=0.25)
    for (name, own), new in zip(policy.named_parameters(), fresh.parameters(), strict=True):
        torch.testing.assert_close(own, 0.25 + 0.75 * new if "stacks" in name else new)


def test_with_atoms_and_two_choices_the_scores_add_up_to_the_mean_of_the_choices_returns():
    spec = EnvSpec(observation={"obs": ArraySpec((3,))}, actions=ActionSpec(tuple("abcde"), (3, 2)))
    policy = DQNConfig(atoms=7).build_policy(NetworkConfig(hidden=[8]), spec, False, 0)
    generator = torch.Generator().manual_seed(0)
    for parameter in policy.parameters():
        torch.nn.init.normal_(parameter, generator=generator)
    inputs = [torch.randn(4, 3, generator=generator)]
    scores, value = acting_outputs(policy, inputs)
    fit = policy.fit(policy(inputs), torch.tensor([[2, 0]] * 4), torch.full((4, 1, 7), 1 / 7))
    torch.testing.assert_close(fit.q, value[:, 0] + scores[:, 2] + scores[:, 3], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("atoms", ["null", 31])
@pytest.mark.parametrize(("ending", "low", "high"), [("truncated", 9.6, 10.4), ("terminated", 2, 4.5)])
def test_a_moving_target_bootstraps_from_a_time_limit_alone(cli, atoms, ending, low, high):
    words = "runner.gamma=0.9", "runner.tau=0.2", f"runner.atoms={atoms}", "runner.largest_return=15"
    cli("train", *tiny("Constant", ending=ending), *SMALL, *words, "runner.lr=0.1", "steps=2k", "run_dir=run")
    assert low < rlrun.load("run", trust=True).value(np.zeros(1)) < high


def test_with_all_parts_it_learns_and_resumes_exactly_across_a_reset(cli):
    words = "train", *tiny("Lamp"), *SMALL, *DQN_PARTS, "runner.gamma=0.5", "schedule_steps=1024", "threads=1"
    cli(*words, "steps=1024", "run_dir=whole")
    assert np.mean([row["return"] for row in rows(Path("whole/episodes.jsonl"))[-8:]]) > 9
    logged = rows(Path("whole/metrics.jsonl"))
    assert [logged[place]["n_step"] for place in (6, 8, 15)] == [1, pytest.approx(2, abs=0.5), 1]

    cli(*words, "steps=384", "run_dir=run")
    cli("resume", "run", "steps=640")
    cli("resume", "run", "steps=1024")
    assert differences(Path("whole"), Path("run")) == []


@pytest.mark.parametrize("atoms", ["null", 41])
def test_munchausen_widens_the_gaps_between_actions(cli, atoms):
    """Of three legal actions one pays 1. With τ = 1 and α = ½, the policy's own temperature is ½."""
    words = "runner.temperature=1", "runner.munchausen=0.5", "runner.gamma=0", "runner.epsilon_final=1"
    words += f"runner.atoms={atoms}", "runner.largest_return=4", "runner.lr=0.01", "steps=2k"
    cli("train", *tiny("Masked"), *SMALL, *words, "run_dir=run")
    words = "eval.temps=1", "eval.episodes=100", "--json", "--trust"
    score = cli("eval", "run", *words).json["evaluations"][0]["cells"][0]["mean"]
    assert score == pytest.approx(10 * np.e**2 / (np.e**2 + 2), abs=0.4)


@pytest.mark.parametrize("atoms", ["null", 61])
def test_a_soft_value_holds_the_entropy_that_munchausen_leaves(cli, atoms):
    """Both actions pay 1, so Q = 1 − α τ log 2 + γ (Q + τ log 2)."""
    words = "runner.temperature=2", "runner.munchausen=0.25", "runner.gamma=0.75", "runner.n_step=1"
    words += f"runner.atoms={atoms}", "runner.tau=0.2", "runner.lr=0.1", "runner.epsilon_final=1", "steps=2k"
    cli("train", *tiny("Constant", ending="truncated"), *SMALL, *words, "run_dir=run")
    assert rlrun.load("run", trust=True).value(np.zeros(1)) == pytest.approx(4 + 4 * np.log(2), abs=0.2)


@pytest.mark.parametrize("atoms", [None, 101])
def test_with_atoms_a_choice_learns_its_own_munchausen_term_alone(atoms):
    """A new network's choices are uniform, over three options and over two, and all its values are 0."""
    env = tiny_config("Mimic", actions="multi_discrete")
    config = DQNConfig(atoms=atoms, largest_return=20, temperature=1, munchausen=0.9, learning_starts=10**6)
    network = config.build_policy(NetworkConfig(hidden=[4]), env.spec, False, seed=0)
    with torch.no_grad():
        if atoms:
            network.value_head.linear.bias[atoms // 2] = 50  # no return is then clipped
    dqn = config.build(network, None, num_envs=2, seed=0)
    dqn.update(*random_rollouts(env, 2, 4), 0)
    batch = replayed_batch(dqn, gamma=0.5)
    target = dqn._td_target(batch, network(network.normalized([*batch.observation.values()])))

    earned, discount, entropies = batch.n_step_return.numpy(), batch.discount.numpy(), np.log([3, 2])
    assert discount.any()
    if atoms:
        expected = (earned + discount * entropies.mean())[:, None] - 0.9 * entropies
        target = target @ network.support.atoms
    else:
        expected = earned + (discount - 0.9) * entropies.sum()
    assert target.numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("atoms", [None, 7])
def test_each_choices_softmax_has_the_gaps_of_its_own_returns(atoms):
    spec = EnvSpec(observation={"obs": ArraySpec((3,))}, actions=ActionSpec(tuple("abcd"), (2, 2)))
    network = DQNConfig(atoms=atoms).build_policy(NetworkConfig(hidden=[8]), spec, False, 0)
    torch.nn.init.normal_(network.action_head.bias, generator=torch.Generator().manual_seed(0))
    outputs, actions = network([torch.zeros(2, 3)]), torch.tensor([[0, 0], [1, 1]])
    q = network.fit(outputs, actions, torch.zeros((2, 1, atoms) if atoms else 2)).q
    log_policy = network.log_policy(outputs, torch.ones(2, 4, dtype=bool), 0.5)
    log_probability = log_policy.gather(1, network.options_of(actions)).sum(1)
    # With atoms, `q` is the mean over the two choices.
    torch.testing.assert_close(0.5 * log_probability.diff(), q.diff() * (2 if atoms else 1))
    legal = torch.tensor([[True, False, True, False], [False, True, False, True]])
    assert network.log_policy(outputs, legal, 1e-12).exp().equal(legal.float())
    assert network.greedy(outputs, legal).equal(legal.float())


def test_an_evaluation_can_be_epsilon_greedy(cli):
    cli("train", *tiny("Lamp"), *SMALL, "runner.gamma=0", "steps=512", "run_dir=run")

    def score(epsilon):
        words = "eval.temps=0.001", "eval.episodes=64", f"eval.epsilon={epsilon}", "--json", "--trust"
        return cli("eval", "run", *words).json["evaluations"][0]["score"]["mean"]

    assert (score(0), score(0.5)) == (10, pytest.approx(7.5, abs=0.5))
    assert "ε 0.5" in cli("eval", "run", "eval.episodes=2", "eval.epsilon=0.5", "--trust").out
    assert "eval.epsilon" in cli("train", "env=pendulum", "eval.epsilon=0.1", status=2).err


def test_the_values_bias_follows_the_mean_error_as_importance_weighs_it():
    network = DQNConfig().build_policy(NetworkConfig(), tiny_config("Constant").spec, False, seed=0)
    network.rescale(torch.tensor([0.0, 4.0]), torch.zeros(2), importance=torch.tensor([0.75, 0.25]))
    assert network.value_head.on_reward_scale().bias.item() == pytest.approx(1)


@pytest.mark.parametrize(("largest", "low", "high"), [(1.5, 0.5, 1.01), (20, 0, 0.05)])
def test_the_log_shows_when_returns_are_clipped(cli, largest, low, high):
    """The return is 2."""
    words = "runner.gamma=0.5", "runner.atoms=21", f"runner.largest_return={largest}", "runner.tau=0.2"
    cli("train", *tiny("Constant", ending="truncated"), *SMALL, *words, "steps=512", "run_dir=run")
    assert low <= rows(Path("run/metrics.jsonl"))[-1]["loss/at_largest_return"] < high


def test_a_discount_cannot_anneal_to_one(cli):
    words = "env=cartpole", "runner=dqn", "runner.first_gamma=0.9", "runner.gamma=1"
    assert "below 1" in cli("train", *words, "--cfg", status=2).err
