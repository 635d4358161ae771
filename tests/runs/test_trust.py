"""A stranger's run executes nothing without --trust, and one's own asks for none."""

import json
import shutil
from pathlib import Path

import pytest

import rlrun
from rlrun.core.errors import TrustError
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, edit_config, write

STORED = Path(__file__).parent / "stored"
MARKER = "open('imported', 'w').close()"
OWN_ENV = "from tests.tiny_envs import Scripted\nclass Mine(Scripted): pass\n"
QUICK = *FEW_STEPS, *ONE_EPISODE, "record.episodes=0", "workers=0"


def set_env(**values):
    return lambda config: config["env"].update(values)


FOREIGN = {
    "id": set_env(id="marker:Env-v0"),
    "class": set_env(id="marker:Env"),
    "file": set_env(id="marker.py"),
    "attribute": set_env(id="gymnasium:make", kwargs={"id": "marker:Env-v0"}),
    "shimmy": set_env(id="GymV26Environment-v0", kwargs={"env_id": "marker:Env-v0"}),
    "engine": set_env(id="VizdoomBasic-v1", kwargs={"gameArgs": "+exec marker"}),
    "wrapper": set_env(wrappers=["marker.Wrapper"]),
    "through a wrapper's module": set_env(wrappers=["gymnasium.wrappers.rendering.os.system"]),
    "writing wrapper": set_env(
        wrappers=[{"_target_": "gymnasium.wrappers.RecordVideo", "video_folder": "imported"}]
    ),
    "team": lambda config: config.update(env={"_target_": "pettingzoo", "id": "marker"}),
    "team's file": lambda config: config.update(env={"_target_": "pettingzoo", "id": "mpe2.x/../marker.py"}),
    "env config": set_env(_target_="marker.Env"),
    "runner": lambda config: config["runner"].update(_target_="marker.Runner"),
    "learner": lambda config: config.update(
        runner={"_target_": "world_model", "policy": {"_target_": "marker.L"}}
    ),
    "rlrun's own": lambda config: config["wrapper"].update(_target_="rlrun.runs.files.remove"),
}


@pytest.fixture
def run():
    write("marker.py", MARKER)
    return shutil.copytree(STORED / "format_3", Path("run"))


def own_command(run):
    return *json.loads((run / "run.json").read_text())["command"][1:], "run_dir=run", "steps=128"


def refused(cli, *words):
    error = cli(*words, "--json", status=2).json["error"]
    return error["kind"] == "trust" and "--trust" in error["message"]


@pytest.mark.parametrize("change", FOREIGN)
def test_no_command_imports_foreign_code_without_trust(cli, run, change):
    edit_config(run, FOREIGN[change])
    openers = [[command, run] for command in ("resume", "eval", "record", "eval-model")]
    openers += [["eval", *run.glob("checkpoints/*.pt")], [*own_command(run), "--resume"]]
    openers += [
        ["train", *flag, "--config", path] for flag in ([], ["-m"]) for path in (run, run / "config.yaml")
    ]
    assert [words for words in openers if not refused(cli, *words)] == []
    with pytest.raises(TrustError):
        rlrun.load(run)
    cli("runs", run)
    cli("report", run)
    cli(*own_command(run), "run_dir=tuned", f"init_from={run}", *NO_EXTRAS)
    assert not Path("imported").exists()


@pytest.mark.parametrize("change", ["id", "runner"])
def test_a_checkpoint_is_checked_apart_from_its_config_file(cli, run, change):
    edit_config(run, FOREIGN[change], files=["checkpoints"])
    assert refused(cli, "resume", run) and refused(cli, *own_command(run), "--resume")
    assert not Path("imported").exists()


def test_a_stored_id_is_not_looked_for_in_other_packages(cli, run):
    edit_config(run, set_env(id="marker/Env-v0"))
    assert "not a Gymnasium id" in cli("train", "--config", run, status=2).err
    assert not Path("imported").exists()


def test_an_unknown_key_imports_nothing(cli, run):
    edit_config(run, lambda config: (FOREIGN["runner"](config), config["network"].update(hiden=1)))
    assert "hiden" in cli("train", "env=cartpole", f"init_from={run}", status=2).err
    assert not Path("imported").exists()


@pytest.mark.parametrize("place", ["jobs", "run", "marker.py", "PandaReach-v3", "marker/A-v0"])
def test_a_strangers_sweep_imports_nothing(cli, place):
    write("marker.py", MARKER)
    write("panda_gym.py", MARKER)
    sweep = shutil.copytree(STORED / "sweep", Path("sweep"))
    record = json.loads((sweep / "sweep.json").read_text())
    if place == "jobs":
        FOREIGN["id"](record["jobs"][1]["config"])
    elif place == "run":
        edit_config(sweep / "seed=0", FOREIGN["id"])
        assert refused(cli, "eval", sweep)
    else:
        record |= {"hydra": ["hydra/sweeper=optuna"], "words": [f"env={place}", "runner.epochs=1,2"]}
    (sweep / "sweep.json").write_text(json.dumps(record))
    assert refused(cli, "resume", sweep, *["steps=128"] * (place == "run"))
    assert not Path("imported").exists()


def test_ones_own_run_never_asks_even_after_an_edit_or_a_move(cli):
    write("my_env.py", OWN_ENV)
    assert (
        "rlrun resume run\n"
        in cli("train", "env=my_env.py", *QUICK, "steps=32", "max_minutes=1e-9", "run_dir=run").err
    )
    write("my_env.py", OWN_ENV + "# edited")
    Path("run").rename("moved")
    cli("resume", "moved")
    cli("eval", "moved", "workers=0")
    cli("eval", shutil.copy("moved/checkpoints/step_32.pt", "alone.pt"), "workers=0")


def test_ones_own_sweep_never_asks(cli):
    write("my_env.py", OWN_ENV)
    cli("train", "-m", "env=my_env.py", "seed=0,1", *QUICK, "steps=32", "max_minutes=1e-9", "run_dir=sweep")
    shutil.rmtree("sweep/seed=1")
    assert cli("resume", "sweep").out.count("finished") == 2
    cli("eval", "sweep", "workers=0")


def test_trust_is_remembered_until_what_would_be_imported_changes(cli, stranger, monkeypatch):
    write("my_env.py", OWN_ENV)
    for name in ("run", "other"):
        cli("train", "env=my_env:Mine", *QUICK, f"run_dir={name}")
    stranger()
    assert refused(cli, "eval", "run")
    cli("--trust", "eval", "run", "workers=0")
    assert rlrun.load("run").step == 16
    assert refused(cli, "eval", "other")
    write("my_env.py", OWN_ENV + "# swapped")
    assert refused(cli, "eval", "run")
    with pytest.warns(UserWarning, match="my_env.py has changed"):
        rlrun.load("run", trust=True)
    edit_config(Path("run"), set_env(kwargs={"ending": "truncated"}))
    assert refused(cli, "eval", "run")
    monkeypatch.setenv("RLRUN_TRUST", "1")
    cli("resume", "run")
    monkeypatch.delenv("RLRUN_TRUST")
    assert refused(cli, "eval", "run")


def test_code_inside_ones_own_run_asks_once_it_has_changed(cli):
    write("run/my_env.py", OWN_ENV)
    cli("train", "env=run/my_env.py", *QUICK, "run_dir=run")
    rlrun.load("run")
    write("run/helper.py", MARKER)
    assert refused(cli, "eval", "run")


def test_a_command_that_names_the_code_needs_no_memory(cli, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/dev/null")
    write("my_env.py", OWN_ENV)
    words = "train", "env=my_env.py", *QUICK, "steps=32", "run_dir=run", "--resume"
    assert "rlrun resume run --trust" in cli(*words, "max_minutes=1e-9").err
    cli(*words)
