"""The package as a whole: its layers, its wheel and its manual."""

import ast
import graphlib
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import rlrun
from rlrun.config.dicts import flattened
from tests.helpers import FEW_STEPS, NO_EXTRAS, ROOT, differences, rows

LAYERS = {
    "cli": 7,
    "sweeps": 6,
    "reports": 6,
    "training": 5,
    "export": 5,
    "evaluation": 4,
    "context": 3,
    "config": 3,
    "video": 2,
    "envs": 2,
    "wrappers": 2,
    "runners": 2,
    "agents": 2,
    "runs": 2,
    "replay": 1,
    "networks": 1,
    "core": 0,
}
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_imports_point_down_and_each_library_stays_in_its_package():
    for path in ROOT.glob("rlrun/*/**/*.py"):
        package = path.relative_to(ROOT).parts[1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                top, inner, *_ = [*getattr(node, "module", node.names[0].name).split("."), None]
                assert top != "rlrun" or LAYERS.get(inner, 0) <= LAYERS[package], path
                assert package == "cli" or top not in ("typer", "rich"), path
                assert package in ("config", "sweeps") or top not in ("hydra", "omegaconf"), path


def test_no_modules_import_one_another_in_a_circle():
    imports = {}
    for path in ROOT.glob("rlrun/*/**/*.py"):
        nodes = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom))
        imports[".".join(path.relative_to(ROOT).with_suffix("").parts)] = {
            name
            for node in nodes
            for each in node.names
            for name in (node.module, f"{node.module}.{each.name}")
        }
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 150


def test_the_wheel_runs_doom_from_any_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    words = ["record", "env=take_cover", "agent=random", "record.max_steps=3"]
    program = "import rlrun.config.catalog as c, rlrun.cli.main as m; print(c.BUILT_IN)"
    program += f"; exit(m.run_command({words}))"
    # No display and no system ffmpeg.
    environment = {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(str(tmp_path / "site/rlrun/configs"))
    assert list(Path("outputs").glob("*/videos/001.mp4"))


@pytest.mark.parametrize(
    "words",
    [
        "env=take_cover wrapper=rnd agent=planner",
        "env=pong wrapper=icm runner=a2c agent=mcts",
        "env=cartpole wrapper=smirl runner=dqn",
        "env=simple_spread runner=mappo",
        "env=cartpole runner=world_model",
    ],
)
def test_the_manual_names_every_key(cli, words):
    manual = "".join(page.read_text() for page in PAGES)
    keys = flattened(cli("train", *words.split(), "--cfg", "--json").json)
    keys = [key.replace("runner.policy.", "runner.") for key in keys]  # a world model's learner
    assert [key for key in keys if f"`{key}" not in manual and not key.endswith("_target_")] == []


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in titles
            ]


def example_commands(page, folder=ROOT / "docs"):
    """Saves the page's example files, and gives the words of its commands."""
    blocks = re.findall(r"(?s)```\w+\n(.*?)```", (folder / page).read_text())
    for block in blocks:
        if name := re.search(r"(?m)^# (my_\S+)$", block):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(block)
    return [shlex.split(block)[1:] for block in blocks if block.startswith("rlrun ")]


def test_the_example_of_own_configs_runs(cli):
    (words,) = example_commands("configuration.md")
    cli(*words, "steps=1", "runner.rollout_steps=4", *NO_EXTRAS, "run_dir=run")
    assert "sticky_actions: 0.25" in Path("run/config.yaml").read_text()


@pytest.mark.parametrize("folder", ["docs", "tests/released"])
def test_the_examples_of_own_parts_learn_and_resume(cli, folder):
    own_env, *own_networks, own_wrapper, own_runner = example_commands("extending.md", ROOT / folder)
    for words in own_networks:
        cli(*words, *FEW_STEPS, *NO_EXTRAS, "workers=0")
    cli(*own_env, "steps=1", *NO_EXTRAS, "run_dir=env")
    assert rlrun.load("env", trust=True).make_env().unwrapped.gravity == 30
    assert "has not asked" not in cli(*own_wrapper, "steps=2k", *NO_EXTRAS, "run_dir=wrapper").err
    assert 0 < rows(Path("wrapper/metrics.jsonl"))[-1]["wrapper/raw_bonus"] < 0.07
    words = *own_runner, "steps=20k", "record.episodes=0", "eval.temps=0", "eval.episodes=4"
    assert cli(*words, "run_dir=whole", "--json").json["runs"][0]["score"] > 100
    cli(*words, "max_minutes=1e-9", "run_dir=cut")
    cli("resume", "cut", "--trust")
    assert differences(Path("whole"), Path("cut")) == []
    said = cli(*own_runner, "wrapper=rnd", "steps=1", *NO_EXTRAS).err
    assert ("has not asked the wrapper" in said) == (folder == "docs")  # the released example uses its bonus


def test_a_released_subclass_of_the_actor_critic_learns(cli):
    shutil.copy(ROOT / "tests/released/my_a2c.py.txt", "my_a2c.py")
    words = "train", "env=cartpole", "runner=a2c", "steps=800", *NO_EXTRAS
    cli(*words, "run_dir=built_in")
    cli(*words, "runner._target_=my_a2c.Config", "run_dir=own")
    assert differences(Path("built_in"), Path("own")) == []


def test_the_examples_for_python_run():
    *training, playing = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())
    for example in training:
        exec(example, {"__name__": "__main__"})
    assert len(list(Path("outputs").glob("*/videos/train_*.mp4"))) >= 3
    next(Path("outputs").glob("*CartPole*")).rename("outputs/my_run")
    exec(playing, {})
