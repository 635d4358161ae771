import shlex
import shutil
from pathlib import Path

import pytest

import rlrun
from tests.helpers import NO_EXTRAS, differences, last_state, tiny

TINY_STEP = "steps=1", "runner.lr=1e-9", "runner.rollout_steps=8"


@pytest.fixture
def source(cli):
    words = "steps=3k", "runner.rollout_steps=20", "network.hidden=24"
    cli("train", *tiny("Mimic", actions="discrete"), *words, *NO_EXTRAS, "run_dir=source")
    return "network.hidden=24", "init_from=source"


def test_a_new_run_plays_like_its_source_from_the_first_step(cli, source):
    words = "train", *tiny("Mimic", actions="discrete"), *TINY_STEP, "record.episodes=0", "--json"
    assert cli(*words).json["runs"][0]["score"] < 6
    assert cli(*words, *source, "runner=a2c", "eval.temps=0").json["runs"][0]["score"] == 10


@pytest.mark.parametrize(
    ("words", "anew"),
    [
        (["wrapper=rnd"], "value head"),
        (["runner=dqn"], "action head"),
        (["env.kwargs.actions=box"], "action head"),
    ],
)
def test_heads_that_do_not_fit_start_anew_on_the_same_encoder(cli, source, words, anew):
    words = *tiny("Mimic", actions="discrete"), *source, *words, *TINY_STEP, *NO_EXTRAS, "run_dir=run"
    assert f"start anew: {anew}." in cli("train", *words).err
    weights = [last_state(run)["policy"]["encoder.dense.0.weight"] for run in ("source", "run")]
    assert weights[0].allclose(weights[1], atol=1e-6)


def test_a_policy_trained_on_a_bonus_alone_is_fine_tuned_and_resumes_without_its_source(cli):
    cli(
        "train",
        *tiny("Lamp"),
        "wrapper=icm",
        "wrapper.mode=replace",
        "steps=1k",
        *NO_EXTRAS,
        "run_dir=source",
    )
    words = "train", *tiny("Lamp"), "init_from=source", "steps=4k", "runner.rollout_steps=32", *NO_EXTRAS
    cli(*words, "run_dir=whole")
    cli(*words, "max_minutes=1e-9", "run_dir=cut")
    shutil.rmtree("source")
    cli(*words, "run_dir=cut", "--resume")
    assert differences(Path("whole"), Path("cut")) == []
    agent = rlrun.load("cut", trust=True)
    observation, _ = (env := agent.make_env()).reset(seed=0)
    assert agent.act(observation, temp=0) == env.unwrapped.side


def test_a_source_that_does_not_fit_is_refused_before_there_is_a_folder(cli, source):
    same_env = "train", *tiny("Mimic", actions="discrete"), *TINY_STEP, *NO_EXTRAS, "init_from=source"
    assert "must be alike" in cli("train", "env=cartpole", *source, status=2).err
    assert "is not a run" in cli("train", "env=cartpole", "init_from=nowhere", status=2).err
    assert "has none" in cli(*same_env, "agent=random", status=2).err
    advice = cli(*same_env, "network.memory=lstm", status=2).err.splitlines()[-1]
    assert not Path("outputs").exists()
    assert shlex.split(advice) == ["network.hidden=24", "network.memory=null"]
    cli(*same_env, *shlex.split(advice))


def test_the_keys_that_keep_smirls_input_are_given(cli):
    words = "train", "env=cartpole", *TINY_STEP, *NO_EXTRAS
    cli(*words, "wrapper=smirl", "wrapper.augment_obs=true", "wrapper.mode=replace", "run_dir=calm")
    remedy = cli(*words, "init_from=calm", status=2).err.splitlines()[-1].split()
    assert "Starting from the weights" in cli(*words, "init_from=calm", *remedy).err
