"""The package as a whole: its layers and its wheel."""

import ast
import graphlib
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.helpers import ROOT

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
