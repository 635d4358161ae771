"""Any scale and any shape learns."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

from rlrun.envs.gym.config import GymConfig
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.envs.spaces.scales import capped, vector_scale
from rlrun.envs.state.trial import find_traits
from rlrun.training.outliers import RewardOutliers
from tests.helpers import NO_EXTRAS, everyday, random_rollouts, tiny_config

LEARN = (
    "steps=3072",
    "runner.rollout_steps=32",
    "eval.episodes=4",
    "record.episodes=0",
    "score.metric=info/right",
)
DQN = "runner=dqn", "runner.rollout_steps=4", "runner.learning_starts=256", "runner.batch_size=64"


def right_answers(cli, *words):
    return cli("train", *LEARN, *words, "run_dir=run", "--json").json["runs"][0]["score"]


@pytest.mark.tries_the_env
@pytest.mark.parametrize(
    "words",
    [
        everyday("Units", zero=1e-40, one=2e-40),
        everyday("Units", zero=1e30, one=2e30),
        [*everyday("RangeFinder", far=1e12), "steps=8192"],
        everyday("Picture", shape="[16,16,2]", low=-1e10, high=1e10, step=1e-7),
    ],
    ids=" ".join,
)
def test_observations_of_any_size_are_learned_from(cli, words):
    assert right_answers(cli, *words, "eval.temps=0") == 10


@pytest.mark.tries_the_env
def test_a_small_change_on_a_large_offset_is_learned_from_and_exported(cli):
    assert right_answers(cli, *everyday("Units", zero=1.7e9, one=1.7e9 + 1), "eval.temps=0") == 10
    cli("export", "run")
    (actions,) = onnxruntime.InferenceSession("run/policy.onnx").run(None, {"obs": 1.7e9 + np.eye(2)[:, 1:]})
    assert actions.tolist() == [0, 1]


def test_ordinary_observations_and_rounding_noise_are_left_alone():
    samples = np.random.default_rng(0).normal(size=(64, 4)) * [1, 300, 1e-17, 0]
    assert vector_scale(samples, largest=900) is None


def test_a_reading_beyond_those_of_the_trial_is_not_taken_for_out_of_range():
    limit = np.array(vector_scale(np.array([[0.3], [1e30]]), largest=1e30).limit)
    assert capped(np.array([5, 10, 1e30]), limit).tolist() == [5, 10, 0.6]


@pytest.mark.tries_the_env
def test_a_tiny_reading_that_comes_late_is_scaled():
    env = GymConfig(id="tests.everyday_envs:SlowSensor", kwargs={"one": 1e-7})
    assert find_traits(env, 30).scales["obs"].factor == pytest.approx([1e7])


def test_an_out_of_range_reading_that_no_trial_saw_does_no_harm(cli):
    assert right_answers(cli, *everyday("RangeFinder", far=3e38), "steps=8192", "eval.temps=0") == 10


@pytest.mark.parametrize(
    "runner", [("eval.temps=0",), ("runner=a2c", "runner.rollout_steps=5", "eval.temps=0"), DQN]
)
@pytest.mark.parametrize("rewards", [{"paid": 1e-9}, {"paid": 1e9}, {"glitch": 1e9}], ids=str)
def test_rewards_of_any_size_are_learned_from(cli, runner, rewards):
    assert right_answers(cli, *everyday("Units", **rewards), *runner) == 10


def test_a_large_reward_that_comes_again_is_believed():
    (rollout,) = random_rollouts(tiny_config("Walk"), 2, 4)
    outliers, reward = RewardOutliers(2), rollout.reward.new_ones(rollout.reward.shape)
    reward[0, 0] = 1e7
    assert [outliers.capped(replace(rollout, reward=reward)).reward.max() for _ in range(2)] == [10, 1e7]


def test_small_scores_keep_their_digits(cli):
    words = *everyday("Units", paid=1e-6), "steps=64", "runner.rollout_steps=4", "eval.every=32"
    result = cli("train", *words, "eval.episodes=2", "record.episodes=0")
    assert "return 0.00" not in result.out + result.err and "e-06 in evaluation" in result.err


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (spaces.Box(-1e10, 1e10, (16, 16)), (256,)),
        (spaces.Box(-(2**31), 2**31 - 1, (16, 16), np.int32), (256,)),
        (spaces.Box(0, 65535, (16, 16), np.uint16), (16, 16, 1)),
        (spaces.Box(0, 1, (16, 16, 27), np.int32), (16, 16, 27)),
        (spaces.Box(0, 1, (27, 16, 16), np.int32), (16, 16, 27)),
        (spaces.Box(0, 1, (3, 20, 30)), (20, 30, 3)),
    ],
)
def test_how_a_box_is_read(space, shape):
    assert ObservationCodec(space).specs["obs"].shape == shape


def test_a_stone_in_the_last_corner_of_a_board_is_seen(cli):
    board = everyday("Picture", shape="[19,19,1]", at="[18,18]", high=255, dtype="uint8", step=255)
    assert right_answers(cli, *board, "eval.temps=0") == 10


@pytest.mark.parametrize(
    ("space", "ends"),
    [
        (spaces.Box(0, np.inf, (1,), np.int32), [0, 2]),
        (spaces.Box(0, np.inf, (1,), np.int16), [0, 2]),
        (spaces.Box(0, 2**31 - 1, (1,), np.int32), [0, 2]),
        (spaces.Box(-1e10, 1e10, (1,)), [-1, 1]),
        (spaces.Box(0, 1e6, (1,)), [0, 1e6]),
        (spaces.Box(2.0**31, 2.0**32, (1,)), [2**31, 2**32]),
    ],
)
def test_a_bound_that_stands_for_none_does_not_scale_the_actions(space, ends):
    assert [action_codec(space).for_env([end]).item() for end in (-1, 1)] == ends


def test_dqn_grows_in_line_with_its_actions(cli):
    cli("train", *everyday("Keyboard"), *DQN, "steps=512", *NO_EXTRAS, "run_dir=run")
    assert Path("run/checkpoints/step_512.pt").stat().st_size < 20_000_000


@pytest.mark.parametrize("runner", ["ppo", "a2c", "dqn"])
@pytest.mark.parametrize("wrapper", ["none", "rnd"])
def test_a_vector_env_may_spend_a_whole_rollout_on_its_resets(cli, runner, wrapper):
    words = "env=cartpole", "env.vectorized=true", "env.max_steps=3", "num_envs=2", "runner.rollout_steps=1"
    early = ["runner.learning_starts=8", "runner.batch_size=4"] * (runner == "dqn")
    cli(
        "train",
        *words,
        f"runner={runner}",
        f"wrapper={wrapper}",
        *early,
        "steps=64",
        *NO_EXTRAS,
        "run_dir=run",
    )
    logged = [json.loads(line) for line in Path("run/metrics.jsonl").read_text().splitlines()]
    assert None not in {value for row in logged for value in row.values()}


def test_ppo_refuses_a_rollout_of_one_step(cli):
    assert "single one" in cli("train", "env=cartpole", "num_envs=1", "runner.rollout_steps=1", status=2).err
