"""Reports are made of copies of one real run, each given the settings and the score that a test needs."""

import shutil
from pathlib import Path

import pytest

from rlrun.cli.main import run_command
from rlrun.config.dicts import with_values
from rlrun.config.parsing.yaml_files import to_yaml
from rlrun.reports.study import study_of
from rlrun.runs.folder import RunFolder


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    run = tmp_path_factory.mktemp("report") / "run"
    words = ["train", "env=cartpole", "steps=2048", "eval.episodes=2", "record.max_steps=5", f"run_dir={run}"]
    assert run_command(words) == 0
    return run


@pytest.fixture
def add(original):
    def add(scores, values=None, env="CartPole-v1", goal="max", random=0, game=None):
        runs = []
        for seed, score in enumerate(scores):
            run = RunFolder(shutil.copytree(original, Path("runs", f"{len(list(Path().glob('runs/*'))):02}")))
            tree = with_values(run.read_config().unchecked, {"seed": seed, "env.id": env})
            tree |= {"env": {"_target_": "atari", "game": game}} if game else {}
            run.config_path.write_text(to_yaml(with_values(tree, values or {})))
            evaluation = run.evaluations.of_training(2048) | {
                "env": game or env,
                "random_score": {"mean": random},
            }
            evaluation["score"] |= {"mean": score, "goal": goal, "limits": [None, None]}
            run.evaluations.save_of_training(evaluation | {"protocol": game and "fast"})
            runs.append(run)
        return runs

    return add


def document(**options):
    return study_of([Path("runs")], **options).as_document()
