from pathlib import Path

import numpy as np
import pytest

from rlrun.core.errors import UsageError
from rlrun.core.transitions import transitions_of
from rlrun.envs.gym.config import GymConfig
from rlrun.envs.gym.goals import GoalRewards
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from rlrun.replay.n_step import n_step_batch
from rlrun.runners.replay_feed import ReplayFeed
from rlrun.runners.sac.config import SACConfig
from tests.everyday_envs import Shrunk, Target
from tests.helpers import NO_EXTRAS, random_rollouts, rows, tiny, tiny_config


def feed_of(env, share):
    config = SACConfig(hindsight=share, rollout_steps=25, replay_size=120)
    policy = ActorCriticPolicy(NetworkConfig(), env.spec, 1, 0)
    return policy, ReplayFeed(config, policy, None, 2, 0, GoalRewards(env.label, env.make()))


def drawn(env, share):
    _, feed = feed_of(env, share)
    for rollout in random_rollouts(env, 2, 25, 25, 25, 22):  # the ring wraps, and an episode is in play
        feed.storage.add(rollout.numpy())
    first, agent = feed.storage.draw_uniformly(3000, feed.rng)
    return feed.storage, first, agent, feed._batch(first, agent, 3, gamma=0.5)


def test_new_goals_are_drawn_evenly_from_the_rest_of_the_same_episode():
    storage, first, agent, batch = drawn(tiny_config("Reach"), 0.8)
    steps = np.arange(storage.oldest_whole_step(), storage.steps)
    by_agent = (n_step_batch(storage.sequences(steps, 0 * steps + each, 1), 1) for each in (0, 1))
    achieved = [each.next_observation["achieved_goal"] for each in by_agent]
    own = n_step_batch(storage.sequences(first, agent, 1), 1).observation["desired_goal"]
    goal, shares = batch.observation["desired_goal"], []
    relabelled = (goal != own).any(1)
    for row in relabelled.nonzero()[0]:
        (source,) = steps[(achieved[agent[row]] == goal[row]).all(1)]
        end = min(first[row] // 10 * 10 + 10, storage.steps)
        assert first[row] <= source < end
        shares.append((source - first[row] + 0.5) / (end - first[row]))
    assert (relabelled.mean(), np.mean(shares)) == pytest.approx((0.8, 0.5), abs=0.02)
    assert np.array_equal(batch.next_observation["desired_goal"], goal)

    earned, discount = batch.n_step_return, batch.discount
    missed = np.linalg.norm(batch.next_observation["achieved_goal"] - goal, axis=1) > 0.2
    assert np.array_equal(earned[relabelled], -1.0 * missed[relabelled])
    assert set(discount[relabelled]) == {0.5}
    assert set(discount[~relabelled]) == {0.5, 0.25, 0.125}


def test_reaching_a_new_goal_ends_the_episode_where_the_env_says_so():
    *_, batch = drawn(tiny_config("Bits", count=4), 1.0)
    reached = (batch.next_observation["achieved_goal"] == batch.next_observation["desired_goal"]).all(1)
    assert np.array_equal(batch.discount == 0, reached)
    assert 0.2 < reached.mean() < 0.8


@pytest.mark.parametrize(
    "words",
    [
        (
            *tiny("Bits", count=8),
            "runner=dqn",
            "runner.gamma=0.8",
            "runner.replay_ratio=16",
            "runner.lr=1e-2",
            "network.activation=relu",
        ),
        (
            *tiny("Reach"),
            "runner=sac",
            "runner.replay_ratio=24",
            "runner.batch_size=96",
            "runner.lr=4e-3",
            "runner.tau=0.05",
            "runner.gamma=0.8",
            "network.hidden=48",
            "runner.critic_hidden=48,48",
        ),
    ],
    ids=["dqn", "sac"],
)
def test_it_reaches_goals_that_it_seldom_meets_by_chance(cli, words):
    cli(
        "train",
        *words,
        "runner.hindsight=0.8",
        "runner.learning_starts=200",
        "steps=5120",
        *NO_EXTRAS,
        "run_dir=run",
    )
    assert rows(Path("run/metrics.jsonl"))[-1]["episode/info/is_success"] > 0.6


def test_an_env_that_cannot_reward_other_goals_is_named(cli):
    assert (
        "needs a goal env" in cli("train", "env=pendulum", "runner=sac", "runner.hindsight=0.5", status=2).err
    )
    words = *tiny("Reach", batched=False), "runner=sac", "steps=32"
    error = cli("train", *words, status=2).err
    assert "goals at once" in error and "runner.hindsight=0 " in error


def watched(env):
    goals = GoalRewards(env.label, env.wrapped().make())
    (rollout,) = random_rollouts(env.wrapped(), 4, 200)
    played = transitions_of(rollout)
    steps = played.after("achieved_goal"), played.before("desired_goal"), played.reward
    goals.watch(*steps, rollout.terminated.numpy().ravel())
    assert played.reward.any()
    return goals


HERE, THERE = np.float32([[0, 0]]), np.float32([[1, 1]])


@pytest.mark.parametrize("wrapper", ["Negated", "NegatedInStep"])
def test_a_new_goal_pays_what_the_wrapped_env_would(wrapper):
    env = GymConfig(id="tests.everyday_envs:Target", wrappers=[f"tests.everyday_envs:{wrapper}"])
    goals = watched(env)
    assert goals.reward(HERE, HERE, own_goal=THERE, paid=np.zeros(1)) == pytest.approx([-1])
    assert goals.reward(HERE, THERE, own_goal=HERE, paid=-np.ones(1)) == pytest.approx([0], abs=1e-6)


@pytest.mark.parametrize("ends", [True, False])
def test_without_compute_terminated_real_steps_show_whether_a_goal_ends_the_episode(ends):
    goals = watched(GymConfig(id="tests.everyday_envs:Target", kwargs={"ends": ends}))
    assert [goals.terminated(HERE, goal).item() for goal in (HERE, THERE)] == [ends, False]


def test_an_ending_that_no_goal_explains_stays(monkeypatch):
    monkeypatch.setattr(GoalRewards, "terminated", lambda _, achieved, desired: np.zeros(len(achieved), bool))
    storage, first, agent, batch = drawn(tiny_config("Bits", count=2), 1.0)
    assert np.array_equal(batch.discount == 0, storage.sequences(first, agent, 1).terminal.ravel())
    assert not batch.discount.all()


def test_goals_are_normalised_with_the_achieved_ones_counted_in():
    env = tiny_config("Reach")
    policy, feed = feed_of(env, 0.8)
    (rollout,) = random_rollouts(env, 2, 5)  # within one episode, so the goals are fixed
    feed.add(rollout)
    seen = dict.fromkeys(env.spec.observation, rollout.observation.arrays["achieved_goal"])
    goal = policy.normalized(policy.rows(seen, rollout.valid)[0])[list(seen).index("desired_goal")]
    assert goal.abs().max() < 3


def test_goals_that_a_wrapper_rescales_are_judged_in_the_envs_own_units():
    achieved, desired = 3 + np.float32([[0.1, 0], [0.5, 0]]) / 20, np.full((2, 2), 3, np.float32)
    rewards = GoalRewards("env", Shrunk(Target())).reward(achieved, desired, desired, np.zeros(2))
    assert rewards.tolist() == [1, 0]
    with pytest.raises(UsageError, match="hindsight=0"):
        GoalRewards("env", Shrunk(Target(), power=3))
