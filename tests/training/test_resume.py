"""Same seed, same run; and a stopped run ends like one that never was."""

import contextlib
import json
import os
import pty
import shutil
import signal
import sys
import time
import zipfile
from pathlib import Path

import pytest

from rlrun.config.layers.catalog import Catalog
from rlrun.config.parts import BUILT_IN
from tests.helpers import (
    NO_EXTRAS,
    ROOT,
    checkpoint_steps,
    differences,
    everyday,
    finish,
    in_short_rollouts,
    rows,
    spawn,
    tensorboard_scalars,
    tiny,
    wait_for_step,
    wait_until,
)

SMALL = ("num_envs=3", "runner.rollout_steps=16", "threads=1")  # 48 steps an update
CARTPOLE = ("env=cartpole", *SMALL, "steps=960", *NO_EXTRAS)
ENVS = {
    "cartpole": ("env=cartpole",),
    "take_cover": ("env=take_cover", "env.episode_length=150"),
    "pong": ("env=pong", "env.protocol=sticky", "env.max_steps=150"),
}


def status(run):
    return json.loads(Path(run, "run.json").read_text())["status"]


RUNNERS, WRAPPERS = [name for name in BUILT_IN["runner"] if name != "sac"], Catalog().options("wrapper")
SMALL_SAC = "runner.replay_size=200 runner.learning_starts=100 runner.batch_size=16 runner.replay_ratio=1"
EPISODIC = "noveld", "e3b", "first_visit"  # a world model refuses these
# Every pair on a vector env. On the slower simulators, every runner and every wrapper.
COMBINATIONS = [
    *(
        ("cartpole", runner, wrapper, "")
        for runner in RUNNERS
        for wrapper in WRAPPERS
        if runner != "world_model" or wrapper not in EPISODIC
    ),
    *(
        (("take_cover", "pong")[place % 2], RUNNERS[place % len(RUNNERS)], wrapper, "")
        for place, wrapper in enumerate(sorted(WRAPPERS, key=EPISODIC.__contains__))
    ),
    *(("cartpole", "sac", wrapper, f"env=pendulum env.max_steps=50 {SMALL_SAC}") for wrapper in WRAPPERS),
    ("cartpole", "sac", "none", f"{' '.join(tiny('Reach'))} overlap=true {SMALL_SAC}"),
    ("cartpole", "sac", "none", f"env=Hopper-v5 {SMALL_SAC}"),
    ("cartpole", "ppo", "smirl", "network.memory=lstm wrapper.augment_obs=true"),
    ("cartpole", "ppo", "first_visit", "wrapper.radius=0.5"),
    ("cartpole", "ppo", "rnd_history", "wrapper.episodic=e3b overlap=true"),
    ("cartpole", "a2c", "icm", "network.memory=lstm env=pendulum env.max_steps=50"),
    ("cartpole", "world_model", "rnd", "runner.policy=dqn runner.policy.learning_starts=0"),
]
# A replay that wraps around, and a target network that moves, within the run.
SMALL_REPLAY = "runner.replay_size=200", "runner.learning_starts=100", "runner.target_every=250"


@pytest.mark.parametrize(("env", "runner", "wrapper", "more"), COMBINATIONS)
def test_every_runner_and_wrapper_resumes_exactly(cli, env, runner, wrapper, more):
    words = *ENVS[env], *in_short_rollouts(runner, 16, rounds=12), f"wrapper={wrapper}", "steps=576"
    words += "num_envs=3", "threads=1", *NO_EXTRAS, *more.split(), *SMALL_REPLAY * (runner == "dqn")
    cli("train", *words, "checkpoint_every=192", "checkpoint_keep=9", "run_dir=whole")
    assert len(rows(Path("whole/episodes.jsonl"))) >= 3
    # As after kill -9: the logs run on past the newest checkpoint, and end in half a row.
    shutil.copytree("whole", "cut")
    for step in checkpoint_steps(Path("cut")):
        if step > 384:
            Path(f"cut/checkpoints/step_{step}.pt").unlink()
    for log in ("metrics.jsonl", "episodes.jsonl"):
        os.truncate(Path("cut", log), Path("cut", log).stat().st_size - 5)
    # Workers take seconds to start, and a bonus or a runner cannot tell where a vector env is stepped.
    in_process = env == "cartpole" and (runner, wrapper) not in (("ppo", "none"), ("dqn", "smirl"))
    assert "Resuming from step 384" in cli("resume", "cut", "workers=0", "max_minutes=1e-9").err
    assert (status("cut"), checkpoint_steps(Path("cut"))[-1]) == ("stopped", 432)
    assert "Warning" not in cli("resume", "cut", f"workers={0 if in_process else 2}").err
    assert differences(Path("whole"), Path("cut")) == []
    seconds = [row["seconds"] for row in rows(Path("cut/metrics.jsonl"))]
    assert seconds == sorted(seconds)


def test_only_the_seed_changes_a_run(cli):
    cli("train", *CARTPOLE, "wrapper=rnd", "run_dir=plain")
    busy = "workers=2", "checkpoint_every=1", "eval.every=300", "eval.episodes=2", "record.every=400"
    cli("train", *CARTPOLE, "wrapper=rnd", *busy, "record.episodes=1", "record.max_steps=3", "run_dir=busy")
    cli("train", *CARTPOLE, "wrapper=rnd", "seed=1", "run_dir=other")
    cli("train", "--config", "plain/config.yaml")
    assert len(list(Path("busy/videos").iterdir())) == 3
    assert differences(Path("plain"), Path("busy")) == []
    assert differences(Path("plain"), *Path("outputs").iterdir()) == []
    assert differences(Path("plain"), Path("other")) == ["episodes", "metrics", "tensorboard", "state"]


@pytest.mark.parametrize("env", ENVS)
def test_signals_and_kills_at_any_moment(cli, env):
    steps = 6000 if env == "cartpole" else 1000
    words = *ENVS[env], "wrapper=rnd", *SMALL, f"steps={steps}", "checkpoint_every=200", "record.episodes=0"
    words += ("runner=dqn", "runner.updates_per_log=2", *SMALL_REPLAY) * (env == "pong")
    words = (
        "train",
        *words,
        f"eval.every={steps // 3}",
        "eval.episodes=1",
        "eval.temps=1",
        "eval.max_steps=30",
    )
    cli(*words, "run_dir=whole")
    run = Path("broken run")
    blows = [
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGKILL),
        (os.kill, signal.SIGTERM),
        (os.killpg, signal.SIGKILL),
    ]
    # The slower simulators take one signal and one kill each.
    for fifth, (send, number) in enumerate({"take_cover": blows[:2], "pong": blows[2:]}.get(env, blows)):
        reached = max((row["step"] for row in rows(run / "metrics.jsonl")), default=0)
        process = spawn(*words, f"run_dir={run}", "--resume")
        wait_for_step(run, max(reached + 1, fifth * steps // 5))
        send(process.pid, number)
        result = finish(process)
        if number == signal.SIGKILL:
            assert result.status == -number
        else:
            assert (result.status, status(run)) == (128 + number, "stopped")
            assert "rlrun resume 'broken run'" in result.err
            assert checkpoint_steps(run)[-1] == rows(run / "metrics.jsonl")[-1]["step"]
    cli("resume", run)
    assert differences(Path("whole"), run) == []
    assert not list(run.rglob(".partial*"))
    evaluated = [
        [each for each in tensorboard_scalars(folder) if each[1].startswith("mean_")]
        for folder in (Path("whole"), run)
    ]
    assert evaluated[0] == evaluated[1] != []


def test_a_stop_in_the_last_evaluation_is_made_up_for(cli):
    process = spawn("train", *CARTPOLE, "eval.episodes=1M", "run_dir=run")
    wait_until(lambda: checkpoint_steps(Path("run")))
    process.terminate()
    assert (finish(process).status, status("run")) == (143, "stopped")
    (run,) = cli("resume", "run", "eval.episodes=2", "--json").json["runs"]
    assert (run["status"], run["step"], run["score"] > 0) == ("finished", 960, True)


def test_closing_the_terminal_saves_a_checkpoint():
    child, terminal = pty.fork()
    if not child:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, the run would rightly go on
        words = [sys.executable, "-m", "rlrun", "train", *CARTPOLE, "steps=1B", "run_dir=run"]
        os.execve(sys.executable, words, {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"})
    wait_for_step(Path("run"), 1)
    os.close(terminal)
    os.waitpid(child, 0)
    assert status("run") == "stopped"
    assert checkpoint_steps(Path("run")) == [rows(Path("run/metrics.jsonl"))[-1]["step"]]


def test_a_second_signal_stops_at_once():
    words = *tiny("Walk", workers=1, fault="hang", after=300, once="hung"), "env_timeout=500", "run_dir=run"
    process = spawn("train", *words)
    wait_until(Path("hung").exists)
    process.send_signal(signal.SIGINT)
    time.sleep(0.5)
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert finish(process, timeout=10).status == 130


@pytest.mark.parametrize("damage", ["cut short", "one bit", "empty", "all gone"])
def test_a_damaged_checkpoint_is_named_and_passed_over(cli, damage):
    cli("train", *CARTPOLE, "checkpoint_every=480", "run_dir=whole")
    shutil.copytree("whole", "copy")
    newest = Path("copy/checkpoints/step_960.pt")
    content = bytearray(newest.read_bytes())
    with zipfile.ZipFile(newest) as archive:  # between its entries lies padding, which nothing reads
        largest = max(map(archive.read, archive.namelist()), key=len)
    content[content.index(largest) + len(largest) // 2] ^= 1
    newest.write_bytes({"cut short": content[:-100], "one bit": content}.get(damage, b""))
    if damage == "all gone":
        shutil.rmtree("copy/checkpoints")
    else:
        assert cli("eval", "copy", "eval.episodes=1", "--json").json["evaluations"][0]["step"] == 480
    said = cli("resume", "copy").err
    assert ("step_960.pt is damaged" in said) == (damage != "all gone")
    assert ("starts over" in said) == (damage == "all gone")
    assert differences(Path("whole"), Path("copy")) == []


def test_an_env_that_does_not_replay_goes_on_with_a_warning(cli):
    cli(
        "train",
        *everyday("Careless", source="clock"),
        *SMALL,
        "steps=200",
        *NO_EXTRAS,
        "max_minutes=1e-9",
        "run_dir=run",
    )
    assert "no longer exact" in cli("resume", "run", "--trust").err
    record = json.loads(Path("run/run.json").read_text())
    assert (record["status"], record["step"], record["exact"]) == ("finished", 240, False)


def test_extending_holds_the_schedule_and_can_be_repeated(cli):
    cli("train", *CARTPOLE, "runner.lr=0.001", "runner.lr_final_fraction=0.1", "run_dir=run")
    assert "hold their last value" in cli("resume", "run", "steps=1200").err
    rates = [row["lr"] for row in rows(Path("run/metrics.jsonl"))]
    assert rates[18] > rates[19]
    assert rates[19:] == pytest.approx([0.0001] * 6)
    cli("train", "--config", "run/config.yaml", "run_dir=again")
    assert differences(Path("run"), Path("again")) == []


@pytest.mark.parametrize(
    "override",
    [
        "seed=1",
        "num_envs=2",
        "runner.gamma=0.5",
        "network=nature",
        "wrapper=rnd",
        "env=pong",
        "agent=random",
        "steps=5",
    ],
)
def test_overrides_that_would_spoil_the_checkpoint_are_refused_by_name(cli, override):
    cli("train", *CARTPOLE, "steps=96", "run_dir=run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    assert override.partition("=")[0] in cli("resume", "run", override, status=2).err
    cli("train", *CARTPOLE, "steps=96", override, "run_dir=run", "--resume", status=2)
    assert {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()} == before


def test_the_same_command_goes_on_after_the_defaults_were_tuned_anew(cli, monkeypatch):
    def train(*words, status=0):
        monkeypatch.setattr("sys.argv", ["rlrun", "train", *words])
        return cli(*sys.argv[1:], status=status)

    words = *CARTPOLE, "run_dir=run", "--resume"
    train(*words, "steps=48", "runner.gamma=0.5")
    newer = {"tuned": {"runner": {"lr": 0.1, "hidden_critic": True}}}
    monkeypatch.setattr("rlrun.config.layers.composing.tuned_layers", lambda *_: newer)
    train(*words, "steps=96", "runner.gamma=0.5")
    assert "runner.gamma (the run has 0.5" in train(*words, "steps=144", status=2).err


def test_train_with_resume_keeps_what_it_does_not_set_and_notices_an_edited_file(cli, monkeypatch):
    def train(*words, status=0):
        monkeypatch.setattr("sys.argv", ["rlrun", "train", *CARTPOLE, "--config", "mine.yaml", *words])
        return cli(*sys.argv[1:], "run_dir=run", "--resume", status=status)

    Path("mine.yaml").write_text("runner.gamma: 0.5")
    train("steps=48", "name=first")
    why = train("steps=96", "--why", "--json").json
    assert (why["config"]["name"], why["config"]["steps"]) == ("first", 96)
    assert (why["origins"]["name"], why["origins"]["steps"]) == ("the run", "typed")
    Path("mine.yaml").write_text("runner.gamma: 0.6")
    assert "runner.gamma (the run has 0.5, not 0.6)" in train("steps=96", status=2).err


def test_an_edited_config_is_noticed(cli):
    cli("train", *CARTPOLE, "steps=48", "run_dir=run")
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("num_envs: 3", "num_envs: 4"))
    assert "num_envs (the run has 3, not 4)" in cli("resume", "run", "steps=200", status=2).err


def test_one_writer_at_a_time_and_no_overwriting(cli):
    words = "train", *CARTPOLE, "steps=1B", "run_dir=run"
    process = spawn(*words)
    with contextlib.ExitStack() as stack:
        stack.callback(finish, process)
        stack.callback(process.kill)
        wait_for_step(Path("run"), 1)
        assert "in use" in cli("resume", "run", status=2).err
        assert "in use" in cli(*words, "--resume", status=2).err
    assert "does not overwrite" in cli(*words, status=2).err


@pytest.mark.parametrize("workers", [0, 1])
def test_an_env_multiplies_on_one_thread_wherever_it_runs(workers):
    words = *tiny("BlasThreads", workers), *SMALL, *NO_EXTRAS, "steps=48", "run_dir=run"
    result = finish(spawn("train", *words, env={"OPENBLAS_NUM_THREADS": "2"}))
    assert result.status == 0, result.err
    assert {row["return"] for row in rows(Path("run/episodes.jsonl"))} == {1}
