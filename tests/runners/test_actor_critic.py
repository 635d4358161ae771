from pathlib import Path

import numpy as np
import pytest

from rlrun.runners.advantages import bonus_advantages, following_values, task_advantages
from rlrun.runners.samples import cut_into_sequences
from tests.helpers import NO_EXTRAS, random_rollouts, rows, tiny, tiny_config

LSTM = "network.memory=lstm"


@pytest.mark.parametrize(
    ("ending", "life_lost", "expected"),
    [("truncated", False, [22, 21, 22]), ("terminated", False, [2, 1, 2]), ("truncated", True, [1, 21, 1])],
)
def test_endings_in_mid_rollout(ending, life_lost, expected):
    (rollout,) = random_rollouts(tiny_config("Scripted", rewards=[1, 1], ending=ending), 1, 4)

    def value_of(observation, memory):
        """Both heads say 10 × the time."""
        return 10 * observation.arrays["obs"].repeat(2, -1)

    rollout.value = value_of(rollout.observation, None)[:-1]
    rollout.life_lost[::2] = life_lost
    next_value = following_values(rollout, value_of)
    returns = task_advantages(rollout, next_value, gamma=1, gae_lambda=1) + rollout.value[..., 0]
    assert returns.ravel()[:3].tolist() == expected
    # The bonus runs on through every ending.
    bonus = bonus_advantages(rollout, np.ones((4, 1, 1)), next_value, gamma=1, gae_lambda=1)
    assert (bonus + rollout.value[..., 1]).ravel().tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    "env",
    [
        tiny("Masked"),
        tiny("Lamp"),
        [*tiny("Walk"), "wrapper=rnd"],
        tiny("Mimic", actions="box"),
        tiny("Mimic", actions="multi_discrete", masked=True),
        [*tiny("Masked"), LSTM, "runner.sequence_length=6"],
        [*tiny("Lamp"), LSTM],
    ],
)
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


@pytest.mark.parametrize(("steps", "longest"), [(128, 32), (5, 32), (37, 8), (7, 1)])
def test_sequences_cover_every_step_of_one_lane_each(steps, longest):
    sequences = cut_into_sequences(steps, 3, longest)
    assert set(sequences.flatten().tolist()) == set(range(3 * steps))
    assert (sequences.diff(dim=0) == 3).all()
    assert min(longest, steps) / 2 < len(sequences) <= longest


@pytest.mark.parametrize(
    ("runner", "memory", "low", "high"),
    [("ppo", "lstm", 1, 1), ("a2c", "lstm", 1, 1), ("ppo", "none", 0.3, 0.7)],
)
def test_a_cue_is_recalled_only_with_memory(cli, runner, memory, low, high):
    words = (
        "env=recall",
        "env.kwargs.cues=2",
        "env.kwargs.delay=3",
        "steps=6k",
        "eval.temps=0",
        "eval.episodes=64",
    )
    answer = cli("train", *words, f"runner={runner}", f"network.memory={memory}", "--json").json
    assert low <= answer["runs"][0]["score"] <= high


def test_cartpole_on_its_defaults(cli):
    run = cli("train", "env=cartpole", "record.episodes=0", "--json").json["runs"][0]
    assert run["step"] <= 50_000
    assert run["score"] >= 475
