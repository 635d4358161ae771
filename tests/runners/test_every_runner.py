"""What all runners must get right."""

from pathlib import Path

import numpy as np
import pytest

import rlrun
from tests.helpers import NO_EXTRAS, TINY_WORLD, rows, tiny

RUNNERS = {
    "ppo": ("runner.rollout_steps=20",),
    "a2c": ("runner=a2c", "num_envs=4", "runner.lr=3e-3"),
    "dqn": ("runner=dqn", "runner.learning_starts=200", "runner.target_every=128", "runner.replay_ratio=2"),
}


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(("ending", "low", "high"), [("truncated", 9.7, 10.3), ("terminated", 2, 4.5)])
def test_a_time_limit_is_not_the_end_of_the_world(cli, runner, ending, low, high):
    """Reward 1 for ever at γ = 0.9 is worth 10. The same five steps ending for real are worth far less."""
    words = *RUNNERS[runner], "runner.gamma=0.9", "steps=6k"
    words += ("num_envs=1",) * (runner == "a2c")  # its value moves a little at each update
    cli("train", *tiny("Constant", ending=ending), *words, *NO_EXTRAS, "run_dir=run")
    assert low < rlrun.load("run", trust=True).value(np.zeros(1)) < high


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    "env",
    [
        tiny("Masked"),
        tiny("Masked", by_method=True),
        tiny("Lamp"),
        tiny("Mimic", actions="discrete"),
        tiny("Mimic", actions="multi_discrete", masked=True),
        tiny("Mimic", actions="multi_binary"),
    ],
    ids=" ".join,
)
def test_it_learns_and_obeys_masks_at_every_temperature(cli, runner, env):
    words = *RUNNERS[runner], "steps=3k", "eval.episodes=4", "score.temp=0", "record.episodes=0", "--json"
    assert cli("train", *env, *words).json["runs"][0]["score"] == 10


@pytest.mark.parametrize("runner", ["ppo", "a2c"])
def test_box_actions_are_learned_in_the_envs_own_units(cli, runner):
    words = *RUNNERS[runner], "runner.gamma=0", "steps=6k"  # no action has a later effect
    cli("train", *tiny("Mimic", actions="box"), *words, *NO_EXTRAS, "run_dir=run")
    agent = rlrun.load("run", trust=True)
    for shown, wanted in enumerate([[1, -15], [3, -25]]):
        assert (np.abs(agent.act(shown, temp=0) - wanted) < [0.3, 1.5]).all()
    with pytest.raises(ValueError, match="no probabilities"):
        agent.probabilities(0)


@pytest.mark.parametrize("runner", RUNNERS)
def test_smirl_alone_learns_to_leave_the_light_be(cli, runner):
    words = (
        *RUNNERS[runner],
        "wrapper=smirl",
        "wrapper.mode=replace",
        "wrapper.obs_key=light",
        "wrapper.gamma=0.5",
    )
    cli("train", *tiny("Room"), *words, "runner.gamma=0.5", "steps=5k", *NO_EXTRAS, "run_dir=run")
    switches = [row["info"]["switches"] for row in rows(Path("run/episodes.jsonl"))]
    assert np.mean(switches[:8]) > 7
    assert np.mean(switches[-24:]) < 2


def test_short_rollouts_share_a_log_row_and_the_run_still_ends_on_its_own_step(cli):
    words = "env=cartpole", "runner=a2c", "num_envs=2", "runner.updates_per_log=10", "checkpoint_every=150"
    cli("train", *words, "steps=335", *NO_EXTRAS, "run_dir=run")
    assert [row["step"] for row in rows(Path("run/metrics.jsonl"))] == [100, 200, 300, 340]
    assert sorted(path.stem for path in Path("run/checkpoints").iterdir()) == [
        "step_200",
        "step_300",
        "step_340",
    ]


def test_a_loaded_agents_env_puts_a_methods_mask_in_the_info(cli):
    cli("train", *tiny("Masked", by_method=True), "steps=1", *NO_EXTRAS, "run_dir=run")
    agent = rlrun.load("run", trust=True)
    env = agent.make_env()
    observation, info = env.reset(seed=0)
    for _ in range(10):  # the env raises on an illegal action
        assert not info["action_mask"].all()
        observation, _, _, _, info = env.step(agent.act(observation, temp=9, action_mask=info["action_mask"]))


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        (["runner=dqn"], "learns nothing"),
        (
            [*TINY_WORLD, "runner.policy=dqn"],
            "runner.imagined_steps=16 end before runner.policy.learning_starts",
        ),
        (["wrapper=rnd_history", "wrapper.coef=0"], "coef has no effect"),
    ],
)
def test_settings_that_come_to_nothing_are_warned_of(cli, words, warning):
    assert warning in cli("train", "env=cartpole", *words, "steps=1", *NO_EXTRAS).err
