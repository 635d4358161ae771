"""Held-out scores, baselines, edited code and diverged seeds in a report."""

from pathlib import Path

import numpy as np
import pytest

from rlrun.stats.wording import interval
from tests.helpers import everyday, write
from tests.reports.conftest import document

LEARN = "steps=2048", "runner.rollout_steps=32", "eval.temps=0", "eval.episodes=4", "record.episodes=0"
RULE = "def half(observation):\n    return 0\n"
PRICED = """
from pathlib import Path
from tests.everyday_envs import Quiz

class Priced(Quiz):
    def __init__(self, prices, log):
        self.price = float(Path(prices).read_text())
        with open(log, "a") as file:
            file.write("opened")
"""


def test_a_rule_is_a_baseline_with_paired_differences_on_the_held_out_env(cli):
    write("rules.py", RULE)
    for seed in (0, 1):
        cli(
            "train",
            *everyday("Split"),
            *LEARN,
            "eval.env.kwargs.split=test",
            f"seed={seed}",
            f"run_dir=runs/{seed}",
        )
    words = *everyday("Split", split="test"), "agent=rules.py:half", "run_dir=runs/rule", "--json"
    rule = cli("eval", *words).json["evaluations"][0]["score"]

    answer = cli("report", "runs", "--figures", "figures", "--latex", "--json").json
    groups = {group["name"]: group for group in answer["groups"]}
    assert groups.keys() == {"agent=half", "runner=ppo"} and answer["left_out"] == []
    assert {group["env"] for group in groups.values()} == {"Split, eval.env.kwargs.split=test"}
    assert (groups["agent=half"]["iqm"], groups["agent=half"]["ci95"]) == (rule["mean"], rule["ci95"])
    gap = groups["runner=ppo"]["difference"]
    assert (gap["baseline"], gap["episodes"], gap["mean"]) == ("agent=half", 4, -np.mean(rule["scores"][:4]))
    assert gap["ci95"][1] < 0
    assert "mean less agent=half" in cli("report", "runs").out
    assert "mean less agent=half" in cli("report", "runs", "--latex").out
    assert "A flat line" in Path("runs/report.html").read_text()

    turned = {each["name"]: each["difference"] for each in document(baseline="ppo")["groups"]}
    assert (turned["runner=ppo"], turned["agent=half"]["mean"]) == (None, -gap["mean"])
    assert "Allowed: " in cli("report", "runs", "--baseline", "nobody", status=2).err


def test_a_later_evaluation_on_another_env_gets_a_table_of_its_own(cli):
    cli("train", *everyday("Split"), *LEARN, "run_dir=runs/one")
    for words in (["env.kwargs.split=test"], ["eval.env.kwargs.split=test"], ["eval.episodes=2"]):
        cli("eval", "runs/one", *words)
    groups = document()["groups"]
    assert {each["env"]: each["iqm"] for each in groups} == {
        "Split": 10,
        "Split, eval.env.kwargs.split=test": 0,
    }
    assert groups[0]["difference"]["baseline"] == "random"


@pytest.mark.parametrize("edited", ["mine.py", "prices.txt"])
def test_runs_of_other_code_or_data_are_neither_pooled_nor_dropped(cli, edited):
    write("mine.py", PRICED)
    write("prices.txt", "1")
    words = "train", "env=mine.py", "env.kwargs.prices=prices.txt", "env.kwargs.log=log.txt", "workers=0"
    words += *LEARN, "steps=1"
    cli(*words, "run_dir=runs/a")
    cli(*words, "seed=1", "run_dir=runs/b")
    write(edited, Path(edited).read_text() + "\n")
    cli(*words, "run_dir=runs/c")
    report = document()
    assert sorted(group["seeds"] for group in report["groups"]) == [[0], [0, 1]] and not report["left_out"]
    assert all(group["name"].startswith(f"code.{edited}=") for group in report["groups"])
    assert f"{edited} has changed" in cli("eval", "runs/a", "eval.episodes=9").err
    assert not any("largest" in note for note in document()["notes"])


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ("data", "versions of prices.txt"),
        ("eval.seed=5", "no episodes"),
        ("env.max_steps=5", "env.max_steps"),
    ],
)
def test_a_rule_that_played_other_games_is_not_paired_and_the_report_says_why(cli, slip, cause):
    for name, content in {"mine.py": PRICED, "prices.txt": "1", "rules.py": RULE}.items():
        write(name, content)
    env = "env=mine.py", "env.kwargs.prices=prices.txt", "env.kwargs.log=log.txt", "workers=0"
    cli("train", *env, *LEARN, "steps=1", "run_dir=runs/learner")
    if slip == "data":
        write("prices.txt", "2")
    cli("eval", *env, "agent=rules.py:half", *[slip] * ("=" in slip), "run_dir=runs/rule")
    report = document()
    assert not any((each["difference"] or {}).get("baseline") == "agent=half" for each in report["groups"])
    assert any(cause in note and "agent=half" in note for note in report["notes"])


def test_runs_under_other_values_of_a_variable_are_not_pooled(cli, monkeypatch):
    words = "train", *everyday("Split"), "env.kwargs.split=${oc.env:SPLIT}", *LEARN, "steps=1"
    for seed, split in enumerate(("train", "test")):
        monkeypatch.setenv("SPLIT", split)
        cli(*words, f"seed={seed}", f"run_dir=runs/{seed}")
    assert sorted(group["seeds"] for group in document()["groups"]) == [[0], [1]]


def test_more_episodes_from_the_same_starts_do_not_narrow_an_interval(cli):
    write("rules.py", RULE)
    words = "eval", *everyday("Quiz"), "env.seeds=[0,4]", "agent=rules.py:half", "--json"
    few, many = (cli(*words, f"eval.episodes={each}").json["evaluations"][0] for each in (4, 40))
    assert many["score"]["ci95"] == pytest.approx(few["score"]["ci95"])
    assert ["allows 4 starts" in str(each["notes"]) for each in (few, many)] == [False, True]


def test_a_narrow_interval_is_printed_with_enough_digits():
    assert interval([1004.21, 1004.48]) == "1,004.21 to 1,004.48"


def test_a_seed_that_diverged_counts_in_its_row(add):
    *_, lost = add([90, 100, 110], random=20)
    lost.update_record(status="failed", error="At step 8: NaN or infinity in loss/value.", score=None)
    report = document()
    (group,) = report["groups"]
    assert (group["scores"], group["diverged"], group["iqm"]) == ([90, 100, 20], [2], 70)
    assert (group["caution"], report["left_out"]) == ("1 of 3 seeds diverged", [])
