"""What opening a run may do, and that old runs still open."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

import rlrun
from rlrun.core.errors import TrustError
from rlrun.runs.files import FORMAT
from rlrun.runs.folder import RunFolder
from tests.helpers import NO_EXTRAS, rows, tiny

STORED = Path(__file__).parent / "stored"
OPENERS = ("resume", "eval", "record")


@pytest.fixture
def run():
    return shutil.copytree(STORED / f"format_{FORMAT}", Path("run"))


def edit(run, change):
    """Apply `change` to the config, both in config.yaml and in the checkpoints."""
    for path in run.glob("checkpoints/*.pt"):
        content = torch.load(path, weights_only=True)
        change(content["config"])
        torch.save(content, path)
    (run / "config.yaml").write_text(json.dumps(content["config"]))


@pytest.mark.parametrize("name", [*(f"format_{version}" for version in range(1, FORMAT + 1)), "world_model"])
def test_a_run_of_each_format_opens_whole(cli, name):
    run = shutil.copytree(STORED / name, Path("run"))
    (stored,) = (json.loads(path.read_text()) for path in run.glob("eval/train_*.json"))
    episodes = (run / "episodes.jsonl").read_bytes()
    assert cli("eval", run, "--json").json["evaluations"][0]["cells"] == stored["cells"]
    assert (
        cli("record", run, "record.episodes=1", "record.max_steps=3", "--json").json["videos"][0]["length"]
        == 3
    )
    assert "no longer exact" not in cli("resume", run, f"steps={2 * stored['step']}").err
    assert RunFolder(run).read_record()["format"] == FORMAT
    assert (run / "episodes.jsonl").read_bytes().startswith(episodes)
    assert rows(run / "metrics.jsonl")[-1]["step"] == 2 * stored["step"]


def test_a_stored_world_model_predicts_what_it_did(cli):
    run = shutil.copytree(STORED / "world_model", Path("run"))
    (stored,) = (json.loads(path.read_text()) for path in run.glob("eval/*_model.json"))
    metrics = cli("eval-model", run, "record.stretches=0", "--json").json["metrics"]
    assert metrics == pytest.approx(stored["metrics"], rel=0.01)


@pytest.mark.parametrize("command", OPENERS)
def test_a_newer_format_is_refused(cli, run, command):
    (path,) = run.glob("checkpoints/*.pt")
    torch.save(torch.load(path, weights_only=True) | {"format": FORMAT + 1}, path)
    assert f"has format {FORMAT + 1}" in cli(command, run, status=2).err
    RunFolder(run).update_record(format=FORMAT + 7)
    assert f"has format {FORMAT + 7}" in cli(command, run, status=2).err


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config["env"].update(id="marker:Env-v0"),
        lambda config: config["env"].update(_target_="marker.Env"),
        lambda config: config["runner"].update(_target_="marker.Runner"),
        lambda config: config["wrapper"].update(_target_="rlrun.runs.files.remove"),
    ],
)
def test_foreign_code_is_not_imported_without_trust(cli, run, change):
    Path("marker.py").write_text("open('imported', 'w').close()")
    edit(run, change)
    for words in [*([command, run] for command in OPENERS), ["train", "--config", run / "config.yaml"]]:
        error = cli(*words, "--json", status=2).json["error"]
        assert error["kind"] == "trust"
        assert "--trust" in error["message"]
    cli("train", "env=cartpole", "--resume", f"run_dir={run}", status=2)
    with pytest.raises(TrustError):
        rlrun.load(run)
    assert not Path("imported").exists()


def test_each_way_of_giving_trust(cli, monkeypatch):
    words = "train", *tiny("Scripted"), "steps=2k", *NO_EXTRAS, "run_dir=run", "--resume"
    assert "rlrun resume run --trust" in cli(*words, "max_minutes=1e-9").err
    cli(*words)  # the command itself names the code
    cli("eval", "run", "eval.episodes=1", status=2)
    cli("--trust", "eval", "run", "eval.episodes=1")
    assert rlrun.load("run", trust=True).step == 2048
    monkeypatch.setenv("RLRUN_TRUST", "1")
    cli("eval", "run", "eval.episodes=1")


def test_interpolations_in_a_stored_config_stay_text(cli, run):
    text = r"${oc.env:HOME} \${x}"
    edit(run, lambda config: config.update(name=text))
    assert cli("train", "--config", run / "config.yaml", "--cfg", "--json").json["name"] == text
    assert rlrun.load(run).config.name == text


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_objects_are_never_unpickled(cli):
    torch.save({"format": FORMAT, "state": MakesAFolder()}, "other.pt")
    assert "not an rlrun checkpoint" in cli("eval", "other.pt", "--trust", status=2).err
    assert not Path("unpickled").exists()


def test_runs_of_the_same_second_get_their_own_folders():
    paths = set()
    for _ in range(5):
        with RunFolder.created(None, "same/../name", {}, [], "train") as folder:
            paths.add(folder.path)
    assert paths == set(Path("outputs").absolute().iterdir())
    assert len(paths) == 5


def test_a_folder_with_other_files_is_shared_but_never_overwritten(cli):
    Path("job").mkdir()
    Path("job/config.yaml").write_text("mine")
    words = "train", "env=cartpole", "steps=1", *NO_EXTRAS, "run_dir=job"
    assert "config.yaml" in cli(*words, status=2).err
    Path("job/config.yaml").rename("job/slurm.out")
    cli(*words)
    assert Path("job/slurm.out").read_text() == "mine"
