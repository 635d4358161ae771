"""`score.target`, and the settings that anneal."""

import shutil
from pathlib import Path

import pytest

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
