from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from rlrun.runners.advantages import estimate_advantages
from rlrun.runners.samples import cut_into_sequences
from tests.helpers import NO_EXTRAS, random_rollouts, rows, tiny, tiny_config

LSTM = "network.memory=lstm"


@pytest.mark.parametrize(
    ("ending", "life_lost", "expected"),
    [("truncated", False, [22, 21, 22]), ("terminated", False, [2, 1, 2]), ("truncated", True, [1, 21, 1])],
)
def test_endings_in_mid_rollout(ending, life_lost, expected):
    env = tiny_config("Scripted", rewards=[1, 1], ending=ending)
    (rollout,) = random_rollouts(env, 1, 5)
    policy = ActorCriticPolicy(NetworkConfig(hidden=[]), env.spec, value_heads=2, seed=0)
    torch.nn.init.constant_(policy.value_head.linear.weight, 10)  # both heads say 10 × the time
    rollout.value = 10 * rollout.observation.arrays["obs"].expand(-1, -1, -1, 2)
    rollout.terminal[::2] = life_lost
    bonus = SimpleNamespace(
        task_weight=1, bonus_weight=1, gamma=1, score_then_learn=lambda each: (each.reward, {})
    )
    returns = estimate_advantages(rollout, policy, bonus, gamma=1, gae_lambda=1).returns[:, 0, 0]
    assert returns[:3, 0].tolist() == expected
    assert returns[:, 1].tolist() == [15, 14, 13, 12, 11]  # the bonus runs on through every ending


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
def test_sequences_cover_every_step_of_one_agent_each(steps, longest):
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
