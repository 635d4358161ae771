"""What goes into a paper: labels, the figure of all envs, the LaTeX table, and Atari's aggregates."""

import csv
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rlrun.core.errors import UsageError
from rlrun.reports import curve_figures
from rlrun.reports.latex import as_latex
from rlrun.reports.study import study_of
from rlrun.reports.tables import atari_tables
from tests.reports.conftest import document

RND = {"wrapper": {"_target_": "rnd"}}


def test_a_method_has_one_name_and_one_colour_in_every_panel(cli, add, monkeypatch):
    add([1, 2], env="Acrobot-v1", values=RND)
    add([3, 4])
    add([5, 6], RND)
    figures, picture = {}, curve_figures.picture

    def kept(name, caption, figure, numbers):
        figures[name] = figure
        return picture(name, caption, figure, numbers)

    monkeypatch.setattr(curve_figures, "picture", kept)
    labels = "wrapper=rnd=RND, c=0.5", "none=PPO", "Acrobot-v1=Acrobot", "return=score"
    cli("report", "runs", "--figures", "figures", *(f"--label={each}" for each in labels))

    for axis in ("step", "seconds"):
        figure = figures[f"curves_by_{axis}"]
        panels = [
            (each.get_title(), each.get_ylabel(), [line.get_color() for line in each.lines])
            for each in figure.axes
        ]
        assert panels == [("Acrobot", "score", ["C0"]), ("CartPole-v1", "score", ["C1", "C0"])]
        assert [text.get_text() for text in figure.legends[0].texts] == ["RND, c=0.5", "PPO"]
    (table,) = Path("figures").glob("*curves_by_step.csv")
    assert table.with_suffix(".pdf").exists()
    assert {(row["group"], row["env"]) for row in csv.DictReader(table.read_text().splitlines())} == {
        ("RND, c=0.5", "Acrobot"),
        ("RND, c=0.5", "CartPole-v1"),
        ("PPO", "CartPole-v1"),
    }
    with pytest.raises(UsageError, match="the one name PPO"):
        document(labels=["rnd=PPO", "none=PPO"])


def test_a_label_finds_a_number_as_it_was_typed(add):
    add([1], {"runner.lr": 3e-4})
    add([2], {"runner.lr": 3e-3})
    assert [each["name"] for each in document(labels=["runner.lr=3e-4=slow", "3e-3=fast"])["groups"]] == [
        "slow",
        "fast",
    ]
    with pytest.raises(UsageError, match="one new name"):
        document(labels=["3e-4=slow", "0.0003=fast"])


def test_episodes_that_were_cut_off_are_named_beside_the_score(add):
    (run,) = add([1])
    assert document()["notes"] == []
    evaluation = run.evaluations.of_training(2048)
    evaluation["cells"][0]["episodes"][0]["capped"] = True
    run.evaluations.save_of_training(evaluation)
    assert "cut off" in document()["notes"][0] and "cut off" in as_latex(study_of([Path("runs")]))


def test_the_latex_table_compiles_whatever_the_names(cli, add):
    nasty = '[a_b] & 5% #1 $x^2$ {~} \\end{table} <γ> "é" 日本'
    add([-1, -3])
    add([5, 7], RND)
    table = cli("report", "runs", "--latex", "--label", f"rnd={nasty}").out
    assert "wrapper=none & $-$2.00 \\\\\n& {\\scriptsize [$-$14.71, 10.71]} \\\\" in table
    assert r"\textbf{\boldmath 6.00}" in table

    if not shutil.which("pdflatex"):
        pytest.skip("It needs pdflatex, which .ci/run installs.")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{table}\\end{{document}}")
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], input="", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


def test_atari_scores_are_set_between_random_play_and_a_human(add):
    # Pong runs from −20.7 to 14.6, and Boxing from 0.1 to 12.1.
    add([-20.7, 14.6], game="pong")
    add([6.1, 6.1], game="boxing")
    add([14.6, 49.9], RND, game="pong")
    add([0.1, 24.1], RND, game="boxing")
    add([3], {"runner.lr": 0.1}, game="pong")
    found = document(published=["spr"])
    atari = found["human_normalised"]
    assert [each["iqm"] for each in atari["methods"]] == pytest.approx(
        [0.5, 1.5, (0.433 + 2.967) / 2], abs=1e-3
    )
    assert "Schwarzer" in atari["methods"][2]["credit"]
    assert [(each["group"], each["probability"]) for each in atari["improvements"]] == [
        ("wrapper=rnd", (0.875 + 0.5) / 2)
    ]
    assert any("was not run on boxing" in note for note in found["notes"])
    assert any(
        "Atari-100k: steps 2048, not 100000; episodes in a score 2, not 100" in note
        for note in found["notes"]
    )
    study = study_of([Path("runs")], published=["SPR"])
    assert "Published means: SPR (Schwarzer" in as_latex(study)
    assert atari_tables(study)[0].rows == [
        ["boxing", "0.10", "12.10", "6.10", "12.10", "35.70"],
        ["pong", "-20.70", "14.60", "-3.05", "32.25", "-5.40"],
    ]


def test_one_seed_of_each_game_gets_an_interval_over_games(cli, add):
    add([14.6], game="pong")
    add([0.1], game="boxing")
    answer = cli("report", "runs", "--published", "all", "--figures", "figures", "--json").json
    own = answer["human_normalised"]["methods"][0]
    assert (own["ci95"], own["caution"]) == (
        pytest.approx([0.5 - 6.353, 0.5 + 6.353], abs=1e-3),
        "one seed: the interval is over games",
    )
    (table,) = Path("figures").glob("*profiles.csv")
    shares = [
        float(row["share"])
        for row in csv.DictReader(table.read_text().splitlines())
        if row["group"] == own["name"]
    ]
    assert (shares[1], shares[-1]) == (0.5, 0) and (np.diff(shares) <= 0).all()


@pytest.mark.parametrize(
    ("values", "departure"),
    [({"init_from": "/runs/a"}, "init_from /runs/a, not null"), ({"env.noops": 0}, "env.noops 0, not 30")],
)
def test_a_head_start_departs_from_atari_100k(add, values, departure):
    add([1], values, game="pong")
    assert any(departure in note for note in document(published=["spr"])["notes"])
