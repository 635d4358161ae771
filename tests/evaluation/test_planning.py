"""Planners from the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlrun
from rlrun.core.records import EpisodeStart
from rlrun.core.seeding import derive_seed
from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.doom.config import DoomConfig
from rlrun.evaluation.planning import PlanningPlayer
from rlrun.video.overlay import HEADER_HEIGHT, PANEL_WIDTH
from tests.helpers import NO_EXTRAS, tiny

BOTH = pytest.mark.parametrize("agent", ["agent=planner", "agent=mcts"])
QUICK = "agent.rollouts=4", "agent.horizon=3", "eval.episodes=1"


def game(name, workers=0, **kwargs):
    return [word.replace("tiny_envs", "planning_envs") for word in tiny(name, workers, **kwargs)]


def evaluation(cli, *words):
    return cli("eval", *words, "--json").json["evaluations"][0]


@BOTH
def test_a_planner_needs_no_run_and_plays_one_cell(cli, agent):
    result = cli("eval", *game("Coins"), agent, "agent.discount=0.1", "agent.rollouts=6", "eval.episodes=2")
    assert "with foresight" in result.out
    assert "decisions and" in result.out
    (saved,) = (json.loads(path.read_text()) for path in Path("outputs").glob("*/eval/*.json"))
    assert [cell["mean"] for cell in saved["cells"]] == [12]
    assert (saved["foresight"], saved["planning"]["decisions"]) == (True, 24)
    assert evaluation(cli, *game("Coins"), agent, *QUICK, "agent.reseed=true")["foresight"] is False
    assert evaluation(cli, *game("Coins"), "agent=random")["foresight"] is None


@pytest.mark.parametrize(
    ("words", "env"),
    [
        (["env=take_cover", "agent=planner"], DoomConfig(scenario="take_cover")),
        (
            ["env=boxing", "env.protocol=sticky", "eval.noops=8", "agent=mcts"],
            AtariConfig(game="boxing", protocol="sticky"),
        ),
    ],
)
def test_the_chosen_actions_give_the_same_game_without_a_planner(cli, monkeypatch, words, env):
    seen, step = [], PlanningPlayer.step

    def spy(player):
        decision, outcome = player.decision(), step(player)
        seen.append((decision.action, player.envs.observation.arrays["obs"]))
        return outcome

    monkeypatch.setattr(PlanningPlayer, "step", spy)
    (played,) = evaluation(cli, *words, *QUICK, "eval.max_steps=100")["cells"][0]["episodes"]
    with SimulatorBatch(env, 1, workers=0, max_steps=100) as alone:
        alone.start({0: EpisodeStart(derive_seed(0, "evaluation", 0), 8)})
        for action, frames in seen:
            last = alone.step(action)
            assert np.array_equal(alone.observation.arrays["obs"], frames)
    assert (last.episodes[0].total_return, last.episodes[0].info) == (played["return"], played["info"])


@BOTH
def test_neither_workers_nor_their_deaths_change_a_plan(cli, agent):
    def cells(workers, **fault):
        result = cli("eval", *tiny("Walk", workers, **fault), agent, *QUICK, "--json")
        assert ("Restarting" in result.err) == bool(fault)
        return result.json["evaluations"][0]["cells"]

    assert cells(0) == cells(2, fault="die", at=4, after=50, once=Path("struck").absolute())


@pytest.mark.parametrize("name", ["Locked", "SilentlyLosing"])
def test_where_snapshots_fail_the_episode_is_replayed(cli, name):
    words = "eval", *game(name), "agent=planner", *QUICK, "agent.horizon=0"
    result = cli(*words, "--json")
    assert "Trying replay" in result.err
    assert result.json["evaluations"][0]["score"]["mean"] == 12
    assert "cannot be copied faithfully" in cli(*words, "agent.copy_by=snapshot", status=2).err
    assert "needs snapshots" in cli(*words, "agent.reseed=true", status=2).err


def test_a_copy_that_goes_wrong_late_is_caught_in_play(cli):
    words = "eval", *game("SilentlyLosing", after=40), "agent=planner", *QUICK, "agent.horizon=0"
    assert "foresaw another observation" in cli(*words, status=2).err
    assert cli(*words, "agent.copy_by=replay", "--json").json["evaluations"][0]["score"]["mean"] == 52


@pytest.mark.parametrize("command", ["train", "eval"])
def test_an_env_with_unseeded_chance_is_refused_before_any_work(cli, command):
    error = cli(command, *game("Coins", source="unseeded"), "agent=mcts", status=2).err
    assert "same seed went another way" in error
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("eval env=take_cover agent=planner agent.reseed=true", "only when a life starts"),
        ("eval env=TakeCover-v0 agent=planner agent.reseed=true", "only when a life starts"),
        ("eval env=pong agent=mcts agent.reseed=true", "env.protocol=sticky"),
        ("eval env=pong agent=mcts agent.base=policy", "needs a trained run"),
        ("eval env=pong agent=mcts agent.uct_const=1", "needs agent=planner"),
        ("record env=pong agent=random record.imagined=true", "needs agent=planner"),
        ("record env=pong agent=mcts record.imagined=true --watch", "one window"),
    ],
)
def test_mistakes(cli, words, named):
    assert named in cli(*words.split(), status=2).err


@BOTH
@pytest.mark.parametrize("learner", ["network.memory=lstm", "runner=dqn"])
def test_on_top_of_a_run(cli, agent, learner):
    cli("train", *tiny("Masked"), learner, "steps=1", *NO_EXTRAS, "run_dir=run")
    words = "run", "--trust", agent, "eval.episodes=1", "agent.horizon=0", "agent.rollouts=3"
    assert len(evaluation(cli, *words)["cells"]) == 1
    greedy = evaluation(cli, *words, "eval.temps=0", *["agent.uct_const=1e-3"] * (agent == "agent=planner"))
    assert greedy["cells"][0]["mean"] >= 9


def test_a_run_takes_its_familys_defaults_for_a_planner(cli):
    cli("train", "env=take_cover", "agent=random", "steps=1", "num_envs=1", *NO_EXTRAS, "run_dir=run")
    tuned = cli("train", "env=take_cover", "agent=planner", "--cfg", "--json").json["agent"]
    planned = evaluation(
        cli, "run", "agent=planner", "agent.rollouts=2", "eval.episodes=1", "eval.max_steps=12"
    )
    assert planned["planning"]["decisions"] == 12 / tuned["replan_every"] < 12


def test_training_with_a_planner_trains_the_policy_and_ends_with_the_planner(cli):
    words = *game("Branches"), "agent=mcts", "steps=1", "eval.episodes=2", "record.imagined=true"
    assert cli("train", *words, "run_dir=run", "--json").json["runs"][0]["score"] == 9
    (saved,) = (json.loads(path.read_text()) for path in Path("run/eval").iterdir())
    assert saved["random_score"]["mean"] < 9
    assert len(list(Path("run/videos").iterdir())) == 2
    assert rlrun.load("run", trust=True).probabilities(np.float32([1])).shape == (3,)


@BOTH
def test_the_videos_show_the_plan_and_mark_what_was_imagined(cli, agent):
    words = "record", *game("Branches"), agent, "record.format=png", "--json"
    (plain,) = cli(*words).json["videos"]
    (video,) = cli(*words, "record.imagined=true").json["videos"]
    real, main, second = (
        np.array([Image.open(path) for path in sorted(Path(folder).iterdir())])
        for folder in (plain["path"], video["path"], video["imagined"])
    )
    assert np.array_equal(real, main)
    assert main.shape[2] == second.shape[2] + PANEL_WIDTH
    red, green, _ = second[:, HEADER_HEIGHT + 2, -2].T
    shades = second[:, -1, 0, 0]
    assert shades[green > red].tolist() == [10, 40, 130, 144]  # the real way to the 9
    assert shades[red > green].tolist()[-3:] == [40, 130, 144]  # the chosen line, after the rejected one
