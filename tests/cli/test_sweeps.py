"""`rlrun train -m`: the grid, its jobs' processes, the search, and submitit."""

import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import optuna
import psutil
import pytest

from rlrun.reports.published import published_scores
from rlrun.runs.folder import RunFolder
from rlrun.runs.sweep_folder import SweepFolder
from rlrun.system.machine import usable_cores
from tests.helpers import (
    NO_EXTRAS,
    ROOT,
    alive,
    checkpoint_steps,
    differences,
    finish,
    spawn,
    tiny,
    wait_for_step,
    wait_until,
    write,
)

SHORT = (
    "num_envs=2",
    "runner.rollout_steps=16",
    "steps=64",
    "eval.episodes=2",
    "eval.temps=1",
    "record.episodes=0",
)
LONGER = "env=cartpole", "num_envs=2", "runner.rollout_steps=16", "steps=6400", *NO_EXTRAS
SEARCH = "-m hydra/sweeper=optuna runner.epochs=1,2"


@pytest.fixture(autouse=True)
def _jobs_find_the_tiny_envs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def jobs_of(cli, words):
    return cli("train", "-m", "env=cartpole", *shlex.split(words), "--cfg", "--json").json["jobs"]


def overrides_in(answer):
    return [" ".join(run["overrides"]) for run in answer["runs"]]


def statuses(answer):
    return [run["status"] for run in answer["runs"]]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (
            "wrapper=none,rnd seed=range(2)",
            [f"wrapper={w},seed={s}" for w in ("none", "rnd") for s in (0, 1)],
        ),
        ("steps=1k,1e4 eval.temps=0,1 tags=a,b run_dir=a,b", ["steps=1k", "steps=1e4"]),
        ("network.hidden=[8],[8,8]", ["network.hidden=-8-", "network.hidden=-8,8-"]),
        ("wrapper=glob(*_history)", ["wrapper=icm_history", "wrapper=rnd_history"]),
        ("name=é,É,../x", ["0,name=é", "1,name=É", "name=..-x"]),
        ("seed=0,1 seed=3", ["run"]),
    ],
)
def test_the_grid_and_its_names(cli, words, names):
    assert [job["name"] for job in jobs_of(cli, words)] == names


def test_a_suite_stands_for_the_games_with_published_scores(cli):
    games = [game for game, scores in published_scores().items() if "SPR" in scores]
    assert [job["name"] for job in jobs_of(cli, "env=atari100k,enduro")] == [
        f"env={game}" for game in (*games, "enduro")
    ]


def test_a_job_has_the_config_that_its_words_give_alone(cli):
    _, job = jobs_of(cli, "runner=ppo,dqn eval.temps=0,1")
    alone = cli("train", "env=cartpole", "runner=dqn", "eval.temps=0,1", "--cfg", "--json").json
    assert job["config"] == alone | {"precision": "auto"}  # until it knows its processor


def test_jobs_share_the_cores(cli, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setattr("rlrun.system.machine._cgroup_settings", lambda *_: [])
    shares = {"": (2, 1), "jobs=2": (4, 1), "jobs=2 overlap=true": (1, 2), "threads=3": (1, 3)}
    for words, share in shares.items():
        configs = [job["config"] for job in jobs_of(cli, f"env=pong seed=range(4) {words}")]
        assert {(config["replicas"], config["threads"]) for config in configs} == {share}
    monkeypatch.setenv("RLRUN_CORES", "3")
    assert usable_cores() == 3


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-m runner=ppo,dqn env=pendulum", "In the job runner=dqn"),
        ("-m seed=0,1 wrapper=none,rdn", "Did you mean rnd?"),
        ("-m steps=1k,1000", "are the same job"),
        ("-m seed=range(0)", "leaves no value"),
        ("-m seed=range(1e9)", "at most 10,000"),
        ("-m runner.lr=interval(0.1,1)", "hydra/sweeper=optuna"),
        ("env=atari100k", "rlrun train -m"),
        ("-m jobs=0", "jobs=0 is not allowed"),
        ("-m hydra/launcher=joblib", "jobs=N"),
        ("-m hydra.sweep.dir=x", "Use run_dir"),
        ("-m hydra/launcher=slurm hydra.launcher.partiton=x", "Did you mean hydra.launcher.partition?"),
        ("-m hydra/launcher=slurm hydra.launcher.timeout_min=soon", "timeout_min=soon is not allowed"),
        ("-m hydra/launcher=submitit_local hydra.launcher.partition=x", "not a config key"),
        ("-m hydra.launcher.partition=x", "needs hydra/launcher=slurm"),
        ("-m hydra.sweeper.n_trials=3", "needs hydra/sweeper=optuna"),
        ("-m hydra.verbose=true", "has no effect"),
        (f"{SEARCH} hydra.sweeper.n_trials=0", "n_trials=0 is not allowed"),
        (f"{SEARCH} hydra.sweeper.trials=3", "Did you mean hydra.sweeper.n_trials?"),
        (f"{SEARCH} hydra/sweeper/sampler=tpee", "Did you mean tpe?"),
        (f"{SEARCH} hydra.sweeper.sampler.n_startup=3", "sampler.n_startup_trials?"),
        (f"{SEARCH} hydra.sweeper.sampler.multivariate=3", "true or false"),
        (f"{SEARCH} hydra.sweeper.sampler.seed=-1", "seed=-1 is not allowed"),
        (f"{SEARCH} hydra/sweeper/sampler=nsgaii hydra.sweeper.sampler.population_size=1", "population_size"),
        (f"{SEARCH} runner.gamma=tag(log,interval(0,1))", "Optuna cannot search this"),
        (f"{SEARCH} runner.gamma=interval(1,0.5)", "lower end first"),
        ("-m hydra/sweeper=optuna seed=0,1", "nothing to search"),
        (f"{SEARCH} seed=interval(0,9)", "Every trial runs each seed"),
        ("-m hydra/sweeper=optuna runner.gamma=interval(0.5,2)", "runner.gamma=2"),
        ("seed=0,1", "rlrun train -m"),
        ("jobs=2", "rlrun train -m"),
    ],
)
def test_a_mistake_is_refused_before_any_job_starts(cli, words, said):
    assert said in cli("train", "env=cartpole", *words.split(), status=2).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("word", "extra"),
    [("hydra/launcher=slurm", "slurm"), ("hydra/sweeper=optuna", "search"), ("wandb.project=x", "wandb")],
)
def test_a_missing_extra_names_its_install_command(cli, monkeypatch, word, extra):
    monkeypatch.setattr("importlib.util.find_spec", lambda *_: None)
    assert f"pip install '.[{extra}]'" in cli("train", "-m", "env=cartpole", word, status=2).err


@pytest.mark.tries_the_env
def test_a_job_that_fails_or_is_killed_costs_only_itself(cli, stranger):
    words = *tiny("Walk", once="struck"), *SHORT
    answer = cli(
        "train", "-m", *words, "env.kwargs.fault=kill_the_run,null", "run_dir=sweep", "--json", status=1
    ).json
    assert statuses(answer) == ["failed", "finished"]
    killed, whole = (Path(run["run"]) for run in answer["runs"])
    assert answer["runs"][0]["error"] == "Killed by SIGKILL."
    assert statuses(cli("runs", "sweep", "--json").json) == ["failed", "finished"]
    stranger()
    assert "--trust" in cli("resume", "sweep", status=2).err
    assert "seed (the run has 0, not 5)" in cli("resume", "sweep", "seed=5", "--trust", status=2).err
    assert "holds a sweep" in cli("train", *words, "run_dir=sweep", status=2).err

    written = {path: path.stat().st_mtime_ns for path in whole.rglob("*")}
    assert cli("resume", "sweep", "--trust").out.count("finished") == 2
    assert {path: path.stat().st_mtime_ns for path in whole.rglob("*")} == written
    cli("train", *words, "run_dir=alone")
    assert differences(Path("alone"), whole) == []
    assert differences(Path("alone"), killed) == ["state"]  # its env's attributes name the fault
    evaluations = cli("eval", "sweep", "--trust", "--json").json["evaluations"]
    assert [Path(each["run"]) for each in evaluations] == [killed, whole]


def test_a_sweep_names_jobs_that_learned_nothing_or_could_not_be_extended(cli):
    warning = "Warning: the score is no better than a random agent's."
    words = *tiny("Constant"), *SHORT, "seed=0,1", "run_dir=sweep"
    assert f"seed=0, seed=1: {warning}" in cli("train", "-m", *words).out
    for device, said in (("cdua", "Did you mean"), ("cuda:99", "needs a GPU")):
        assert said in cli("resume", "sweep", "steps=128", f"device={device}", status=2).err

    with RunFolder(Path("sweep/seed=0")).locked():
        held, extended = cli("resume", "sweep", "steps=128", "--json", status=1).json["runs"]
    assert (held["status"], held["step"], held["error"]) == ("finished", 64, "It could not be extended.")
    assert (extended["step"], extended["error"]) == (128, None)
    assert extended["score"] == extended["random"] and warning in extended["notes"]


def test_a_stopped_or_killed_sweep_goes_on_exactly(cli):
    words = "train", "-m", *LONGER, "seed=0,1", "jobs=1", "run_dir=sweep", "--resume", "--json"
    process = spawn(*words)
    wait_for_step(Path("sweep/seed=0"), 1)
    os.killpg(process.pid, signal.SIGINT)
    result = finish(process)
    assert (result.status, statuses(result.json)) == (130, ["stopped", "pending"])
    assert "rlrun resume sweep" in result.err

    process = spawn(*words)
    wait_for_step(Path("sweep/seed=1"), 1)
    jobs = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    finish(process)
    if sys.platform == "linux":
        wait_until(lambda: not any(map(alive, jobs)))
        assert statuses(cli("runs", "sweep", "--json").json) == ["finished", "stopped"]
    assert "a different sweep" in cli(*words, "seed=0,2", status=2).err
    assert statuses(cli(*words).json) == ["finished", "finished"]
    cli("train", *LONGER, "seed=1", "run_dir=alone")
    assert differences(Path("alone"), Path("sweep/seed=1")) == []


@pytest.mark.tries_the_env
def test_a_search_follows_the_goal_survives_a_stop_and_prints_its_best_command(cli):
    words = *tiny("Scripted"), *SHORT, "env.kwargs.rewards=[3],[1],[2]", "score.goal=min", "jobs=1"
    words += "hydra/sweeper=optuna", "hydra/sweeper/sampler=random", "hydra.sweeper.n_trials=3"
    words += ("runner.lr=tag(log,interval(1e-4,1e-2))",)
    first = cli("train", "-m", *words, "max_minutes=1e-9", "run_dir=search", "--json").json
    assert (statuses(first), first["best"]) == (["stopped"], None)
    answer = cli("resume", "search", "--trust", "--json").json
    assert statuses(answer) == ["finished"] * 3
    assert answer["runs"][0]["overrides"] == first["runs"][0]["overrides"]
    scores, best = [run["score"] for run in answer["runs"]], answer["best"]
    assert best["score"] == min(scores) < max(scores)
    assert cli("resume", "search", "--trust", "--json").json == answer
    cli(*shlex.split(best["command"])[1:], "run_dir=again")
    assert differences(Path("again"), Path(best["run"])) == []


def test_a_stored_launcher_that_runs_commands_needs_trust(cli):
    Path("sweep").mkdir()
    record = {"format": 2, "command": [], "words": [], "config_dir": None, "config_file": None, "jobs": []}
    record |= {"at_once": 1, "cores_per_job": 1, "batch_size": 1}
    record["hydra"] = ["hydra/launcher=slurm", "hydra.launcher.setup=[touch x]"]
    Path("sweep/sweep.json").write_text(json.dumps(record))
    assert cli("resume", "sweep", "--json", status=2).json["error"]["kind"] == "trust"


def test_a_preempted_submitit_job_checkpoints_is_requeued_and_goes_on_exactly(cli):
    process = spawn("train", "-m", *LONGER, "hydra/launcher=submitit_local", "run_dir=sweep", "--json")
    wait_for_step(Path("sweep/run"), 1)
    children = psutil.Process(process.pid).children(recursive=True)
    server = next(child for child in children if "rlrun.sweeps.job_server" in child.cmdline())
    server.parent().send_signal(signal.SIGUSR2)
    result = finish(process)
    assert (result.status, statuses(result.json)) == (0, ["finished"])
    stopped_at, _ = checkpoint_steps(Path("sweep/run"))
    assert f"Resuming from step {stopped_at:,}" in Path("sweep/run/log.txt").read_text()
    cli("train", *LONGER, "run_dir=alone")
    assert differences(Path("alone"), Path("sweep/run")) == []


@pytest.fixture
def trials(cli, monkeypatch):
    """The overrides that a search proposes. No job is run: each gets its learning rate as its score."""

    def finish_at_once(jobs, *_):
        for run in jobs:
            lr = RunFolder(run).read_config().unchecked["runner"]["lr"]
            RunFolder(run).update_record(status="finished", score=lr)

    def proposed(*words, status=0):
        words = "train", "-m", "env=cartpole", "hydra/sweeper=optuna", "jobs=2", *words, "--json"
        return overrides_in(cli(*words, status=status).json)

    monkeypatch.setattr("rlrun.sweeps.launching.run_locally", finish_at_once)
    return proposed


@pytest.mark.parametrize("axis", ["interval(1,3)", "int(interval(1,3))", "tag(log,interval(1,3))"])
def test_an_interval_on_a_whole_key_gives_whole_numbers(trials, axis):
    proposed = trials(f"runner.epochs={axis}", "hydra/sweeper/sampler=random", "hydra.sweeper.n_trials=16")
    assert set(proposed) == {f"runner.epochs={each}" for each in (1, 2, 3)}


def test_the_grid_sampler_tries_each_point_once_and_can_be_resumed(cli, trials):
    words = "hydra/sweeper/sampler=grid", "runner.epochs=interval(1,3)", "runner.lr=0.1,0.2"
    first = trials(*words, "hydra.sweeper.n_trials=4", "run_dir=search")
    proposed = overrides_in(cli("resume", "search", "hydra.sweeper.n_trials=20", "--json").json)
    assert proposed[:4] == first
    assert sorted(proposed) == [f"runner.epochs={n} runner.lr={lr}" for n in (1, 2, 3) for lr in (0.1, 0.2)]
    words = "train", "-m", "env=cartpole", "hydra/sweeper=optuna", words[0], "runner.lr=interval(0.1,0.2)"
    assert "lists of values" in cli(*words, status=2).err


@pytest.mark.parametrize(
    ("sampler", "argument"),
    [
        ("tpe", "n_startup_trials=2"),
        ("random", "seed=7"),
        ("cmaes", "popsize=4"),
        ("nsgaii", "population_size=2"),
        ("grid", "seed=7"),
    ],
)
def test_an_extended_search_has_the_trials_of_an_unbroken_one(cli, trials, sampler, argument):
    lr = "runner.lr=0.1,0.2,0.3" if sampler == "grid" else "runner.lr=tag(log,interval(1e-4,1))"
    words = f"hydra/sweeper/sampler={sampler}", lr, "runner.epochs=interval(1,9)", "hydra.sweeper.n_trials=7"
    argument = f"hydra.sweeper.sampler.{argument}"
    unbroken = trials(*words, argument)
    assert unbroken != trials(*words)
    trials(*words, argument, "hydra.sweeper.n_trials=3", "run_dir=search")
    assert overrides_in(cli("resume", "search", "hydra.sweeper.n_trials=7", "--json").json) == unbroken


def test_the_sampler_moves_towards_the_goal(trials):
    words = "runner.lr=interval(0.01,1)", "hydra.sweeper.n_trials=12"
    words += ("hydra.sweeper.sampler.n_startup_trials=4",)
    low, high = (
        sum(float(word.partition("=")[2]) for word in trials(*words, f"score.goal={goal}")[4:]) / 8
        for goal in ("min", "max")
    )
    assert low + 0.1 < high


def test_a_search_goes_on_after_trials_whose_values_do_not_go_together(cli, trials):
    words = "num_envs=2,1", "runner.rollout_steps=2,1", "hydra/sweeper/sampler=random", "run_dir=search"
    trials(*words, "hydra.sweeper.n_trials=12", status=1)
    runs = cli("resume", "search", "hydra.sweeper.n_trials=14", "--json", status=1).json["runs"]
    failed = {" ".join(run["overrides"]) for run in runs if run["status"] == "failed"}
    assert (len(runs), failed) == (14, {"num_envs=1 runner.rollout_steps=1"})


def test_a_search_by_optuna_2_is_reported_finished_and_extended(cli, monkeypatch):
    """It has two finished trials, and a third that was stopped."""
    studies, create_study = [], optuna.create_study
    monkeypatch.setattr(
        optuna, "create_study", lambda **kw: studies.append(create_study(**kw)) or studies[-1]
    )
    sweep = shutil.copytree(ROOT / "tests/runs/stored/search", Path("search"))
    stored = cli("runs", sweep, "--json").json
    assert statuses(stored) == ["finished", "finished", "stopped"]
    assert len(cli("report", sweep, "--out", "page.html", "--json").json["groups"]) == 2
    assert statuses(cli("resume", sweep, "--json").json) == ["finished"] * 3

    answer = cli("resume", sweep, "hydra.sweeper.n_trials=4", "--json").json
    assert statuses(answer) == ["finished"] * 4
    assert [run["score"] for run in answer["runs"][:2]] == [run["score"] for run in stored["runs"][:2]]
    completed = studies[-1].get_trials(states=[optuna.trial.TrialState.COMPLETE])
    told = {f"runner.lr={trial.params['runner.lr']:.4g}": trial.value for trial in completed}
    assert told == {run["overrides"][0]: run["score"] for run in answer["runs"]}
    folder = SweepFolder.open(sweep)
    assert {folder.config_of(job).unchecked["env"]["revision"] for job in folder.record.jobs} == {1}
    cli(*shlex.split(answer["best"]["command"])[1:], "run_dir=again")
    again, best = (RunFolder(Path(run)).read_config().unchecked for run in ("again", answer["best"]["run"]))
    assert (again["env"]["revision"], again["runner"]["lr"]) == (1, best["runner"]["lr"])


@pytest.fixture
def slurm(monkeypatch):
    """Call it with the last line of a fake `sbatch`, which keeps its script as submitted.sh."""

    def install(ending):
        write("bin/sbatch", f'#!/bin/sh\ncp "$1" "$TEST_FOLDER/submitted.sh"\n{ending}')
        write("bin/srun", "")
        write("bin/sacct", "#!/bin/sh\necho 'JobID|State|NodeList'; echo '7_[0-1]|NODE_FAIL|node'")
        for program in Path("bin").iterdir():
            program.chmod(0o700)

    monkeypatch.setenv("TEST_FOLDER", str(Path.cwd()))
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    return install


def test_the_launchers_keys_reach_sbatch(cli, slurm, monkeypatch):
    slurm("echo no such partition >&2; exit 1")
    monkeypatch.setenv("MY_ACCOUNT", "lab")
    keys = (
        "cpus_per_task=6",
        "setup=[mine,'module load a,b']",
        "account=${oc.env:MY_ACCOUNT}",
        "partition=010",
    )
    keys += "additional_parameters={mail-type:END}", "additional_parameters.nice=5"
    words = "hydra/launcher=submitit_slurm", *(f"hydra.launcher.{key}" for key in keys)
    said = cli("train", "-m", "env=cartpole", "seed=0,1,2", "jobs=2", *words, status=2).err
    assert "could not be submitted: no such partition" in said
    script = Path("submitted.sh").read_text()
    assert "export SRUN_CPUS_PER_TASK=6\nmine\nmodule load a,b\n" in script.partition("\nsrun ")[0]
    options = {line.removeprefix("#SBATCH --") for line in script.splitlines()}
    assert options >= {"time=240", "mem=8GB", "signal=USR2@120", "job-name=rlrun", "array=0-2%2"}
    assert options >= {"cpus-per-task=6", "account=lab", "partition=010", "mail-type=END", "nice=5"}


def test_jobs_that_slurm_loses_are_listed_as_failed(cli, slurm):
    slurm("echo Submitted batch job 7")
    answer = cli("train", "-m", "env=cartpole", "seed=0,1", "hydra/launcher=slurm", "--json", status=1).json
    assert statuses(answer) == ["failed", "failed"]
    assert all("cancelled or lost" in run["error"] for run in answer["runs"])
