"""Envs as users write them: what they observe, take, give and draw."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlrun
from rlrun.envs import rendering
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, differences, in_short_rollouts, odd, rows

SCORE_ALONE = "eval.temps=0", "eval.episodes=32", "record.episodes=0", "--json"


def score(result):
    return result.json["runs"][0]["score"]


@pytest.mark.draws_curves
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("none", "gave None"),
        ("raises", "no window system"),
        ("aborts", "SIGABRT"),
        ("aborts_when_made", "SIGABRT"),
    ],
)
def test_a_video_never_costs_a_run(cli, how, cause):
    words = *odd("Drawn", how=how), *FEW_STEPS, *ONE_EPISODE, "steps=32", "record.every=16", "run_dir=run"
    result = cli("train", *words, "--json")
    assert (result.json["runs"][0]["status"], score(result)) == ("finished", 5)
    (line,) = (line for line in result.err.splitlines() if "Warning" in line)
    assert line.startswith("Warning: No video") and cause in line
    assert Path("run/curves.png").exists() and not list(Path("run").glob("videos/*"))
    assert cause in cli("record", "run", status=1).err


def test_mujoco_without_any_back_end_names_the_package(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.setenv(name, "")
    monkeypatch.setattr(rendering, "_BACK_ENDS", ())
    result = cli("train", "env=InvertedPendulum-v5", *FEW_STEPS, *ONE_EPISODE, "workers=0")
    assert "No video" in result.err and "libosmesa6" in result.err


@pytest.mark.parametrize(
    "env",
    [
        *(odd("Drawn", how=how) for how in ("fractions", "levels", "grey", "channels_first")),
        odd("TakesNoArguments"),
    ],
)
def test_frames_of_each_kind_keep_their_brightness(cli, env):
    (video,) = cli("record", *env, "agent=random", "record.format=png", "record.max_steps=1", "--json").json[
        "videos"
    ]
    assert Image.open(Path(video["path"], "000000.png")).getpixel((50, 100)) == (153, 153, 153)


@pytest.mark.parametrize("high", [1.0, "inf"])
def test_a_float_image_gets_convolutions_and_is_learned(cli, high):
    words = *odd("FloatLamp", high=high), "steps=1536", "runner.rollout_steps=16", *SCORE_ALONE, "run_dir=run"
    assert score(cli("train", *words)) == 10
    assert rlrun.load("run").config.network.channels == [16, 32]


@pytest.mark.parametrize(
    "words", ["wrapper=rnd", "wrapper=smirl", "wrapper=icm_history runner=dqn runner.learning_starts=8"]
)
@pytest.mark.parametrize("env", [odd("FloatLamp"), ["env=MiniGrid-Empty-5x5-v0", "threads=1"]])
def test_float_images_and_grids_go_with_every_bonus_and_resume_exactly(cli, env, words):
    words = (
        *env,
        *words.split(),
        *FEW_STEPS,
        "steps=48",
        "runner.updates_per_log=1",
        "checkpoint_every=16",
        *NO_EXTRAS,
    )
    cli("train", *words, "run_dir=whole")
    shutil.copytree("whole", "cut")
    Path("cut/checkpoints/step_48.pt").unlink()
    cli("resume", "cut")
    assert differences(Path("whole"), Path("cut")) == []


def test_a_world_model_reads_a_float_image_as_a_vector(cli):
    words = "train", *odd("FloatLamp"), "runner=world_model", "--cfg"
    assert cli(*words, "--json").json["network"]["channels"] == []
    assert "uint8 pictures" in cli(*words, "env.uint8_images_only=false", status=2).err


@pytest.mark.parametrize("wrappers", ["[]", "[gymnasium.wrappers.FlattenObservation]"])
def test_a_mask_in_the_observation_is_obeyed(cli, wrappers):
    words = *odd("ObservedMask"), f"env.wrappers={wrappers}", "steps=1", "eval.temps=1", "record.episodes=0"
    cli("train", *words, "run_dir=run")
    if wrappers == "[]":
        observation = {"action_mask": np.int8([1, 0, 1, 1]), "best": 0}
        assert (rlrun.load("run").probabilities(observation) > 0).tolist() == [True, False, True, True]
    assert "illegal action" in cli("train", *words, "env.mask_from_observation=false", status=1).err


@pytest.mark.parametrize(
    ("words", "best"),
    [
        ([*odd("Pilot"), "steps=6k"], 3),
        ([*odd("Pilot", masked=True), "steps=6k", "wrapper=icm", "wrapper.coef=0.01"], 3),
        ([*odd("Pilot", thrust=False, masked=True), "runner=dqn", "steps=3k"], 2),
    ],
)
def test_dict_actions_are_learned(cli, words, best):
    assert score(cli("train", *words, *SCORE_ALONE, "run_dir=run")) > best - 0.15
    action = rlrun.load("run").act(1, temp=0)
    assert (action["gear"], action["lamps"][0].tolist()) == (3, [1])


@pytest.mark.parametrize(
    "words",
    [
        ["agent=mcts", "agent.rollouts=4"],
        ["agent=random"],
        ["network.memory=lstm"],
        in_short_rollouts("world_model", 8, 1),
    ],
)
def test_mixed_actions_go_with_planners_memory_and_a_world_model(cli, words):
    cli(
        "train",
        *odd("Pilot", masked=True),
        "steps=16",
        *words,
        *ONE_EPISODE,
        "record.details=true",
        "run_dir=run",
    )
    assert list(Path("run/videos").glob("*.mp4"))


def test_dqn_refuses_mixed_actions(cli):
    assert "runner=ppo" in cli("train", *odd("Pilot"), "runner=dqn", status=2).err


def test_a_reward_or_a_flag_in_an_array_is_that_number(cli):
    cli("train", *odd("Gives", form="arrays"), *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    assert [(row["return"], row["length"]) for row in rows(Path("run/episodes.jsonl"))] == [(12.5, 5)] * 2


def test_counters_may_be_arrays_nested_or_summed_across_a_resume(cli):
    words = *odd("Gives", form="counters"), "env.sum_info=odd,arm.hand.grip,od", *FEW_STEPS, *ONE_EPISODE
    words += "env.wrappers=gymnasium.wrappers.RecordEpisodeStatistics", "record.episodes=0"
    assert "od, of env.sum_info, is 0" in cli("train", *words, "run_dir=run").out
    cli("resume", "run", "steps=32")
    expected = {"flat": 0.25, "arm.hand.grip": 15, "odd": 3, "od": 0, "episode.r": 5, "episode.l": 5}
    assert [row["info"] for row in rows(Path("run/episodes.jsonl"))] == [expected] * 6


@pytest.mark.parametrize(
    "extra", [[], ["workers=1", "env.max_steps=9", "env.wrappers=gymnasium.wrappers.FlattenObservation"]]
)
@pytest.mark.parametrize(
    ("form", "named"),
    [
        ("four", "five results"),
        ("bare_reset", "(observation, info)"),
        ("bare_pair", "(observation, info)"),
        ("no_info", "info is a dict"),
        ("no_seed", "seed=None"),
        ("two_rewards", "reward is an array of shape (2,)"),
        ("long", "'obs' is float32 of shape (3,), but its space is Box(0.0, inf, (1,)"),
    ],
)
def test_an_env_that_breaks_the_interface_gets_the_cause_and_the_cure(cli, form, named, extra):
    result = cli("train", *odd("Gives", form=form), *extra, *FEW_STEPS, "run_dir=run", status=2)
    assert named in result.err and "Traceback" not in result.err
    assert cli("runs", "run", "--json").json["runs"][0]["status"] == "failed"
