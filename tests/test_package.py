"""The package as a whole: its layers and its wheel."""

import ast
import graphlib
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.helpers import ROOT

LAYERS = {
    "cli": 9,
    "sweeps": 8,
    "reports": 8,
    "training": 7,
    "export": 7,
    "evaluation": 6,
    "context": 5,
    "config": 5,
    "video": 4,
    "envs": 4,
    "wrappers": 4,
    "runners": 4,
    "agents": 4,
    "runs": 4,
    "replay": 3,
    "networks": 3,
    "config.parsing": 2,
    "runs.migrations": 2,
    "stats": 1,
    "system": 1,
    "core": 0,
}


def layer_of(module):
    _, *names = module.split(".")
    return LAYERS.get(".".join(names[:2]), LAYERS.get("".join(names[:1]), 0))


def test_imports_point_down_and_each_library_stays_in_its_package():
    for path in ROOT.glob("rlrun/*/**/*.py"):
        _, package, *_ = parts = path.relative_to(ROOT).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                top = (module := getattr(node, "module", node.names[0].name)).partition(".")[0]
                assert top != "rlrun" or layer_of(module) <= layer_of(".".join(parts)), path
                assert package == "cli" or top not in ("typer", "rich"), path
                assert package in ("config", "sweeps") or top not in ("hydra", "omegaconf"), path


def test_no_modules_import_one_another_in_a_circle():
    """A config imports what it builds only when it builds it, which keeps torch out of its own import."""
    imports = {}
    for path in ROOT.glob("rlrun/*/**/*.py"):
        nodes = (node for node in ast.parse(path.read_text()).body if isinstance(node, ast.ImportFrom))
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
    program = "import rlrun.config.layers.catalog as c, rlrun.cli.main as m; print(c.BUILT_IN)"
    program += f"; exit(m.run_command({words}))"
    # No display and no system ffmpeg.
    environment = {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(str(tmp_path / "site/rlrun/configs"))
    assert list(Path("outputs").glob("*/videos/001.mp4"))
