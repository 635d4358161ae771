"""What opening a run may do, and that old runs still open."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

import rlrun
from rlrun.runs.files import FORMAT
from rlrun.runs.folder import RunFolder
from rlrun.runs.sweep_folder import SweepFolder
from tests.envs.test_doom import TURNING
from tests.helpers import NO_EXTRAS, edit_config, rows

STORED = Path(__file__).parent / "stored"
# Beside one run of each format: those of format 2 that format 3 would read in another way, and a grid.
OTHERS = ("world_model", "float_image_and_mask", "own_scenario", "team", "grid")
# Those of format 3 that format 4 would read or play in another way.
OTHERS += ("dqn", "sticky_atari", "planes", "normalized")
# The runners that those leave out, each with its format.
OTHERS += ("a2c_2", "a2c_3", "sac_3", "mappo_3", "world_model_3")
OPENERS = ("resume", "eval", "record")


@pytest.fixture
def run():
    return shutil.copytree(STORED / f"format_{FORMAT}", Path("run"))


def copy_of(name):
    run = shutil.copytree(STORED / name, Path("run"))
    if name == "own_scenario":
        Path("turning.cfg").write_text(TURNING)
        edit_config(run, lambda config: config["env"].update(config_path=str(Path("turning.cfg").absolute())))
    return run


@pytest.mark.parametrize("name", [*(f"format_{version}" for version in range(1, FORMAT + 1)), *OTHERS])
def test_a_run_of_each_format_opens_whole(cli, name):
    run = copy_of(name)
    (stored,) = (json.loads(path.read_text()) for path in run.glob("eval/train_*.json"))
    episodes = (run / "episodes.jsonl").read_bytes()
    cells = cli("eval", run, "--trust", "--json").json["evaluations"][0]["cells"]
    for cell in stored["cells"]:  # a release worked these out in another way
        del cell["ci95"], cell["clipped_ci95"]
    if name in ("a2c_2", "sac_3"):  # continuous actions show the last digit of the network's arithmetic
        returns = ([each["return"] for each in own[0]["episodes"]] for own in (cells, stored["cells"]))
        assert next(returns) == pytest.approx(next(returns), rel=1e-6)
    else:
        assert [{key: cell[key] for key in stored["cells"][0]} for cell in cells] == stored["cells"]
    if name == "float_image_and_mask":  # it has nothing to record
        assert "cannot be recorded" in cli("record", run, status=2).err
    else:
        (video,) = cli("record", run, "record.episodes=1", "record.max_steps=3", "--json").json["videos"]
        assert video["length"] == 3
    said = cli("resume", run, f"steps={2 * stored['step']}").err
    assert ("no longer exact" in said) == (name == "normalized")  # format 3 lacks its wrappers' statistics
    assert RunFolder(run).read_record()["format"] == FORMAT
    assert (run / "episodes.jsonl").read_bytes().startswith(episodes)
    assert rows(run / "metrics.jsonl")[-1]["step"] == 2 * stored["step"]


@pytest.mark.parametrize("name", ["float_image_and_mask", "own_scenario", "planes"])
def test_the_command_of_an_older_run_goes_on_with_it_and_its_config_repeats_it(cli, name):
    run = copy_of(name)
    command = [word.replace("/maps/", "") for word in RunFolder(run).read_record()["command"][1:]]
    before = cli("train", "--config", run, "--trust", "--cfg", "--json").json
    keys = "revision", "uint8_images_only", "mask_from_observation"
    assert [before["env"][key] for key in keys] == [1, name != "planes", name == "planes"]
    assert "start anew" not in cli(*command, "run_dir=new", "init_from=run").err
    for steps in (96, 128):
        assert "no longer exact" not in cli(*command, "run_dir=run", f"steps={steps}", "--resume").err


def test_a_sweep_of_format_2_is_finished_and_reported_as_one_group(cli):
    shutil.copytree(STORED / "sweep", "sweep")
    assert [run["status"] for run in cli("resume", "sweep", "--json").json["runs"]] == ["finished"] * 2
    words = SweepFolder.open(Path("sweep")).record.words
    cli("train", *words, "seed=2", "run_dir=newer")
    (group,) = cli("report", "sweep", "newer", "--out", "page.html", "--json").json["groups"]
    assert group["seeds"] == [0, 1, 2]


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


def test_interpolations_in_a_stored_config_stay_text(cli, run):
    text = r"${oc.env:HOME} \${x}"
    edit_config(run, lambda config: config.update(name=text))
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
