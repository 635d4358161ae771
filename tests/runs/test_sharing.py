"""A run folder is safe to open, and safe to share."""

import os
import shutil
from pathlib import Path

import pytest

import rlrun
from rlrun.cli.main import run_command
from rlrun.runs import checkpoints
from rlrun.sweeps.submitting import _folder_for_logs
from rlrun.system.secrets import is_secret, word_without_secrets
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, edit_config, finish, spawn, write

SECRET = "s3cr3t-v4lue"
LOCKED = f"""
from tests.everyday_envs import Quiz

class Locked(Quiz):
    def __init__(self, api_key=None, url=None):
        assert (api_key or url).endswith("{SECRET[1:]}")
"""
TALKATIVE = """        self.url = url

    def prize(self, action):
        print(self.url)
        raise OSError(self.url)
"""
DQN = "runner=dqn", "runner.updates_per_log=1", "runner.replay_size=64"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def holding(folder, text):
    return [
        path for path, content in contents(folder).items() if text.encode() in (content or b"") + bytes(path)
    ]


@pytest.mark.draws_curves
def test_no_link_leads_a_command_out_of_a_run_or_a_sweep(cli, capfd, monkeypatch):
    words = "env=mountain_car", *FEW_STEPS, *ONE_EPISODE, *DQN, "workers=0"
    cli("train", "-m", *words, "seed=choice(0)", "run_dir=whole")
    for command in ("eval", "record", "export"):
        cli(command, "whole/seed=0")
    names = [path.relative_to("whole") for path in Path("whole").rglob("*")]
    names += map(Path, ("submitit", "report.html", "seed=0/wandb", "seed=0/report.html"))
    assert len(names) > 25
    monkeypatch.setattr("rlrun.reports.page.sections_of", lambda study, *_: opened.extend(study.groups) or [])

    for name in names:
        for folder in ("sweep", "outside"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree("whole", "sweep")
        link, target, opened = Path("sweep", name), Path("outside", name.name).absolute(), []
        target.parent.mkdir()
        link.rename(target) if link.exists() else target.mkdir()
        link.symlink_to(target)
        before, run = contents("outside"), "sweep/seed=0"
        commands = [["resume", "sweep"], ["eval", "sweep"], ["runs", "sweep"], ["report", "sweep"]]
        commands.append(["train", "-m", *words, "seed=choice(0)", "run_dir=sweep", "--resume"])
        if len(name.parts) > 1:
            commands += [[each, run] for each in ("eval", "record", "export", "eval-model", "report")]
            commands += [
                ["resume", run, "steps=32"],
                ["train", *words, f"init_from={run}"],
                ["train", "--config", run],
            ]
            commands += [["train", *words, f"run_dir={run}", flag] for flag in ("--resume", "--overwrite")]
        if name.name == "report.html":  # the page takes the link's place
            commands = [["report", str(link.parent)]]
        statuses = {command[0]: run_command(command) for command in commands}
        assert contents("outside") == before, name
        if name.name != "report.html":
            # Nothing could be copied, since every command that would open the run has refused it.
            assert not any(
                statuses[each] == 0 for each in statuses.keys() - {"runs", "report", "resume", "train"}
            ), name
            assert not opened or len(name.parts) == 1, name
        capfd.readouterr()
    assert not Path("outputs").exists()


def test_a_log_that_has_a_second_name_keeps_its_rows_there(cli):
    cli("train", "env=cartpole", *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    os.link("run/metrics.jsonl", "backup")
    before = Path("backup").read_bytes()
    cli("resume", "run", "steps=32")
    assert Path("backup").read_bytes() == before != Path("run/metrics.jsonl").read_bytes()


def test_a_stored_run_dir_says_nothing(cli):
    cli("train", "env=cartpole", *FEW_STEPS, *NO_EXTRAS, *ONE_EPISODE[2:], "run_dir=run")
    edit_config(Path("run"), lambda config: config.update(run_dir=str(Path("elsewhere").absolute())))
    for words in (["eval", "run"], ["record", "run"], ["train", "--config", "run"]):
        cli(*words)
    assert not Path("elsewhere").exists() and list(Path("run/videos").iterdir())


def test_a_reference_to_the_environment_is_stored_and_filled_in_only_with_trust(cli, monkeypatch, stranger):
    write("mine.py", LOCKED)
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("STEPS", "32")
    words = "env=mine.py", "env.kwargs.url=https://${oc.env:TOKEN}", *FEW_STEPS, *ONE_EPISODE, "workers=0"
    cli("train", *words, "steps=${oc.env:STEPS}", "run_dir=run")
    cli("eval", "run")
    cli("report", "run")
    assert holding("run", SECRET) == [] and Path("run/checkpoints/step_32.pt").exists()
    assert "${oc.env:TOKEN}" in Path("run/config.yaml").read_text()
    monkeypatch.delenv("TOKEN")
    assert "TOKEN is not set" in cli("eval", "run", status=2).err

    monkeypatch.setenv("MAP", "8x8")
    cli(
        "train", "env=FrozenLake", "env.kwargs.map_name=${oc.env:MAP}", *FEW_STEPS, *NO_EXTRAS, "run_dir=lake"
    )
    stranger()
    assert "environment variable MAP" in cli("eval", "lake", status=2).err
    assert rlrun.load("lake", trust=True).make_env().observation_space.n == 64


def test_a_secret_that_an_env_prints_is_hidden_in_a_jobs_log(cli, monkeypatch):
    write("mine.py", LOCKED + TALKATIVE)
    monkeypatch.setenv("TOKEN", SECRET)
    words = "env=mine.py", "env.kwargs.url=${oc.env:TOKEN}", *FEW_STEPS, "seed=choice(0)", "run_dir=sweep"
    cli("train", "-m", *words, status=1)
    assert holding("sweep", SECRET) == [] and Path("sweep/seed=0/log.txt") in holding(
        "sweep", "OSError: hidden"
    )


def test_a_field_of_ones_own_config_class_keeps_its_reference_too(cli, monkeypatch):
    source = "from dataclasses import dataclass\nfrom rlrun.runners.ppo.config import PPOConfig\n"
    source += "@dataclass(frozen=True, kw_only=True)\nclass Mine(PPOConfig):\n    key: str = ''\n"
    write("mine.py", source)
    monkeypatch.setenv("TOKEN", SECRET)
    words = "runner._target_=mine.Mine", "runner.key=${oc.env:TOKEN}", *FEW_STEPS, *NO_EXTRAS
    cli("train", "env=cartpole", *words, "run_dir=run")
    assert holding("run", SECRET) == [] and rlrun.load("run").config.runner.key == SECRET


def test_a_typed_secret_is_only_where_a_resume_needs_it(cli):
    write("mine.py", LOCKED)
    words = "env=mine.py", f"env.kwargs.api_key={SECRET},x{SECRET}", *FEW_STEPS, *ONE_EPISODE, "workers=0"
    words += "record.episodes=0", "wandb.project=trial", "wandb.mode=offline", "run_dir=sweep"
    home = {"WANDB_ERROR_REPORTING": "false", "HOME": str(Path.cwd())}
    assert finish(spawn("train", "-m", *words, env=home)).status == 0
    assert SECRET not in cli("report", "sweep", "--json").out
    assert {path.name for path in holding("sweep", SECRET)} == {"sweep.json", "config.yaml", "step_16.pt"}


def test_which_arguments_are_plainly_secrets():
    assert all(map(is_secret, ("api_key", "OPENAI_API_KEY", "token", "hf_token", "db_password")))
    assert not any(map(is_secret, ("key", "max_tokens", "pad_token", "tokenizer", "cost_per_token")))
    assert (
        word_without_secrets("env.wrappers=[{token: a b, size: 2}]")
        == "env.wrappers=[{token:hidden, size: 2}]"
    )


def test_overwrite_deletes_the_run_and_nothing_else(cli):
    words = "train", "env=cartpole", *FEW_STEPS, *NO_EXTRAS, "--overwrite"
    cli(*words, "run_dir=run")
    own = {
        f"run/{name}": b"mine" for name in ("videos/2024.mp4", "videos/001/a.png", "eval/100.json", "log.txt")
    }
    for name, content in (own | {"run/policy.onnx": b"old"}).items():
        write(name, content)
    cli(*words, "run_dir=run")
    assert {name: Path(name).read_bytes() for name in own} == own and not Path("run/policy.onnx").exists()

    write("other/run.json", '{"format": 1, "step": 5}')
    write("other/config.yaml", "theirs")
    before = contents("other")
    assert "another program's" in cli(*words, "run_dir=other", status=2).err
    assert contents("other") == before


def test_a_checkpoint_that_is_pruned_during_the_look_gives_way_to_the_newer_one(cli, monkeypatch):
    cli("train", "env=cartpole", *FEW_STEPS, *NO_EXTRAS, "steps=32", "checkpoint_every=16", "run_dir=run")
    newer, load = Path("run/checkpoints/step_32.pt"), checkpoints.load_checkpoint
    newer.rename("aside")

    def as_the_run_goes_on(path):
        if not newer.exists():
            Path("aside").rename(newer)
            path.unlink()
        return load(path)

    monkeypatch.setattr(checkpoints, "load_checkpoint", as_the_run_goes_on)
    result = cli("eval", "run", "eval.episodes=1", "--json")
    assert result.json["evaluations"][0]["step"] == 32 and "damaged" not in result.err


def test_the_folder_is_synced_before_a_checkpoint_is_pruned(cli, monkeypatch):
    seen = []

    def fsync(descriptor):
        folder = Path("run/checkpoints")
        if folder.exists() and os.path.samestat(os.fstat(descriptor), folder.stat()):
            seen.append(len(list(Path("run/checkpoints").iterdir())))

    monkeypatch.setattr(os, "fsync", fsync)
    words = "steps=32", "checkpoint_every=16", "checkpoint_keep=1"
    cli("train", "env=cartpole", *FEW_STEPS, *NO_EXTRAS, *words, "run_dir=run")
    assert seen == [1, 2]


@pytest.mark.parametrize("name", ["a\necho b", "run%j", "it's"])
def test_slurm_gets_no_path_that_it_would_misread(tmp_path, name):
    assert _folder_for_logs(tmp_path / name / "sweep") == tmp_path / "submitit"
    assert _folder_for_logs(tmp_path / "a b") == tmp_path / "a b/submitit"
