"""Input as people type it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from rlrun.config.dicts import flattened
from rlrun.config.layers.catalog import Catalog
from tests.helpers import NO_EXTRAS, ROOT, finish, spawn, tiny


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("steps=1e6", {"steps": 1_000_000}),
        ("steps=1_000_000", {"steps": 1_000_000}),
        ("steps=500k", {"steps": 500_000}),
        ("steps=2M", {"steps": 2_000_000}),
        ("steps=1.5M +seed=3 ++num_envs=2", {"steps": 1_500_000, "seed": 3, "num_envs": 2}),
        ("eval.temps=0.5", {"eval.temps": [0.5]}),
        ("eval.temps=0,0.5", {"eval.temps": [0, 0.5], "score.temp": 0}),
        ("eval.noops=[30] tags=a,b", {"eval.noops": [30], "tags": ["a", "b"]}),
        ("wrapper=None", {"wrapper._target_": "none"}),
        ("wrapper=RND wrapper.mode=Replace", {"wrapper._target_": "rnd", "wrapper.mode": "replace"}),
        ("env=Pong", {"env.game": "pong", "env.protocol": "fast", "env.frame_size": 64}),
        ("env=CrazyClimber", {"env.game": "crazy_climber"}),
        ("env=TakeCover", {"env.scenario": "take_cover", "score.metric": "info/deaths", "score.goal": "min"}),
        (
            "env=defend_the_line",
            {"env.god": True, "env.skill": 3, "env.time_feature": True, "env.reward": "game"},
        ),
        ("env=PongNoFrameskip-v4", {"env.protocol": "nature", "env.frame_size": 84, "env.sticky_actions": 0}),
        ("env=ALE/Pong-v5", {"env.protocol": "sticky", "env.frame_size": 84, "env.sticky_actions": 0.25}),
        ("env.frame_size=42 env=ALE/Pong-v5", {"env.protocol": "sticky", "env.frame_size": 42}),
        ("env=Acrobot-v1", {"env._target_": "gym", "env.id": "Acrobot-v1", "network.channels": []}),
        ("env=FrozenLake-v1 env.kwargs.is_slippery=False", {"env.kwargs.is_slippery": False}),
        ("runner.lr=1e-4 runner.max_grad_norm=None", {"runner.lr": 1e-4, "runner.max_grad_norm": None}),
        (
            "env=pong network=nature network.hidden=64",
            {"network.channels": [32, 64, 64], "network.hidden": [64]},
        ),
        ("env=take_cover", {"score.metric": "info/deaths", "score.goal": "min"}),
        ("env=take_cover score.metric=return", {"score.goal": "max"}),
        ("env=defend_the_line score.metric=info/deaths", {"score.goal": "min"}),
        ("score.metric=info/hits score.goal=max", {"score.goal": "max"}),
        ("name=007 env.god=YES", {"name": "007", "env.god": True}),
        ("seed=4 name=seed-${seed}", {"name": "seed-4"}),
    ],
)
def test_accepted(cli, words, expected):
    config = flattened(cli("train", "--cfg", *words.split(), "--json").json)
    assert {key: config[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("train env=take_covr", ["env=take_covr", "Did you mean take_cover?", "defend_the_line"]),
        ("train stpes=3", ["stpes", "Did you mean steps?", "num_envs"]),
        ("train +stpes=3", ["stpes", "Did you mean steps?"]),
        ("train --steps 1000", ["--steps", "Did you mean steps=1000?"]),
        ("train --jsno", ["Did you mean --json?"]),
        ("train steps=-1", ["steps=-1", "1 or more"]),
        ("train steps=1.5", ["steps=1.5", "whole number"]),
        ("train steps=1e999", ["steps=1e999"]),
        ("train steps=", ["steps=", "whole number"]),
        ("train steps=1,000", ["takes one value"]),
        ("train steps = 5", ["no spaces"]),
        ("train pong", ["env=pong."]),
        ("train steps.x=5", ["steps"]),
        ("train num_envs=0", ["num_envs=0", "1 or more"]),
        ("train runner.lr=nan", ["runner.lr=nan", "finite number above 0"]),
        ("train runner.gamma=2", ["runner.gamma=2", "from 0 to 1"]),
        ("train runner=dqn runner.buffer_size=9", ["Did you mean runner.replay_size?"]),
        ("train runner=dqn runner.use_sde=true", ["is not a config key.\nKeys of runner=dqn"]),
        ("train network=impala network.max_pool=true", ["network.max_pool=false"]),
        ("train runner=dqn runner.munchausen=0.9", ["runner.temperature"]),
        ("train lr=0.1", ["Did you mean runner.lr?"]),
        ("train eval=3", ["eval=3", "temps"]),
        ("train eval.temps=0.5,-1", ["eval.temps", "0 or more"]),
        ("train eval.temps=[]", ["eval.temps is empty"]),
        ("train device=gpu", ["Did you mean cuda?"]),
        ("train env.reward=hit", ["Did you mean hits?", "hits, game"]),
        ("train env.config_path=gone.cfg", ["env.config_path", "gone.cfg"]),
        ("train env=pong env.god=true", ["env.god", "frame_skip"]),
        ("train env=combat", ["env=combat"]),
        ("train env=Pong-v4", ["PongNoFrameskip-v4"]),
        ("train env=gym", ["env.id must be given", "Acrobot-v1"]),
        ("train env=gym env.id=CartPol-v1", ["Did you mean CartPole-v1?"]),
        ("train env=gym env.id=nowhere:Env-v0", ["nowhere"]),
        ("train env=cartpole env.kwargs.colour=red", ["colour"]),
        ("train env=Pendulum-v1 runner=dqn", ["continuous", "runner=ppo"]),
        ("train runner=dqn network.memory=lstm", ["network.memory=lstm", "runner=ppo"]),
        ("train network.memory=gru", ["network.memory=gru", "lstm"]),
        ("train runner=dqn runner.replay_size=1B", ["GB of memory", "runner.replay_size"]),
        ("train wrapper=icm wrapper.history=1B", ["GB of memory", "wrapper.history"]),
        ("train runner.replay_size=5", ["needs runner=dqn"]),
        ("train env=cartpole network=nature", ["network=mlp"]),
        ("train env=pong env.frame_size=20 network=nature", ["too small"]),
        ("train wrapper.coef=1", ["wrapper.coef", "needs wrapper=rnd"]),
        ("train wrapper=rnd wrapper.obs_key=imag env.time_feature=true", ["Did you mean image?"]),
        ("train score.metric=info/death", ["Did you mean info/deaths?"]),
        ("train runner.rollout_steps=1B", ["GB of memory", "runner.rollout_steps"]),
        ("train num_envs=1M runner.rollout_steps=1", ["GB of memory", "num_envs"]),
        ("train network.hidden=1B", ["GB of memory"]),
        ("train name=${nothing}", ["nothing"]),
        ("train --resume", ["run_dir"]),
        ("train --config gone.yaml", ["gone.yaml"]),
        ("train --config", ["--config"]),
        ("train run_dir=/dev/null/run", ["run_dir"]),
        ("trian", ["train"]),
        ("eval nowhere", ["nowhere is not a run"]),
        ("record .", ["is not a run"]),
        ("resume nowhere", ["nowhere is not a run"]),
        ("eval", ["no run under"]),
        ("eval env=pong agent=random env.noops=30", ["env.noops", "eval.noops"]),
        ("eval env=pong", ["agent=random"]),
        ("eval env=pong agent=random eval.episodes=0", ["eval.episodes=0"]),
        pytest.param(
            "train device=cuda",
            ["device=cuda", "device=cpu"],
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU"),
        ),
    ],
)
def test_refused_before_anything_exists(cli, words, named):
    result = cli("--json", *words.split(), status=2)
    assert [text for text in named if text not in result.err] == []
    assert "Traceback" not in result.err
    assert result.json["error"]["kind"] == "usage"
    assert not list(Path().iterdir())


def test_debug_shows_the_traceback(cli):
    assert "Traceback" in cli("train", "steps=-1", "--debug", status=2).err


@pytest.mark.parametrize("folder", ["my runs/first try", "~/run", "lr=0.1", "données/é", "a,b[1]", "-dash"])
def test_awkward_paths(cli, monkeypatch, tmp_path, folder):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cli("train", "env=cartpole", "steps=1", *NO_EXTRAS, f"run_dir={folder}")
    named = f"./{folder}" if folder.startswith("-") else folder
    (video,) = cli("record", named, "record.episodes=1", "record.max_steps=1", "--json").json["videos"]
    assert Path(video["path"]).parents[1] == Path(folder).expanduser().absolute()


@pytest.mark.parametrize("group", ["env", "wrapper", "runner", "agent", "network", "experiment"])
def test_every_option_composes(cli, group):
    options = [
        name for name in Catalog().options(group) if name not in ("gym", "doom", "pettingzoo", "scripted")
    ]
    for option in options[: 25 if group == "env" else None]:  # past these come only more Atari games
        words = f"{group}={option}", *["env=pendulum"] * (option == "sac")
        assert cli("train", *words, "--cfg", "--json").json["steps"] > 0


@pytest.mark.parametrize("workers", [0, 1])
def test_json_is_all_there_is_on_standard_output(workers):
    result = finish(
        spawn("eval", *tiny("Walk", workers, chatty=True), "--json", "agent=random", "eval.episodes=1")
    )
    assert len(result.json["evaluations"]) == 1
    assert "a line from the env" in result.err
    assert "a line from its C library" in result.err
    assert "\x1b" not in result.err


@pytest.mark.parametrize(
    "words", ["--help", "train --help", "train stpes=3", "train env=pong runner.lr=nan", "train --cfg"]
)
def test_help_and_mistakes_do_not_import_torch(words):
    program = f"import sys, rlrun.cli.main as cli; cli.run_command({words.split()})"
    program += "; sys.exit('torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout or result.stderr


@pytest.mark.parametrize("preset", [name for name in Catalog().options("experiment") if name != "none"])
def test_a_preset_does_not_move_with_the_tuned_defaults(cli, monkeypatch, preset):
    pinned = cli("train", "--cfg", "--json", f"experiment={preset}").json
    plain = cli("train", "--cfg", "--json").json
    monkeypatch.setattr("rlrun.config.layers.composing.tuned_layers", lambda *_: {})
    assert cli("train", "--cfg", "--json").json != plain
    assert cli("train", "--cfg", "--json", f"experiment={preset}").json == pinned


def test_a_typed_option_beats_a_preset(cli):
    config = cli("train", "--cfg", "--json", "experiment=take_cover_rnd", "network=nature").json
    assert (config["network"]["hidden"], config["wrapper"]["_target_"]) == ([512], "rnd")


def test_a_presets_settings_are_not_forced_on_another_runner_or_wrapper(cli):
    words = "train", "--cfg", "--json", "runner=dqn", "wrapper=smirl"
    result, plain = cli(*words, "experiment=take_cover_rnd"), cli(*words, "env=take_cover").json
    assert (result.json["runner"], result.json["wrapper"]) == (plain["runner"], plain["wrapper"])
    assert "runner settings are for ppo" in result.err


@pytest.mark.parametrize("group", ["runner", "wrapper", "agent", "network"])
def test_help_names_every_option(cli, group):
    assert set(Catalog().options(group)) <= set(re.findall(r"\w+", cli("train", "--help").out))
