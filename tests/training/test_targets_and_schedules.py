"""`score.target`, `minutes`, and the settings that anneal."""

import shutil
from pathlib import Path

import pytest

from rlrun.runs.folder import RunFolder
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, differences, last_state, rows, tiny

# Two envs end an episode of 5 steps, with a return of 5, every 10 steps. A row is 16 steps.
WORDS = (
    *tiny("Scripted"),
    *FEW_STEPS,
    *ONE_EPISODE,
    "record.episodes=0",
    "steps=96",
    "score.window=8",
    "--json",
)


@pytest.mark.parametrize(
    ("words", "step"),
    [("score.target=5", 48), ("score.target=5.1", 96), ("score.target=5.1 score.goal=min", 48)],
)
def test_a_run_finishes_once_a_whole_window_reaches_the_target(cli, words, step):
    (run,) = cli("train", *WORDS, *words.split()).json["runs"]
    assert (run["status"], run["step"], run["score"]) == ("finished", step, 5)


def test_a_resume_ends_where_the_unbroken_run_does_and_a_higher_target_goes_on(cli):
    cli("train", *WORDS, "score.target=5", "checkpoint_every=16", "run_dir=whole")
    shutil.copytree("whole", "cut")
    Path("cut/checkpoints/step_48.pt").unlink()
    for _ in range(2):
        cli("resume", "cut")
        assert differences(Path("whole"), Path("cut")) == []
    assert "score.target=null" in cli("resume", "cut", "steps=200").err
    assert cli("resume", "cut", "score.target=6", "--json").json["runs"][0]["step"] == 208


@pytest.mark.parametrize(
    ("key", "logged", "first"),
    [
        ("runner.entropy_final_fraction", "entropy_coef", 0.4),
        ("runner.clip_final_fraction", "clip", 0.01),
        ("wrapper.coef_final_fraction", "wrapper/coef", 0.5),
    ],
)
def test_a_setting_falls_in_a_line_changes_the_weights_and_resumes_exactly(cli, key, logged, first):
    words = (
        "env=cartpole",
        "wrapper=rnd",
        "wrapper.coef=0.5",
        "runner.entropy_coef=0.4",
        "runner.clip=0.01",
        *FEW_STEPS,
        *NO_EXTRAS,
    )
    words += "steps=80", "schedule_steps=64"
    cli("train", *words, "run_dir=constant")
    cli("train", *words, f"{key}=0.2", "run_dir=whole")
    assert [row[logged] / first for row in rows(Path("whole/metrics.jsonl"))] == pytest.approx(
        [0.8, 0.6, 0.4, 0.2, 0.2]
    )
    weights = [last_state(run)["policy"]["action_head.weight"] for run in ("constant", "whole")]
    assert not weights[0].equal(weights[1])
    cli("train", *words, f"{key}=0.2", "max_minutes=1e-9", "run_dir=cut")
    cli("resume", "cut")
    assert differences(Path("whole"), Path("cut")) == []


@pytest.fixture
def ten_seconds_a_row(monkeypatch):
    monkeypatch.setattr("rlrun.training.loop.TrainingLoop._seconds", lambda self: self._outcome.step / 1.6)


TIMED = (
    *(word for word in WORDS if not word.startswith("steps=")),
    "minutes=1",
    "runner.lr_final_fraction=0.4",
)


@pytest.mark.parametrize("replicas", [1, 2])
def test_with_minutes_the_clock_moves_the_schedules_and_ends_the_run(cli, ten_seconds_a_row, replicas):
    (run,) = cli("train", *TIMED, "runner.lr=0.1", f"replicas={replicas}", "run_dir=run").json["runs"]
    assert (run["status"], run["step"], run["score"]) == ("finished", 96, 5)
    rates = [row["lr"] for row in rows(Path("run/metrics.jsonl"))]
    assert rates == pytest.approx([0.1, 0.09, 0.08, 0.07, 0.06, 0.05])
    assert RunFolder(Path("run")).read_record()["exact"] is False


def test_a_resume_trains_for_the_minutes_that_are_left(cli, ten_seconds_a_row):
    assert cli("train", *TIMED, "max_minutes=1e-9", "run_dir=run").json["runs"][0]["step"] == 16
    for _ in range(2):
        assert cli("resume", "run", "--json").json["runs"][0]["step"] == 96


def test_steps_that_are_given_may_run_out_before_the_minutes(cli, ten_seconds_a_row):
    assert cli("train", *TIMED, "steps=32").json["runs"][0]["step"] == 32


def test_minutes_outlast_the_default_steps_and_are_refused_by_a_world_model(cli):
    assert cli("train", "env=cartpole", "minutes=1", "--cfg", "--json").json["steps"] > 1e9
    assert "give steps" in cli("train", "env=cartpole", "minutes=1", "runner=world_model", status=2).err
