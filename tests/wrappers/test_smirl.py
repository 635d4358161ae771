from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import rlrun
from rlrun.envs.counters import ENV_BONUS
from rlrun.wrappers.config import SMiRLConfig
from tests.helpers import NO_EXTRAS, random_rollouts, rows, tiny, tiny_config


def play(env, actions):
    seen = [env.reset(seed=0)[0]]
    steps = [env.step(action) for action in actions]
    return seen + [step[0] for step in steps], [step[4][ENV_BONUS] for step in steps]


def test_the_bonus_is_the_log_likelihood_under_this_episodes_earlier_observations():
    env = SMiRLConfig(clip=1e9).wrap_env(tiny_config("Walk")).make()
    play(env, [1, 1])
    seen, bonuses = play(env, [0, 1, -1, 0])
    for time, bonus in enumerate(bonuses, 1):
        earlier = torch.tensor(np.array(seen[:time], np.float64))
        density = torch.distributions.Normal(earlier.mean(0), earlier.std(0, correction=0) + 0.01)
        assert bonus == pytest.approx(density.log_prob(torch.tensor(seen[time])).mean().item())
    assert bonuses[0] < -1000
    assert play(SMiRLConfig().wrap_env(tiny_config("Walk")).make(), [0])[1] == [-10]


def test_binary_observations_get_a_bernoulli():
    env = SMiRLConfig(obs_key="light", augment_obs=True).wrap_env(tiny_config("Room")).make()
    seen, bonuses = play(env, [0, 1, 0])  # off, off, on, on
    assert bonuses == pytest.approx(np.log([1.5 / 2, 0.5 / 3, 1.5 / 4]))
    assert seen[-1]["smirl"].tolist() == [2.5 / 5, 3]
    assert env.observation_space.contains(seen[-1])


def test_an_image_is_modelled_by_its_newest_frame_at_10_by_13():
    config = tiny_config("StackedReel", shape=[20, 26], longest=1000)
    seen, _ = play(SMiRLConfig(augment_obs=True).wrap_env(config).make(), [0, 0])
    small = np.array([Image.fromarray(each["obs"][-1]).reduce(2) for each in seen]).reshape(3, -1) / 255
    assert seen[-1]["smirl"] == pytest.approx([*small.mean(0), *small.std(0), 2], abs=1 / 255)


def test_the_bonus_reaches_the_rollout_from_a_worker_and_is_no_counter():
    config = SMiRLConfig().wrap_env(tiny_config("Scripted", rewards=[1, 1, 1]))
    (rollout,) = random_rollouts(config, 1, 6, workers=1)
    assert rollout.env_bonus.numpy().ravel() == pytest.approx(2 * play(config.make(), [0, 0, 0])[1])
    assert (rollout.reward == 1).all()
    assert rollout.episodes[0][1].info == {"time": 3}


@pytest.mark.parametrize("env", [tiny("Masked"), tiny("Lamp"), ["env=Blackjack-v1"]])
def test_the_augmented_observation_is_there_wherever_the_policy_plays(cli, env):
    cli("train", *env, "wrapper=smirl", "wrapper.augment_obs=true", "steps=1", *NO_EXTRAS, "run_dir=run")
    assert "wrapper/bonus" in rows(Path("run/metrics.jsonl"))[0]
    cli("eval", "run", "--trust", "eval.episodes=1")
    cli("record", "run", "--trust", "record.max_steps=2", "record.details=true")
    agent = rlrun.load("run", trust=True)
    observation, _ = (played := agent.make_env()).reset(seed=0)
    assert observation["smirl"][-1] == 0
    assert played.action_space.contains(agent.act(observation))
