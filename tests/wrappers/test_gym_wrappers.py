import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from rlrun.core.errors import UsageError
from rlrun.wrappers.gym import E3BReward, FirstVisitReward, ICMReward, NovelDReward, RNDReward
from tests.helpers import tiny_config

both = pytest.mark.parametrize("wrapper", [RNDReward, ICMReward])
every = pytest.mark.parametrize("wrapper", [RNDReward, ICMReward, NovelDReward, E3BReward, FirstVisitReward])


def play(env, steps):
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(steps):
        _, reward, terminated, truncated, info = env.step(env.action_space.sample())
        yield reward, info
        if terminated or truncated:
            env.reset()


@every
@pytest.mark.parametrize(("mode", "task_weight", "bonus_weight"), [("add", 1, 0.25), ("replace", 0, 1)])
@pytest.mark.parametrize(
    "env", [tiny_config("Lamp"), tiny_config("Mimic", actions="box"), tiny_config("Walk")]
)
def test_the_reward_mixes_in_the_bonus_and_the_info_keeps_the_tasks(
    wrapper, mode, task_weight, bonus_weight, env
):
    plain = [reward for reward, _ in play(env.make(), 40)]
    rewards, infos = zip(*play(wrapper(env.make(), mode=mode, coef=0.25), 40), strict=True)
    assert [info["task_reward"] for info in infos] == plain
    bonuses = np.array([info["bonus"] for info in infos])
    assert bonuses.max() > 0
    assert rewards == pytest.approx(task_weight * np.array(plain) + bonus_weight * bonuses)


@both
@pytest.mark.parametrize("gradients_off", [torch.no_grad, torch.inference_mode])
def test_it_learns_inside_another_librarys_loop_until_told_not_to(wrapper, gradients_off):
    env = wrapper(tiny_config("Scripted").make(), lr=1e-3, update_every=4, normalize_bonus=False)
    with gradients_off():
        bonuses = [info["bonus"] for _, info in play(env, 400)]
    assert np.mean(bonuses[-20:]) < np.mean(bonuses[5:25]) / 10
    env.learning = False
    assert list(play(env, 10)) == list(play(env, 10))


@every
@pytest.mark.filterwarnings("ignore")
def test_a_frozen_wrapper_passes_gymnasiums_checks_and_bad_options_are_named(wrapper):
    env = wrapper(gymnasium.make("CartPole-v1"))
    env.learning = False
    check_env(env, skip_render_check=True)
    with pytest.raises(UsageError, match="Did you mean replace"):
        wrapper(gymnasium.make("CartPole-v1"), mode="replaec")
    with pytest.raises(UsageError, match="Did you mean coef"):
        wrapper(gymnasium.make("CartPole-v1"), coeff=1)


def test_a_reset_clears_the_episodes_memory():
    env = FirstVisitReward(tiny_config("Chain").make(), normalize_bonus=False)
    for _ in range(2):
        env.reset(seed=0)
        assert [env.step(action)[4]["bonus"] for action in (2, 1, 0, 1, 1)] == [0, 1, 0, 0, 1]
