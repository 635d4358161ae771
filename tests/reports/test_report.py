import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.axes import Axes
from playwright.sync_api import sync_playwright

from rlrun.reports.series import Curves, band_of
from rlrun.reports.study import study_of
from rlrun.runs.curves import plot_curves
from rlrun.runs.files import FORMAT
from tests.helpers import ROOT
from tests.reports.conftest import document


def test_groups_are_named_by_what_differs_and_all_forms_agree(cli, add):
    add([1, 2, 3, 4, 100], {"runner.lr": 0.01})
    add([5, 7], {"runner.lr": 0.002, "threads": 7, "checkpoint_every": 9})
    add([6], {"wrapper": {"_target_": "rnd"}})
    groups = cli("report", "runs", "--json").json["groups"]
    assert [(each["name"], each["scores"], each["iqm"]) for each in groups] == [
        ("wrapper=none runner.lr=0.002", [5, 7], 6),
        ("wrapper=none runner.lr=0.01", [1, 2, 3, 4, 100], 3),
        ("wrapper=rnd", [6], 6),
    ]
    assert (groups[0]["ci95"], groups[2]["ci95"]) == (pytest.approx([6 - 12.706, 6 + 12.706], abs=1e-3), None)
    lines = [line for line in cli("report", "runs").out.splitlines() if line.startswith("wrapper=")]
    assert ["no interval" in line for line in lines] == [False, False, True]
    table = list(csv.DictReader(io.StringIO(cli("report", "runs", "--csv").out)))
    assert [(row["name"], float(row["iqm"]), row["ci95_high"]) for row in table] == [
        (each["name"], each["iqm"], str(each["ci95"][1]) if each["ci95"] else "") for each in groups
    ]


def test_the_better_group_is_the_lower_one_where_that_is_the_goal(add):
    add([1, 3], {"runner.lr": 0.1}, goal="min")
    add([3, 4], {"runner.lr": 0.2}, goal="min")
    assert document()["comparisons"][0] == {
        "group": "runner.lr=0.1",
        "against": "runner.lr=0.2",
        "probability": 0.875,
    }


@pytest.mark.parametrize(
    "values", [{"score.temp": 1}, {"score.noops": 0}, {"eval.max_steps": 9}, {"env.max_steps": 9}], ids=str
)
def test_unlike_evaluations_are_neither_pooled_nor_compared(add, values):
    add([1, 2])
    add([3, 4], values)
    assert (len(document()["groups"]), document()["comparisons"]) == (2, [])


def test_a_later_evaluation_changes_no_score(cli, add):
    (run,) = add([1])
    cli("eval", run.path, "agent=random")
    assert document()["groups"][0]["scores"] == [1]


def test_a_larger_evaluation_of_the_same_task_is_used_on_request(cli, add):
    later, other_game = add([1, 2])
    (wanted,) = cli("eval", later.path, "eval.episodes=5", "eval.temps=0.5", "--json").json["evaluations"]
    for run, words in (
        (later, ["eval.temps=1"]),
        (later, ["agent=random"]),
        (other_game, ["env.max_steps=9"]),
    ):
        cli("eval", run.path, "eval.episodes=6", *words)
    assert document()["groups"][0]["scores"] == [1, 2]
    assert "would score 1 run by a later" in document()["notes"][0]

    group, *others = document(largest=True)["groups"]
    assert [each["name"] for each in others if each["env"] == group["env"]] == ["agent=random"]
    assert group["scores"] == [wanted["score"]["mean"], 2]
    assert group["evaluations"][0] == {"file": "001_step_2048.json", "episodes": 5}
    assert (
        "rlrun eval, 5 episodes; training, 2 episodes" in cli("report", "runs", "--evaluation", "largest").out
    )


def test_what_holds_for_many_runs_is_said_once(cli, add):
    for run in add([1], {"runner.lr": 0.1}) + add([3]):
        (run.path / "episodes.jsonl").unlink()
    for run in add([0] * 5, {"runner.lr": 0.2}):
        run.update_record(status="stopped")
    said = cli("report", "runs").out
    assert [said.count(each) for each in ("It was stopped", "no interval", "give no curve")] == [1, 1, 1]
    assert all(each in said for each in ("5 runs:", "All 2 groups", "of 2 runs"))


def test_one_lucky_episode_draws_no_spike(cli, add):
    """It is alone in its log row, and far from any other in steps."""
    (run,) = add([0])
    steps = [*np.repeat(range(100, 900, 100), 8).tolist(), 1500, *[2048] * 8]
    episodes = [{"step": step, "return": float(step == 1500), "length": 9, "info": {}} for step in steps]
    metrics = [
        {"step": step, "seconds": step, "episode/return": float(step == 1500)} for step in sorted(set(steps))
    ]
    for name, lines in (("episodes", episodes), ("metrics", metrics)):
        (run.path / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    def highest(*flags):
        cli("report", "runs", "--figures", "figures", *flags)
        (table,) = Path("figures").glob("*.csv")
        points = list(csv.DictReader(table.read_text().splitlines()))
        assert list(points[0]) == ["group", "step", "iqm", "low", "high"]
        return max(float(point["iqm"]) for point in points)

    assert 0.08 < highest() <= 0.1
    assert "in 5% of a run&#39;s steps, and of at least 10" in Path("runs/report.html").read_text()
    assert highest("--smooth", "0") > 0.9

    lines = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Axes, "plot", lambda _, x, y, style, **__: lines.append((style, y.max())))
        plot_curves(run, 2048, "return", None)
    assert lines == [(".", 1), ("-", pytest.approx(0.1))]


def test_several_envs_get_one_normalised_figure(add):
    add([110, 110], {"runner.lr": 0.1}, random=10)
    add([60, 60], {"runner.lr": 0.2}, random=10)
    add([6, 6], {"runner.lr": 0.1}, env="Acrobot-v1", goal="min", random=8)
    add([4, 4], {"runner.lr": 0.2}, env="Acrobot-v1", goal="min", random=8)
    add([5], {"runner.lr": 0.3}, env="Acrobot-v1", goal="min", random=8)
    assert [(each["name"], each["iqm"]) for each in document()["normalised"]] == [
        ("runner.lr=0.1", 0.75),
        ("runner.lr=0.2", 0.75),
    ]
    assert [note.partition(",")[0] for note in document()["notes"]] == [
        "runner.lr=0.3 was not run on every env"
    ]


def test_a_method_is_shown_no_normalised_score_until_it_has_a_rival(cli, add):
    for env in ("CartPole-v1", "Acrobot-v1"):
        add([4], {"runner.lr": 0.1}, env=env)
    assert "normalised" not in cli("report", "runs").out
    assert [each["iqm"] for each in document()["normalised"]] == [1]
    add([8], {"runner.lr": 0.2})
    assert "normalised: on each env" in cli("report", "runs").out


def test_a_setting_is_matched_across_envs_also_where_it_has_no_rival(add):
    add([4], {"runner.lr": 0.1})
    add([8], {"runner.lr": 0.2})
    add([3], {"runner.lr": 0.1}, env="Acrobot-v1")
    assert [(each["name"], each["iqm"]) for each in document()["normalised"]] == [("runner.lr=0.1", 0.75)]


def test_a_planners_foresight_costs_the_policy_no_normalised_score(add):
    for env in ("CartPole-v1", "Acrobot-v1"):
        add([4], env=env)
        (run,) = add([8], {"agent": {"_target_": "planner"}}, env=env)
        run.evaluations.save_of_training(run.evaluations.of_training(2048) | {"foresight": True})
    assert [each["name"] for each in document()["normalised"]] == ["agent=policy"]
    assert "agent=planner plays with foresight" in document()["notes"][0]


def test_runs_that_are_not_whole_are_shown_and_never_averaged(cli, add):
    _, failed, killed, running, no_record, cut_record, cut_score, cut_config = add([1, *[99] * 7])
    failed.update_record(status="failed", error="NaN")
    for run in (killed, running):
        run.update_record(status="running")
    (no_record.path / "run.json").unlink()
    (cut_record.path / "run.json").write_text('{"format": 2, "sta')
    (cut_score.path / "eval/train_step_2048.json").write_text("{")
    cut_config.config_path.write_text("steps: 5")
    add([1])  # the first one's settings and seed again
    with running.locked():
        answer = cli("report", "runs", "runs/00", "--json").json
    assert [each["scores"] for each in answer["groups"]] == [[1]]
    assert [each["status"] for each in answer["left_out"]] == [
        "failed",
        "interrupted",
        "running",
        *["damaged"] * 4,
        "finished",
    ]
    assert "It was killed" in Path(answer["html"]).read_text()


def test_a_normalised_interval_counts_the_best_groups_uncertainty(add):
    for env in ("CartPole-v1", "Acrobot-v1"):
        add([80, 100, 120], {"runner.lr": 0.1}, env=env)
        add([69.9, 70, 70.1], {"runner.lr": 0.2}, env=env)
    low, high = document()["normalised"][1]["ci95"]
    assert low < 0.6 < 0.8 < high


def test_runs_of_every_format_are_reported():
    runs = [path.parent for path in ROOT.glob("tests/runs/stored/*/run.json")]
    study = study_of(runs)
    (repeat,) = study.left_out  # formats 3 and 4 hold the same run
    assert len(study.groups) == len(runs) - 1 and "the seed of" in repeat.reason
    assert len(runs) > FORMAT


def test_a_band_spans_only_what_all_runs_cover():
    runs = [
        Curves({"x": np.array([[0, 0, 0], [last, 1, last * slope]], float)}, set())
        for last, slope in ((10, 1), (20, 3))
    ]
    late = Curves({"x": np.array([[15, 2, 0], [30, 3, 0]], float)}, set())
    assert band_of([*runs, late], "x", "step") is None
    band = band_of(runs, "x", "step")
    assert (band.along[-1], band.middle[-1]) == (10, 20)
    assert band.bounds[:, -1] == pytest.approx([20 - 127.06, 20 + 127.06], abs=0.01)
    # A count that ends at 0 or 1 is no rate of success while it is larger.
    assert band_of(runs, "x", "step", limits=(0, 1)).bounds[1, -1] > 30


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("runs --metric loss/entopy", "Did you mean loss/entropy?"),
        ("runs --out runs/00/run.json", "overwritten"),
        ("runs --out runs", "is a folder"),
        ("runs --label wraper=none=PPO", "Names: runner=ppo"),
        ("runs --smooth 10", "share of a run's steps"),
        ("runs --latex runs/paper.tex", "overwritten"),
        ("runs --published SPR", "no finished run has the return of such a game"),
        ("runs --published spt", "Did you mean SPR?"),
        ("nowhere", "not a folder"),
        ("runs/00/eval", "no run"),
    ],
)
def test_mistakes(cli, add, words, said):
    add([1])
    Path("runs/paper.tex").write_text("A year's work.")
    assert said in cli("report", *words.split(), status=2).err


def test_the_page_works_offline_and_names_stay_text(cli, add):
    nasty = "<img src=x onerror=alert(1)> $\\x$ [/b]"
    add([1, 2], {"env.kwargs.note": "a", "name": nasty}, env=f"={nasty}")
    add([3, 4], {"env.kwargs.note": "a", "runner.lr": 0.1}, env=f"={nasty}")
    result = cli(
        "report",
        "runs",
        "--csv",
        "--metric",
        "loss/entropy",
        "--figures",
        "figures",
        "--out",
        "away/page.html",
    )
    assert {row["env"] for row in csv.DictReader(io.StringIO(result.out))} == {f"'={nasty}"}
    assert {path.read_bytes()[:4] for path in Path("figures").iterdir()} == {b"\x89PNG", b"%PDF", b"grou"}
    shutil.rmtree("runs")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("It needs Chromium, which .ci/run installs.")
    events, address = [], Path("away/page.html").absolute().as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for kind in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(kind, lambda event: events.append(event))
        page.on(
            "request", lambda request: request.url.startswith(("data:", address)) or events.append(request)
        )
        page.goto(address)
        assert nasty in page.inner_text("table")
        assert page.evaluate("[...document.images].map(each => each.naturalWidth)") == [1300] * 5
        assert (
            page.evaluate("Promise.all([...document.querySelectorAll('video')].map(each => each.play()))")
            == [None] * 2
        )
    assert events == []
