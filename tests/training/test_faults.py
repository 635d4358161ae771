import contextlib
import errno
import json
import os
import random
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.helpers import (
    FEW_STEPS,
    NO_EXTRAS,
    alive,
    checkpoint_steps,
    differences,
    finish,
    odd,
    spawn,
    tiny,
    wait_for_step,
    wait_until,
)

SMALL = ("num_envs=4", "runner.rollout_steps=16", "threads=1", *NO_EXTRAS)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and /dev/shm")


def descendants(process, name=""):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            if name in child.name() and alive(child):
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


def instance_ids_by_engine(process):
    found = {}
    for engine in descendants(process, "vizdoom"):
        # While it starts or ends, a process has a name but no command line.
        with contextlib.suppress(psutil.NoSuchProcess):
            if line := engine.cmdline():
                found[engine] = line[line.index("+viz_instance_id") + 1]
    return found


@pytest.mark.parametrize("fault", ["die", "hang"])
def test_a_worker_that_dies_or_hangs_changes_nothing(cli, fault):
    cli("train", *tiny("Walk"), *SMALL, "steps=400", "run_dir=whole")
    faulty = tiny("Walk", workers=2, fault=fault, after=40, once=Path("struck").absolute())
    assert "replaying" in cli("train", *faulty, *SMALL, "steps=400", "env_timeout=1", "run_dir=hit").err
    assert differences(Path("whole"), Path("hit")) == []


def test_a_fault_in_an_env_that_does_not_replay_costs_only_exactness(cli):
    faulty = tiny("Walk", workers=2, fault="die", after=40, seeded=False, once=Path("struck").absolute())
    assert "no longer exact" in cli("train", *faulty, *SMALL, "steps=400", "run_dir=run").err
    assert json.loads(Path("run/run.json").read_text())["exact"] is False


def test_a_worker_that_keeps_dying_fails_the_run(cli):
    error = cli("train", *tiny("Walk", workers=1, fault="die"), *SMALL, "--json", status=1).json["error"]
    assert error["kind"] == "env"
    assert "Walk-v0 failed 4 times in a row" in error["message"]


@pytest.mark.parametrize("workers", [0, 2])
def test_doom_engines_that_are_killed_or_frozen_change_nothing(cli, workers):
    words = "train", "env=take_cover", "env.episode_length=200", *SMALL, "steps=2000", "env_timeout=2"
    cli(*words, "run_dir=whole")
    process = spawn(*words, f"workers={workers}", "run_dir=hit")
    for step, number in ((200, signal.SIGKILL), (700, signal.SIGSTOP), (1200, signal.SIGTERM)):
        wait_for_step(Path("hit"), step)
        random.Random(step).choice(descendants(process, "vizdoom")).send_signal(number)
    result = finish(process)
    assert (result.status, result.err.count("Restarting")) == (0, 3), result.err
    assert differences(Path("whole"), Path("hit")) == []


@pytest.mark.parametrize("workers", [0, 1])
def test_an_envs_exception_shows_its_traceback(cli, workers):
    error = cli("train", *tiny("Walk", workers, fault="raise"), *SMALL, status=1).err
    assert 'tiny_envs.py", line' in error
    assert "KeyError: 'the walk tripped'" in error


@pytest.mark.parametrize("source", ["observation", "reward", "loss"])
def test_nan_or_infinity_stops_the_run_and_keeps_the_last_checkpoint(cli, source):
    words = *tiny("Walk", fault=source, after=40), *SMALL, "checkpoint_every=1", "run_dir=run", "--json"
    error = cli("train", *words, status=1).json["error"]
    assert error["kind"] == "numeric"
    assert error["message"].startswith("At step ")
    assert source in error["message"]
    assert f"step_{checkpoint_steps(Path('run'))[-1]}.pt" in error["message"]
    assert json.loads(Path("run/run.json").read_text())["status"] == "failed"
    cli("eval", "run", "--trust", "eval.episodes=1", "env.kwargs.fault=null")


def test_a_full_disk_at_a_checkpoint(cli, monkeypatch):
    words = "train", "env=cartpole", *SMALL, "steps=640", "checkpoint_every=128"
    cli(*words, "run_dir=whole")

    def fsync(descriptor):
        if Path("run/checkpoints/step_256.pt").exists() and os.fstat(descriptor).st_size > 50_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        error = cli(*words, "run_dir=run", status=1).err
    assert "At step 384" in error
    assert "step_384.pt could not be written: the disk is full" in error
    assert sorted(path.name for path in Path("run/checkpoints").iterdir()) == ["step_128.pt", "step_256.pt"]
    cli("resume", "run")
    assert differences(Path("whole"), Path("run")) == []


def test_a_log_that_cannot_grow_keeps_whole_rows():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    words = "env=cartpole", *SMALL, "run_dir=run"
    result = finish(spawn("train", *words, preexec_fn=limit_files, env={"PYTHONDONTWRITEBYTECODE": "1"}))
    assert result.status == 1
    assert "metrics.jsonl could not be written" in result.err
    assert Path("run/metrics.jsonl").read_bytes().endswith(b"}\n")


@linux_only
@pytest.mark.parametrize("moment", ["starting", "training", "recording", "hung", "finished"])
def test_nothing_is_left_however_it_ends(tmp_path, moment):
    here = tmp_path / "read only"
    here.mkdir(mode=0o555)
    words = ["train", "env=take_cover", *SMALL, f"run_dir={tmp_path / 'run'}"]
    words += {"recording": ["steps=1", "record.episodes=9"], "finished": ["steps=1000"]}.get(moment, [])
    with tempfile.TemporaryDirectory() as scratch:
        process = spawn(*words, cwd=here, env={"TMPDIR": scratch})
        if moment == "recording":
            wait_until(lambda: descendants(process, "ffmpeg"))
        elif moment != "starting":
            wait_for_step(tmp_path / "run", 1)
        engines = wait_until(lambda: instance_ids_by_engine(process))
        children = descendants(process)
        if moment == "hung":
            for child in [*engines, *(engine.parent() for engine in engines)]:
                child.send_signal(signal.SIGSTOP)
        if moment != "finished":
            process.kill()
        process.wait(120)
        wait_until(lambda: not any(map(alive, children)) and not list(Path(scratch).iterdir()), timeout=5)
        assert finish(process).status == (0 if moment == "finished" else -9)
    assert not [path for path in Path("/dev/shm").iterdir() if path.name.endswith(tuple(engines.values()))]
    assert not list(here.iterdir())


@linux_only
@pytest.mark.parametrize(
    ("words", "key", "size"),
    [
        (("train", "env=pong", "env.max_steps=100", *SMALL), "steps", 640),
        (("record", "env=pong", "agent=random", "record.max_steps=60"), "record.episodes", 1),
    ],
)
def test_memory_stays_flat(words, key, size):
    def peak(amount):
        process, highest = spawn(*words, f"{key}={amount}"), 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            highest = max(highest, int(status.split()[0]) if status else 0)
            time.sleep(0.02)
        assert finish(process).status == 0
        return highest

    assert peak(10 * size) < 1.1 * peak(size)


@pytest.mark.parametrize("how", ["exits", "exits_when_made"])
@pytest.mark.parametrize("workers", [0, 1])
def test_an_env_that_calls_sys_exit_fails_the_run(cli, how, workers):
    assert (
        "called sys.exit()"
        in cli("train", *odd("Unruly", workers, how=how), "--json", status=1).json["error"]["message"]
    )


def test_what_an_env_prints_at_exit_is_no_part_of_the_answer():
    result = finish(spawn("train", *odd("Unruly", how="prints_at_exit"), "--cfg", "--json"))
    assert result.json["env"]["kwargs"] == {"how": "prints_at_exit"}
    assert "bye\n" in result.err and "bye from C" in result.err


def test_a_dead_workers_children_are_ended(cli):
    assert "Restarting" in cli("train", *odd("Unruly", 1, how="has_children"), *FEW_STEPS, *NO_EXTRAS).err
    children = [
        psutil.Process(pid)
        for pid in map(int, Path("children").read_text().split())
        if psutil.pid_exists(pid)
    ]
    wait_until(lambda: not any(map(alive, children)), 5)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_long_replay_shows_its_progress_and_can_be_stopped(cli, monkeypatch, workers):
    words = (
        *odd("Unruly", workers, how="slow_once_told"),
        "num_envs=1",
        "runner.rollout_steps=1000",
        *NO_EXTRAS,
    )
    cli("train", *words, "steps=2000", "max_minutes=1e-9", "run_dir=run")
    Path("slow").touch()
    shown = []

    def advance(display, done, note=""):
        shown.append((display._total, done))
        if done > 3:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr("rlrun.cli.display.Display.advance", advance)
    handlers = {
        number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
    }
    try:
        result = cli("resume", "run", "--json", status=143)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert (result.json["runs"][0]["status"], result.json["runs"][0]["step"]) == ("stopped", 1000)
    assert shown[-1][0] == 1000 and shown[-1][1] < 500
