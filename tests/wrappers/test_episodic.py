from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rlrun.core.records import ArraySpec
from rlrun.core.transitions import transitions_of
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from rlrun.runners.advantages import estimate_advantages
from rlrun.wrappers.config import E3BConfig, FirstVisitConfig, ICMConfig, NovelDConfig, RNDConfig
from rlrun.wrappers.simhash import SimHash, Summary, block_means, histograms
from tests.helpers import NO_EXTRAS, random_rollouts, rows, tiny, tiny_config

CHAIN = tiny_config("Chain", cells=5, limit=11)


def built(config, env=CHAIN):
    return config.build(env.spec, 3, 0, torch.device("cpu"))


def novelties_and_histories(wrapper, env, lengths):
    """For each transition: its novelty, the episode's observations before it, and the one it reached."""
    histories = [[] for _ in range(3)]
    for rollout in random_rollouts(env, 3, *lengths):
        rollout = wrapper.episodic.marked(rollout)[0].numpy()
        novelty, reached = rollout.env_bonus, rollout.next_observation.arrays["obs"]
        for time, agent in np.ndindex(novelty.shape[:2]):
            histories[agent].append(rollout.observation.arrays["obs"][time, agent, 0])
            yield novelty[time, agent, 0], np.array(histories[agent]), reached[time, agent, 0]
            if (rollout.terminated | rollout.truncated)[time, agent, 0]:
                histories[agent] = []


def test_a_first_visit_pays_once_in_each_episode_wherever_rollouts_are_cut():
    found = list(novelties_and_histories(built(FirstVisitConfig()), CHAIN, (1, 7, 40, 2, 11)))
    expected = [not (earlier == reached).all(1).any() for _, earlier, reached in found]
    assert [novelty for novelty, *_ in found] == expected
    assert 0.1 < np.mean(expected) < 0.5


def test_a_radius_below_every_distance_pays_first_visits():
    found = list(novelties_and_histories(built(FirstVisitConfig(radius=0.01)), CHAIN, (1, 7, 40, 2, 11)))
    assert [novelty for novelty, *_ in found] == [not (seen == new).all(1).any() for _, seen, new in found]


def test_a_radius_is_measured_from_what_was_paid_so_that_small_steps_add_up():
    landmarks = built(FirstVisitConfig(radius=0.25)).episodic  # unfitted, so every std is 1
    walk = np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.45, 0.1, -0.3])[:, None] * np.ones(landmarks.view.part.size)
    paid, memory = landmarks.visit(landmarks.remembering(0 * walk[0]), walk)
    assert paid.tolist() == [0, 0, 1, 0, 1, 0, 0, 1]
    assert memory[:, 0].tolist() == [0, 0.3, 0.6, -0.3]


def test_the_elliptical_bonus_is_the_papers():
    env = tiny_config("Chain", cells=40, limit=150)
    wrapper = built(E3BConfig(features=6, ridge=0.3, train_fraction=0, normalize_obs=False), env)
    for novelty, earlier, reached in novelties_and_histories(wrapper, env, (3, 100, 60)):
        *features, new = wrapper.episodic.codes(np.array([*earlier, reached]))
        covariance = 0.3 * np.eye(6) + sum(np.outer(each, each) for each in features)
        assert novelty == pytest.approx(new @ np.linalg.solve(covariance, new), rel=1e-3)


def test_e3bs_features_learn_to_leave_out_what_no_action_affects():
    env = tiny_config("Room")
    wrapper = built(E3BConfig(train_fraction=1, lr=3e-3, features=8), env)
    novelty = [
        wrapper.episodic.marked(rollout)[1]["wrapper/episodic_novelty"]
        for rollout in random_rollouts(env, 3, *[40] * 60)
    ]
    assert np.mean(novelty[-5:]) < 0.7 * novelty[0]


def test_noveld_pays_the_rise_in_distance_on_first_visits_alone():
    wrapper = built(NovelDConfig(alpha=0.6, normalize_bonus=False))
    for rollout in random_rollouts(CHAIN, 3, *[32] * 10):
        transitions = transitions_of(wrapper.episodic.marked(rollout)[0])
        wrapper.score_then_learn(transitions)
    with torch.no_grad():
        before, after = (
            wrapper.model(torch.from_numpy(read("obs"))).sqrt().numpy()
            for read in (transitions.before, transitions.after)
        )
    expected = np.maximum(after - 0.6 * before, 0) * transitions.env_bonus
    assert expected.any()
    assert wrapper.score(transitions) == pytest.approx(expected, abs=1e-6)
    assert not wrapper.score(replace(transitions, env_bonus=0 * expected)).any()


@pytest.mark.parametrize("lifelong", [RNDConfig, ICMConfig])
@pytest.mark.parametrize(
    ("name", "episodic"), [("first_visit", FirstVisitConfig()), ("e3b", E3BConfig(features=32))]
)
def test_the_two_kinds_multiply(lifelong, name, episodic):
    config = lifelong(normalize_bonus=False, features=32)
    both = built(replace(config, episodic=name))
    for_run, for_episode = built(config), built(episodic).episodic
    for rollout in random_rollouts(CHAIN, 3, 16, 16):
        expected = (
            for_run.score_then_learn(transitions_of(rollout))[0]
            * for_episode.marked(rollout)[0].env_bonus.numpy().ravel()
        )
        product, _ = both.score_then_learn(transitions_of(both.episodic.marked(rollout)[0]))
        assert product == pytest.approx(expected, rel=1e-4)


def test_near_states_share_a_hash_whatever_their_units():
    rng, units = np.random.default_rng(0), np.array([1e-3, 1e4])
    states = rng.uniform(size=(500, 2))
    simhash = SimHash(Summary(ArraySpec((2,)), by_histogram=False), 32, rng)
    simhash.summary.fit(units * states)

    def share_of_equal_hashes(shift):
        return (simhash(units * states) == simhash(units * (states + shift))).all(1).mean()

    assert share_of_equal_hashes([1e-3, 1e-3]) > 0.9
    assert max(share_of_equal_hashes([0.3, 0]), share_of_equal_hashes([0, 0.3])) < 0.1


def test_a_histogram_tells_places_apart_and_not_where_things_are_on_the_screen():
    image = np.zeros((1, 32, 32, 3), np.uint8)
    image[:, :, :8, 0] = 200
    moved, recoloured = np.roll(image, 8, 2), np.roll(image, 1, 3)
    first, second, third = histograms(np.concatenate([image, moved, recoloured]))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, third)
    assert np.square(first).sum() == pytest.approx(3)
    assert not np.array_equal(block_means(image), block_means(moved))


@pytest.mark.parametrize(("ending", "last"), [("terminated", 1.0), ("truncated", 1 + 0.5 * 30)])
def test_a_bonus_that_ends_with_the_episode_bootstraps_only_at_a_time_out(ending, last):
    env = tiny_config("Scripted", rewards=(0, 0, 0), ending=ending)
    rollout = replace(*random_rollouts(env, 1, 4), value=torch.zeros(4, 1, 1, 2))
    policy = ActorCriticPolicy(NetworkConfig(hidden=[]), env.spec, value_heads=2, seed=0)
    policy.value_head.linear.weight.data[1] = 10  # the bonus's head values a state at ten times its time
    bonus = SimpleNamespace(task_weight=0, bonus_weight=1, gamma=0.5, across_episodes=False)
    bonus.score_then_learn = lambda _: (np.ones(4), {})
    advantage = estimate_advantages(rollout, policy, bonus, gamma=1, gae_lambda=1).advantage
    assert advantage.ravel().tolist() == [1 + 0.5 * (1 + 0.5 * last), 1 + 0.5 * last, last, 1 + 0.5 * 10]


def test_with_a_window_the_bonus_keeps_its_scale_while_the_error_falls():
    def last_bonus(window):
        wrapper = built(RNDConfig(scale_window=window, train_fraction=1, gamma=0.5))
        transitions = transitions_of(*random_rollouts(CHAIN, 3, 32))
        return [wrapper.score_then_learn(transitions)[0] for _ in range(100)][-1].mean()

    assert last_bonus(96) > 0.1 > 10 * last_bonus(None)


@pytest.mark.parametrize("window", [None, 96])
def test_a_bonus_that_never_changes_settles_at_1(window):
    wrapper = built(FirstVisitConfig(scale_window=window, gamma=0.5))
    always = replace(transitions_of(*random_rollouts(CHAIN, 3, 32)), env_bonus=np.full(96, 7, np.float32))
    assert [wrapper.score_then_learn(always)[0] for _ in range(100)][-1] == pytest.approx(1, abs=0.01)


def test_an_old_bonus_stays_bounded_after_the_scale_has_forgotten_it():
    wrapper, transitions = (
        built(FirstVisitConfig(scale_window=200, gamma=0.5)),
        transitions_of(*random_rollouts(CHAIN, 3, 32)),
    )
    old, quiet = (replace(transitions, env_bonus=np.full(96, each, np.float32)) for each in (1, 0))
    for each in [old] + [quiet] * 30:
        wrapper.score_then_learn(each)
    assert wrapper.score(old).max() == 10


@pytest.mark.parametrize(
    ("words", "solves"),
    [
        ("wrapper=none", False),
        ("wrapper=first_visit", True),
        ("wrapper=e3b", True),
        ("wrapper=noveld", True),
        ("wrapper=first_visit runner=a2c runner.lr=3e-3", True),
    ],
)
def test_an_episodic_bonus_finds_a_reward_that_chance_does_not(cli, words, solves):
    cli("train", *tiny("Chain", cells=20, limit=28), *words.split(), "steps=12k", *NO_EXTRAS, "run_dir=run")
    assert (np.mean([row["return"] for row in rows(Path("run/episodes.jsonl"))[-20:]]) > 0.8) == solves
    assert ("exploration/first_reward_step" in rows(Path("run/metrics.jsonl"))[-1]) == solves


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("wrapper=rnd wrapper.episodic=e3b runner=world_model", "imagines short pieces"),
        ("wrapper=first_visit wrapper.hash=histogram", "reads none"),
        ("wrapper=first_visit wrapper.hash=exact wrapper.radius=1", "leaves no room"),
    ],
)
def test_what_cannot_work_is_refused(cli, words, said):
    assert said in cli("train", "env=cartpole", *words.split(), status=2).err


@pytest.mark.parametrize("wrapper", ["rnd", "noveld", "rnd_history"])
def test_only_a_weight_that_was_asked_for_is_said_to_be_unused(cli, wrapper):
    words = "train", "env=cartpole", f"wrapper={wrapper}", "wrapper.mode=replace", "steps=1", *NO_EXTRAS
    assert "no effect" not in cli(*words).err
    assert "no effect" in cli(*words, "wrapper.coef=0.123").err


def test_hash_bits_beside_a_radius_are_said_to_be_unused():
    assert "no effect" in FirstVisitConfig(radius=1, hash_bits=8).warnings()[0]
    assert FirstVisitConfig(radius=1).warnings() == FirstVisitConfig(hash_bits=8).warnings() == []


def test_a_replay_keeps_the_novelty_that_each_step_had_when_it_was_played(cli):
    words = *tiny("Scripted"), "wrapper=first_visit", "wrapper.hash=exact", "wrapper.normalize_bonus=false"
    words += "wrapper.mode=replace", "runner=dqn", "runner.gamma=0.5", "runner.learning_starts=0", "steps=3k"
    cli("train", *words, *NO_EXTRAS, "run_dir=run")
    # Each of an episode's five steps is a first visit.
    values = [sum(0.5**step for step in range(left)) for left in range(1, 6)]
    assert rows(Path("run/metrics.jsonl"))[-1]["loss/mean_q"] == pytest.approx(np.mean(values), abs=0.05)
