"""Envs whose episodes depend on more than their seed and actions get the right result all the same."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.core.traits import Traits
from rlrun.envs.gym.config import GymConfig
from rlrun.envs.state.trial import find_traits
from tests.helpers import NO_EXTRAS, differences, everyday, rows, write

pytestmark = pytest.mark.tries_the_env

# 96 steps an update, so that checkpoints fall in mid-episode.
SHORT = "num_envs=2", "runner.rollout_steps=48", "steps=288"
LEARN = "steps=3072", "runner.rollout_steps=32", "eval.temps=0", "record.episodes=0"


def record_of(run):
    return json.loads(Path(run, "run.json").read_text())


def score_of(result):
    return result.json["runs"][0]["score"]


@pytest.mark.parametrize(
    ("name", "kwargs", "expected"),
    [
        ("Quiz", {}, {}),
        ("Timed", {}, {}),
        ("Careless", {"source": "space"}, {"own_generators": True}),
        ("Careless", {"source": "clock"}, {"repeats": False, "remembers": True, "seed_once": True}),
        ("Cached", {}, {}),
        ("Ledger", {}, {"copies": "one_per_process"}),
        ("HallOfFame", {}, {"copies": "one_per_process", "remembers": True}),
        ("SharedDice", {}, {"copies": "one_per_process", "own_generators": True}),
        ("Emulator", {}, {"copies": "one_per_process"}),
        ("Letterbox", {}, {"copies": "one"}),
        ("WallCalendar", {}, {"copies": "one_per_process", "remembers": True}),
    ],
)
def test_the_trial_finds_these_traits_and_no_others(name, kwargs, expected):
    traits = find_traits(GymConfig(id=f"tests.everyday_envs:{name}", kwargs=kwargs), timeout=30)
    names = "copies", "repeats", "remembers", "seed_once", "own_generators", "scales"
    assert {each: getattr(traits, each) for each in names} == {
        each: expected.get(each, getattr(Traits(), each)) for each in names
    }


def test_only_what_never_repeats_is_left_out_of_comparisons():
    found = (find_traits(GymConfig(id=f"tests.everyday_envs:{name}"), 30) for name in ("Timed", "SharedDice"))
    assert [each.unsteady for each in found] == [["Timed.began"], []]


def test_known_simulators_need_no_trial():
    assert not any(find_traits(GymConfig(id=each), 30).tried for each in ("CartPole-v1", "BipedalWalker-v3"))


@pytest.mark.parametrize(
    "words",
    [
        *(everyday("Careless", source=each) for each in ("numpy", "random", "torch", "attribute")),
        everyday("Loot"),
        everyday("Calendar"),
        everyday("Playlist"),
        everyday("normalized"),
        ["env=BipedalWalker-v3", "env.max_steps=40", "workers=0"],
    ],
    ids=lambda words: " ".join(each for each in words if each.startswith("env")),
)
def test_a_seed_gives_one_run_whatever_the_workers_and_across_a_resume(cli, words):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    cli("train", *words, *SHORT, *NO_EXTRAS, "checkpoint_every=96", "run_dir=whole")
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    shutil.copytree("whole", "cut")
    Path("cut/checkpoints/step_288.pt").unlink()
    cli("resume", "cut", "workers=1")
    assert differences(Path("whole"), Path("cut")) == []
    assert record_of("cut")["exact"]


def test_copies_that_share_state_learn_and_are_scored_and_recorded(cli):
    result = cli("train", *everyday("Blackboard"), *LEARN, "num_envs=2", "record.episodes=1", "--json")
    assert score_of(result) == 10
    assert list(Path("outputs").glob("*/videos/*.mp4"))


def test_a_single_licence_serves_training_evaluation_and_recording_in_turn(cli):
    words = "train", *everyday("Licensed"), *SHORT, "eval.episodes=2", "eval.temps=0"
    cli(*words, *NO_EXTRAS, "run_dir=quiet")
    cli(*words, "eval.every=150", "run_dir=busy")
    assert differences(Path("quiet"), Path("busy")) == []
    assert len(list(Path("busy/eval").iterdir())) == 2 and list(Path("busy/videos").iterdir())
    assert record_of("busy")["traits"]["copies"] == "one"
    cli(*words, "steps=384", "run_dir=busy", "--resume")


def test_a_sweep_on_a_single_licence_runs_one_job_at_a_time(cli):
    cli("train", "-m", *everyday("Licensed"), *SHORT, *NO_EXTRAS, "seed=0,1", "jobs=2", "run_dir=sweep")
    assert [record_of(f"sweep/seed={seed}")["status"] for seed in (0, 1)] == ["finished"] * 2


def test_a_cursor_through_data_is_scored_over_all_its_days(cli):
    assert score_of(cli("train", *everyday("Calendar"), *LEARN, "run_dir=run", "--json")) == 85
    for words in (["eval.num_envs=3"], ["workers=2", "eval.temps=1,0"]):
        cell = cli("eval", "run", *words, "--json").json["evaluations"][0]["cells"][-1]
        assert [each["return"] for each in cell["episodes"]] == list(range(10, 170, 10))
    videos = cli("record", "run", "record.episodes=2", "--json").json["videos"]
    assert [each["return"] for each in videos] == [10, 20]


def test_a_playlist_that_a_seed_rewinds_is_played_through(cli):
    cli("train", *everyday("Playlist"), *SHORT, *NO_EXTRAS, "run_dir=run")
    assert {row["info"]["track"] for row in rows(Path("run/episodes.jsonl"))} == set(range(8))


def test_a_curriculum_is_noticed_at_a_checkpoint(cli):
    words = *everyday("Curriculum"), *LEARN, "checkpoint_every=2048"
    # Three episodes of 10, the third with a last prize of 2, and then thirteen of 20.
    assert score_of(cli("train", *words, "run_dir=whole", "--json")) == (31 + 13 * 20) / 16
    shutil.copytree("whole", "cut")
    Path("cut/checkpoints/step_3072.pt").unlink()
    cli("resume", "cut")
    assert differences(Path("whole"), Path("cut")) == []


@pytest.mark.parametrize("cause", ["rewards", "code", "threads", "clock"])
def test_a_run_that_may_have_taken_another_path_is_not_called_exact(cli, cause):
    write("mine.py", "from tests.everyday_envs import Fickle\n\nclass Mine(Fickle): ...\n")
    env = everyday("Careless", source="clock") if cause == "clock" else ["env=mine.py", "workers=0"]
    cli("train", *env, *SHORT, *NO_EXTRAS, "threads=1", "max_minutes=1e-9", "run_dir=run")
    assert record_of("run")["exact"]
    if cause == "rewards":
        Path("tip").touch()
    if cause == "code":
        write("mine.py", Path("mine.py").read_text() + "# edited\n")
    cli("resume", "run", *["threads=2"] * (cause == "threads"))
    assert record_of("run")["exact"] is False


@pytest.mark.parametrize("maker", ["normalized", "home_made"])
def test_normalising_wrappers_change_no_score(cli, maker):
    assert score_of(cli("train", *everyday(maker), *LEARN, "run_dir=run", "--json")) == 200
    assert rows(Path("run/episodes.jsonl"))[-1]["return"] % 20 == 0
    assert rlrun.evaluate("run", quiet=True)["score"]["mean"] == 200
    agent = rlrun.load("run")
    for seed in range(4):
        env = agent.make_env()
        assert env.step(agent.act(env.reset(seed=seed)[0]))[1] == 20


@pytest.mark.parametrize(("moves", "workers"), [("when_made", 0), ("when_made", 1), ("when_imported", 0)])
def test_an_env_that_changes_the_folder_keeps_that_to_itself(cli, tmp_path, moves, workers):
    write("sim/prize", "3")
    source = "import os\nfrom tests.everyday_envs import Wanderer\nos.chdir('sim')\n"
    write("mine.py", source + "class Mine(Wanderer):\n    def __init__(self): ...\n")
    env = "tests.everyday_envs:Wanderer" if moves == "when_made" else "mine.py"
    words = f"env={env}", f"workers={workers}", *SHORT, "eval.episodes=1", "record.episodes=0"
    assert score_of(cli("train", *words, "--json")) == 30
    assert Path.cwd() == tmp_path and len(list(Path("outputs").iterdir())) == 1
    assert [path.name for path in Path("sim").iterdir()] == ["prize"]


def test_seeds_and_reset_options_reach_the_env(cli):
    words = "train", *everyday("Scenarios"), *SHORT, "eval.episodes=6", "eval.temps=0", "record.episodes=0"
    assert "env.seeds=[LOW,HIGH]" in cli(*words, status=2).err
    assert "[LOW,HIGH]" in cli(*words, "env.seeds=[5,2]", status=2).err
    cli(*words, "env.seeds=[2,5]", "env.reset_options.level=7", "run_dir=run")
    infos = [row["info"] for row in rows(Path("run/episodes.jsonl"))]
    assert {(info["scenario"], info["level"]) for info in infos} == {(2, 7), (3, 7), (4, 7)}
    episodes = cli("eval", "run", "env.seeds=8,10", "--json").json["evaluations"][0]["cells"][0]["episodes"]
    assert [(each["seed"], each["info"]["scenario"]) for each in episodes] == [(8, 8), (9, 9)] * 3


def test_a_planner_copies_an_env_that_draws_from_a_global_generator(cli):
    words = *everyday("Careless", source="random"), "agent=planner", "agent.rollouts=4", "agent.horizon=0"
    assert cli("eval", *words, "eval.episodes=1", "--json").json["evaluations"][0]["score"]["mean"] == 10
