"""A search whose trials each run several envs and seeds."""

import json
import shlex
from pathlib import Path

import optuna
import pytest

from rlrun.runs.folder import RunFolder
from rlrun.runs.sweep_folder import Job
from rlrun.sweeps.trials import scores_of, trials_of

SEARCH = "train", "-m", "hydra/sweeper=optuna"
TWO_ENVS = "env=cartpole,Acrobot-v1", "seed=1,3", "runner.lr=interval(0.01,1)"


def job(trial, env, score, random=0.0, goal="max"):
    config = {"score": {"goal": goal}}
    return Job(f"{trial:03},{env}", [f"env={env}"], config, told_score=score, told_random=random)


def test_each_env_counts_from_the_random_agent_to_the_best_trial_whatever_its_units():
    returns, deaths = (1010, 510, -900), (6, 2, 4)
    jobs = [
        each
        for at in range(3)
        for each in (job(at, "a", returns[at], 10), job(at, "b", deaths[at], 7, "min"))
    ]
    assert scores_of(trials_of(jobs)) == pytest.approx([(1 + 0.2) / 2, (0.5 + 1) / 2, (0 + 0.6) / 2])


def test_an_env_that_nobody_learns_counts_for_nobody_and_a_failed_job_leaves_no_score():
    jobs = [job(0, "a", 4), job(0, "b", 0), job(1, "a", 8), job(1, "b", None)]
    assert scores_of(trials_of(jobs)) == [0.5, None]
    assert scores_of(trials_of([job(0, "a", None), job(0, "b", None)])) == [None]


@pytest.fixture
def known_scores(monkeypatch):
    """CartPole likes a high rate, and Acrobot, in units a thousand times as large, cares a little."""

    def finish_at_once(runs, *_):
        for run in map(RunFolder, runs):
            config = run.read_config().unchecked
            lr, is_cartpole = config["runner"]["lr"], "CartPole" in config["env"]["id"]
            score = config["seed"] * (lr if is_cartpole else 1000 - 100 * lr)
            run.evaluations.save_of_training({"step": 0, "random_score": {"mean": 0.0}})
            run.update_record(status="finished", score=score)

    monkeypatch.setattr("rlrun.sweeps.launching.run_locally", finish_at_once)


def test_the_sampler_is_told_the_scores_that_the_table_shows(cli, known_scores, monkeypatch):
    studies, create_study = [], optuna.create_study
    monkeypatch.setattr(
        optuna, "create_study", lambda **kw: studies.append(create_study(**kw)) or studies[-1]
    )
    answer = cli(*SEARCH, *TWO_ENVS, "hydra.sweeper.n_trials=3", "jobs=1", "run_dir=search", "--json").json
    assert len(answer["runs"]) == 12
    rates = [float(trial["overrides"][0].partition("=")[2]) for trial in answer["trials"]]
    assert rates == sorted(rates, reverse=True)
    expected = [(lr / rates[0] + (10 - lr) / (10 - rates[-1])) / 2 for lr in rates]
    assert [trial["score"] for trial in answer["trials"]] == pytest.approx(expected)
    assert sorted((each.value for each in studies[-1].trials), reverse=True) == pytest.approx(expected)
    assert answer["trials"][0]["envs"]["cartpole"] == pytest.approx(2 * rates[0])
    jobs = cli(*shlex.split(answer["best"]["command"])[1:], "--cfg", "--json").json["jobs"]
    assert len(jobs) == 4
    assert "Acrobot-v1" in cli("resume", "search").out


def test_on_one_env_a_trial_scores_its_mean_over_the_seeds(cli, known_scores):
    words = "env=cartpole", "seed=1,3", "runner.lr=0.1,0.2", "hydra/sweeper/sampler=grid", "score.goal=min"
    best = cli(*SEARCH, *words, "--json").json["best"]
    assert (best["overrides"], best["score"]) == (["runner.lr=0.1"], pytest.approx(0.2))


@pytest.mark.parametrize(
    ("sampler", "argument"),
    [("tpe", "n_startup_trials=2"), ("cmaes", "popsize=4"), ("nsgaii", "population_size=2")],
)
def test_an_extended_search_has_the_trials_of_an_unbroken_one(cli, known_scores, sampler, argument):
    words = *SEARCH, TWO_ENVS[0], TWO_ENVS[2], "runner.gamma=interval(0.9,1.0)", "jobs=2"
    words += f"hydra/sweeper/sampler={sampler}", f"hydra.sweeper.sampler.{argument}"
    cli(*words, "hydra.sweeper.n_trials=6", "run_dir=whole")
    cli(*words, "hydra.sweeper.n_trials=2", "run_dir=cut")
    cli("resume", "cut", "hydra.sweeper.n_trials=6")
    whole, cut = (json.loads(Path(each, "sweep.json").read_text())["jobs"] for each in ("whole", "cut"))
    assert [each["overrides"] for each in cut] == [each["overrides"] for each in whole]
