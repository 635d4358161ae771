from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.agents.random import RandomAgent
from rlrun.core.collector import Collector
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.runners.targets import bonus_advantages, following_values, task_advantages
from tests.helpers import NO_EXTRAS, rows, tiny, tiny_config


@pytest.mark.parametrize(("ending", "low", "high"), [("truncated", 9.7, 10.3), ("terminated", 2, 4.5)])
def test_a_time_limit_is_not_the_end_of_the_world(cli, ending, low, high):
    """Reward 1 for ever at γ = 0.9 is worth 10. The same five steps ending for real are worth far less."""
    words = "runner.gamma=0.9", "steps=6k", "runner.rollout_steps=20", "runner.epochs=4"
    cli("train", *tiny("Constant", ending=ending), *words, *NO_EXTRAS, "run_dir=run")
    assert low < rlrun.load("run", trust=True).value(np.zeros(1)) < high


@pytest.mark.parametrize(
    ("ending", "life_lost", "expected"),
    [("truncated", False, [22, 21, 22]), ("terminated", False, [2, 1, 2]), ("truncated", True, [1, 21, 1])],
)
def test_endings_in_mid_rollout(ending, life_lost, expected):
    with SimulatorBatch(tiny_config("Scripted", rewards=[1, 1], ending=ending), 1, workers=0) as envs:
        rollout = Collector(envs, RandomAgent(), seed=0).collect(4)

    def value_of(observation):
        """Both heads say 10 × the time."""
        return 10 * observation.arrays["obs"].repeat(2, -1)

    rollout.value = value_of(rollout.observation)[:-1]
    rollout.life_lost[::2] = life_lost
    next_value = following_values(rollout, value_of)
    returns = task_advantages(rollout, next_value, gamma=1, gae_lambda=1) + rollout.value[..., 0]
    assert returns.ravel()[:3].tolist() == expected
    # The bonus runs on through every ending.
    bonus = bonus_advantages(rollout, np.ones((4, 1, 1)), next_value, gamma=1, gae_lambda=1)
    assert (bonus + rollout.value[..., 1]).ravel().tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize("env", [tiny("Masked"), tiny("Masked", by_method=True), tiny("Lamp")])
def test_it_learns_and_obeys_masks_at_every_temperature(cli, env):
    words = "steps=5k", "runner.rollout_steps=32", "eval.episodes=4", "score.temp=0", "--json"
    assert cli("train", *env, *words).json["runs"][0]["score"] == 10


@pytest.mark.parametrize("env", [tiny("Masked"), tiny("Lamp"), [*tiny("Walk"), "wrapper=rnd"]])
def test_the_ratio_is_1_before_an_updates_first_step(cli, env):
    words = (
        "steps=1k",
        "runner.rollout_steps=16",
        "runner.epochs=1",
        "runner.batch_size=1M",
        "runner.clip=1e-4",
    )
    cli("train", *env, *words, *NO_EXTRAS, "run_dir=run")
    metrics = rows(Path("run/metrics.jsonl"))
    assert {row["loss/clip_fraction"] for row in metrics} == {0}
    assert metrics[-1]["loss/entropy"] < metrics[0]["loss/entropy"]


def test_cartpole_on_its_defaults(cli):
    run = cli("train", "env=cartpole", "record.episodes=0", "--json").json["runs"][0]
    assert run["step"] <= 50_000
    assert run["score"] >= 475
