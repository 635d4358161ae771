"""A world model from the command line: training in it, scoring it, recording it and planning in it."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlrun
from rlrun.cli.main import run_command
from rlrun.runs.finding import open_checkpoints
from tests.helpers import (
    NO_EXTRAS,
    TINY_WORLD,
    comparable,
    differences,
    finish,
    rows,
    spawn,
    tiny,
    wait_for_step,
)


def world(name):
    return "env=gym", f"env.id=tests.world_envs:{name}-v0", "runner=world_model", "workers=0", "threads=1"


def last_state(run):
    (checkpoint,) = open_checkpoints(run, "last")
    return checkpoint.state


def trained(tmp_path_factory, *words):
    run = tmp_path_factory.mktemp("world") / "run"
    assert run_command(["train", *words, f"run_dir={run}"]) == 0
    return run


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    words = "steps=1200", "runner.rounds=2", "runner.imagined_steps=4k", "runner.model.updates=150"
    return trained(tmp_path_factory, *world("Corridor"), *words, "runner.policy.gamma=0.9", "eval.episodes=8")


@pytest.fixture(scope="module")
def ball(tmp_path_factory):
    words = "steps=800", "runner.rounds=1", "runner.model.first_updates=400", "runner.model.channels=24"
    words += "runner.rollout_length=16", "runner.model.batch_size=16", "runner.model.lr=6e-3"
    return trained(tmp_path_factory, *world("Ball"), *words, "agent=random", *NO_EXTRAS)


@pytest.fixture(autouse=True)
def _trusting(monkeypatch, _empty_folder):
    monkeypatch.setenv("RLRUN_TRUST", "1")


def test_the_policy_learns_in_the_model_alone_and_each_round_is_evaluated(cli, corridor):
    metrics = rows(corridor / "metrics.jsonl")
    assert [(row["step"], row["imagined/steps"]) for row in metrics] == [(600, 4096), (1200, 8192)]
    scores = [
        json.loads((corridor / f"eval/train_step_{step}.json").read_text())["score"] for step in (600, 1200)
    ]
    assert [score["mean"] for score in scores] == [1, 1]
    assert rlrun.load(corridor).act(np.float32([0]), temp=0) == 1


def test_without_imagined_steps_the_policy_learns_nothing(cli):
    words = *world("Corridor"), *TINY_WORLD, "runner.imagined_steps=0", "steps=100", *NO_EXTRAS
    said = cli("train", *words, "runner.rounds=10", "run_dir=run").err
    assert "Round 10: training the model" in said
    assert rlrun.load("run").probabilities(np.float32([0])).tolist() == [0.5, 0.5]


def test_dqn_learns_in_the_model_too(cli):
    words = "steps=600", "runner.rounds=1", "runner.imagined_steps=6k", "runner.model.updates=150"
    words += "runner.policy=dqn", "runner.policy.gamma=0.9", "runner.policy.n_step=3", "eval.temps=0"
    assert cli("train", *world("Corridor"), *words, "--json").json["runs"][0]["score"] == 1


@pytest.mark.parametrize("agent", ["planner", "mcts"])
def test_a_planner_plans_in_the_model(cli, corridor, agent):
    words = f"agent={agent}", "agent.model=learned", "agent.base=random", "agent.discount=0.8"
    (evaluation,) = cli("eval", corridor, *words, "eval.episodes=4", "--json").json["evaluations"]
    assert (evaluation["score"]["mean"], evaluation["model"], evaluation["foresight"]) == (
        1,
        "learned",
        False,
    )


def test_play_inside_the_model_is_marked_as_such(cli, corridor):
    (evaluation,) = cli("eval", corridor, "env.simulated=true", "--json").json["evaluations"]
    assert evaluation["simulated"]
    assert evaluation["score"]["mean"] == pytest.approx(1, abs=0.5)
    words = "env.simulated=true", "runner.rollout_length=2", "runner.random_starts=false"
    (video,) = cli("record", corridor, *words, "--json").json["videos"]
    assert (video["length"], video["simulated"], video["path"].endswith("_simulated.mp4")) == (2, True, True)
    assert "simulated return" in cli("record", corridor, *words).out


@pytest.mark.parametrize(
    ("words", "warned"),
    [(["env=pong"], True), (["env=pong", "wrapper=rnd"], False), (["env=cartpole"], False)],
)
def test_a_model_that_has_seen_no_reward_says_so(cli, words, warned):
    result = cli("train", *words, *TINY_WORLD, "steps=16", "runner.rounds=1", "workers=0", *NO_EXTRAS)
    assert ("no training episode has had a reward" in result.err) == warned
    assert ("training the policy" in result.err) != warned


def test_a_ball_of_one_pixel_survives(cli, ball):
    metrics = cli("eval-model", ball, "record.stretches=0", "--json").json["metrics"]
    assert metrics["reward_accuracy/at_16"] > 0.9 > 0.2 > metrics["baseline/reward_accuracy/at_16"]
    assert metrics["baseline/changed_frame_error/at_4"] == 160
    assert metrics["changed_frame_error/at_4"] < 20
    assert metrics["frame_error/at_16"] < metrics["baseline/frame_error/at_16"]


def test_a_sprite_is_followed_wherever_it_flies(cli):
    words = "steps=1200", "runner.rounds=1", "runner.model.first_updates=400", "runner.rollout_length=16"
    words += "runner.model.sprites=2", "runner.model.hidden=32", "runner.model.focus=0.7"
    cli("train", *world("Bounce"), *words, "runner.model.past_actions=0", "agent=random", *NO_EXTRAS)
    metrics = cli("eval-model", "record.stretches=0", "--json").json["metrics"]
    assert metrics["reward_accuracy/at_16"] > 0.7 > metrics["baseline/reward_accuracy/at_16"]
    assert metrics["baseline/changed_frame_error/at_16"] == 200
    assert metrics["changed_frame_error/at_16"] < 10


def test_the_video_has_three_panes_and_two_black_frames_between_segments(cli, ball):
    words = "eval.ratios=0.25", "record.stretches=2", "record.format=png"
    video = Path(cli("eval-model", ball, *words, "--json").json["video"])
    frames = [np.asarray(Image.open(path)) for path in sorted(video.iterdir())]
    assert [bool(frame.any()) for frame in frames] == [True] * 5 + [False] * 2 + [True] * 5
    simulated, real, difference = (frames[4][-320:, left : left + 320].astype(int) for left in (0, 328, 656))
    assert simulated.argmax() == real.argmax()
    assert (difference == (abs(simulated - real) - 10).clip(min=0)).all()


def test_episodes_that_are_too_short_are_named(cli, ball):
    answer = cli("eval-model", ball, "eval.ratios=0.5,2", "record.stretches=0", "--json").json
    assert answer["metrics"]["frame_error/at_32"] is None
    assert answer["notes"] == ["No held-out episode is long enough for 32 steps: the longest has 20."]
    assert "the longest has 20" in cli("eval-model", ball, "eval.ratios=2", status=2).err


def test_a_checkpoint_alone_plans_but_has_no_episodes_to_score(cli, corridor):
    shutil.copy(corridor / "checkpoints/step_1200.pt", "alone.pt")
    cli("eval", "alone.pt", "agent=planner", "agent.model=learned", "eval.episodes=1")
    assert "real episodes" in cli("eval-model", "alone.pt", status=2).err


@pytest.mark.parametrize(
    "words", ["eval-model", "eval agent=planner agent.model=learned", "record env.simulated=true"]
)
def test_a_run_without_a_model_is_refused(cli, words):
    cli("train", "env=cartpole", "steps=1", *NO_EXTRAS)
    assert "runner=world_model" in cli(*words.split(), status=2).err


def test_masks_are_obeyed_in_the_real_game(cli):
    cli("train", *tiny("Masked"), *TINY_WORLD, "steps=200", "runner.rounds=2", *NO_EXTRAS, "run_dir=run")
    words = "agent=mcts", "agent.model=learned", "agent.rollouts=8", "eval.episodes=1", "--json"
    assert cli("eval", "run", *words).json["evaluations"][0]["cells"][0]["episodes"][0]["length"] == 10


@pytest.mark.parametrize(
    ("game", "model"), [("Corridor", ()), ("Bounce", ("runner.model.sprites=2", "runner.model.focus=1"))]
)
@pytest.mark.tries_the_env
def test_a_signal_gives_up_the_round_and_the_resume_is_exact(cli, game, model):
    words = "train", *world(game), *TINY_WORLD, *model, "steps=400", "runner.model.updates=12", *NO_EXTRAS
    words += ("runner.rounds=10",)
    cli(*words, "run_dir=whole")
    process = spawn(*words, "run_dir=broken")
    wait_for_step(Path("broken"), 80)
    process.terminate()
    assert finish(process).status == 128 + signal.SIGTERM
    cli("resume", "broken")
    assert differences(Path("whole"), Path("broken")) == []


def test_a_run_that_has_lost_its_real_episodes_goes_on_without_them(cli):
    words = *world("Ball"), *TINY_WORLD, "runner.model.sprites=2", "runner.model.focus=1", *NO_EXTRAS
    cli("train", *words, "steps=300", "runner.rounds=3", "run_dir=run")
    shutil.rmtree("run/replay")
    assert "starts empty" in cli("resume", "run", "steps=400").err
    assert rows(Path("run/metrics.jsonl"))[-1]["round"] == 4


def test_dqns_target_follows_although_no_round_reaches_target_every(cli):
    words = *world("Corridor"), *TINY_WORLD, "runner.policy=dqn", "runner.policy.learning_starts=1"
    words += "runner.policy.target_every=1M", "steps=200", "runner.rounds=2", *NO_EXTRAS
    cli("train", *words, "run_dir=run", "max_minutes=1e-9")
    first = last_state(Path("run"))
    cli("resume", "run", "max_minutes=null")
    assert comparable(last_state(Path("run"))["runner"]["learner"]["copy"]) == comparable(first["policy"])


@pytest.mark.parametrize(
    ("words", "rounds"),
    [
        ("steps=15000", 3),
        ("steps=100", 1),
        ("steps=1M", 20),
        ("steps=15000 runner.rounds=20", 20),
        ("steps=1M schedule_steps=15000", 3),
    ],
)
def test_a_short_run_has_fewer_rounds(cli, words, rounds):
    shown = cli("train", "env=freeway", "runner=world_model", *words.split(), "--cfg").out
    assert f"  rounds: {rounds}\n" in shown


def test_the_policy_can_learn_from_a_part_of_each_rollout(cli):
    words = "env=cartpole", *TINY_WORLD, "steps=16", "runner.rounds=1", "runner.rollout_fraction=0.5"
    cli("train", *words, *NO_EXTRAS, "run_dir=run")
    assert rows(Path("run/metrics.jsonl"))[0]["imagined/length"] == pytest.approx(3, abs=0.5)
