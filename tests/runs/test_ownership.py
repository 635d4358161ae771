"""A run knows its code, and a process its folder."""

import shutil
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch

from rlrun.core.errors import StorageError
from rlrun.runs import environment
from rlrun.runs.files import remove, write_whole
from rlrun.runs.folder import RunFolder
from rlrun.runs.locks import claimed
from tests.helpers import (
    FEW_STEPS,
    NO_EXTRAS,
    ONE_EPISODE,
    differences,
    finish,
    odd,
    rows,
    spawn,
    wait_for_step,
    write,
)

QUICK = *FEW_STEPS, *ONE_EPISODE, "record.episodes=0", "workers=0"


def git(*words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_a_run_records_its_code_and_names_what_has_changed(cli):
    write("my_env.py", "import physics\nfrom tests.tiny_envs import Scripted\nclass Mine(Scripted): pass\n")
    write("physics.py", "GRAVITY = 9.8")
    write("unused.py", "")
    git("init"), git("add", "."), git("commit", "-m", "first")
    cli("train", "env=my_env.py", *QUICK, "run_dir=run")
    code = RunFolder(Path("run")).read_record()["code"]
    assert list(code["files"]) == ["my_env.py", "physics.py"]
    assert code["git"] == {str(Path.cwd()): {"commit": git("rev-parse", "HEAD"), "dirty": False}}

    write("unused.py", "# no part of the run")
    assert "Warning" not in cli("eval", "run", "workers=0").err
    write("physics.py", "GRAVITY = 1.6")
    result = cli("eval", "run", "workers=0", "--json")
    assert "physics.py has changed; git was at" in result.err and "my_env.py" not in result.err
    assert any("physics.py" in note for note in result.json["evaluations"][0]["notes"])
    assert "physics.py has changed" in cli("record", "run", "record.episodes=1").err
    assert "physics.py has changed" in cli("resume", "run", "steps=32").err
    record = RunFolder(Path("run")).read_record()
    assert [each["step"] for each in record["code_changes"]] == [16]
    assert record["code"]["git"][str(Path.cwd())]["dirty"]
    assert "Warning" not in cli("eval", "run", "workers=0").err
    assert "physics.py has changed" in cli("eval", "run", "checkpoint=16", "workers=0").err


def test_files_of_one_name_in_two_packages_are_both_recorded(cli):
    write("game/__init__.py", "from tests.odd_envs import TakesNoArguments")
    write("tools/__init__.py", "from tests.odd_envs import Bonus")
    cli("train", "env=game:TakesNoArguments", "env.wrappers=tools.Bonus", *QUICK, "run_dir=run")
    assert {"game/__init__.py", "tools/__init__.py"} <= RunFolder(Path("run")).read_record()["code"][
        "files"
    ].keys()


def test_another_version_of_the_envs_package_is_named(cli):
    cli("train", "env=MiniGrid-Empty-5x5-v0", *QUICK, "run_dir=run")
    content = torch.load(path := "run/checkpoints/step_16.pt", weights_only=True)
    assert content["code"]["packages"] == {"minigrid": metadata.version("minigrid")}
    content["code"]["packages"]["minigrid"] = "0.1"
    torch.save(content, path)
    assert "minigrid was 0.1" in cli("eval", "run").err


def test_a_changed_scenario_file_is_named(cli):
    write("mine.cfg", text := "doom_scenario_path = basic.wad\navailable_buttons = { ATTACK }\n")
    cli("train", "env.config_path=mine.cfg", *FEW_STEPS, *NO_EXTRAS, "workers=0", "run_dir=run")
    write("mine.cfg", text + "living_reward = 1\n")
    assert "mine.cfg has changed" in cli("eval", "run", *ONE_EPISODE, "workers=0").err


def test_a_process_whose_folder_was_replaced_writes_nothing_into_the_new_one(cli):
    old = spawn("train", "env=cartpole", "seed=1", "steps=1B", "checkpoint_every=1", "run_dir=run")
    wait_for_step(Path("run"), 1)
    assert (
        "in use by another process"
        in cli("train", "env=cartpole", "run_dir=run", "--overwrite", status=2).err
    )
    old.send_signal(signal.SIGSTOP)
    shutil.rmtree("run")
    cli("train", "env=cartpole", *QUICK, "run_dir=run")
    files = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    old.send_signal(signal.SIGCONT)
    result = finish(old)
    assert (result.status, "deleted, moved or replaced" in result.err) == (1, True)
    assert {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()} == files


def test_an_evaluation_adds_nothing_to_the_run_that_has_replaced_its_own(cli):
    cli("train", "env=cartpole", *QUICK, "run_dir=run")
    with claimed(Path("run")):
        assert finish(spawn("train", "env=cartpole", *QUICK, "run_dir=run", "--overwrite")).status == 0
        for change in (lambda: write_whole(Path("run/eval/001.json"), b""), lambda: remove(Path("run/eval"))):
            with pytest.raises(StorageError, match="replaced"):
                change()


def test_overwrite_replaces_a_run_and_nothing_else(cli):
    words = "train", "env=cartpole", *QUICK, "--overwrite"
    cli(*words, "steps=48", "run_dir=run")
    mine = [Path("run", name) for name in ("notes.txt", "videos/talk.mp4", "eval/study.json")]
    for path in mine:
        write(path, "mine")
    for more in (["steps=-1"], odd("Gives", form="four"), ["init_from=run"], ["--resume"], ["-m"]):
        cli(*words, "run_dir=run", *more, status=2)
    assert Path("run/checkpoints/step_48.pt").exists()
    cli(*words, "run_dir=run")
    cli(*words, "run_dir=new")
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step_16.pt"]
    assert (differences(Path("run"), Path("new")), all(map(Path.exists, mine))) == ([], True)
    assert "run_dir" in cli(*words, status=2).err
    for name in ("run.json", "config.yaml", "sweep.json"):
        write(f"{name}s/{name}", "{}")
        cli(*words, f"run_dir={name}s", status=2)
        assert Path(f"{name}s/{name}").read_text() == "{}"


@pytest.mark.parametrize(
    "tail", [b"\0" * 100_000, b'{"step": 9' + b"\0" * 50 + b'"lr": 1}\n'], ids=["end", "hole"]
)
def test_logs_that_a_power_cut_has_padded_open_and_resume(cli, tail):
    words = "train", "env=cartpole", *QUICK, "steps=64"
    cli(*words, "run_dir=whole")
    cli(*words, "max_minutes=1e-9", "run_dir=cut")
    RunFolder(Path("cut")).update_record(status="running")
    for run in ("cut", shutil.copytree("whole", "padded")):
        for log in (*Path(run).glob("*.jsonl"), *Path(run).glob("tensorboard/*training")):
            log.write_bytes(log.read_bytes() + tail)
    assert cli("runs", "cut", "--json").json["runs"][0]["step"] == 16
    assert "damaged" not in cli("report", "padded").err
    cli("resume", "cut")
    assert differences(Path("whole"), Path("cut")) == []


def test_nul_bytes_within_what_a_checkpoint_covers_cost_only_their_rows(cli):
    cli("train", "env=cartpole", *QUICK, "steps=32", "run_dir=run")
    (log := Path("run/metrics.jsonl")).write_bytes(log.read_bytes()[:-30] + b"\0" * 30)
    assert "lost rows" in cli("resume", "run", "steps=48").err
    assert [row["step"] for row in rows(log)] == [16, 48]


def test_macos_is_asked_for_its_processor(monkeypatch):
    write("bin/sysctl", '#!/bin/sh\ntest "$2" = machdep.cpu.brand_string && echo Apple M2')
    Path("bin/sysctl").chmod(0o700)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert environment.hardware()["cpu"] == "Apple M2"
