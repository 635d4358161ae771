"""Several processes train one run, which repeats, resumes and fails as cleanly as that of one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import rlrun
from tests.helpers import (
    AS_A_BOX,
    NO_EXTRAS,
    ROOT,
    alive,
    differences,
    finish,
    last_state,
    rows,
    spawn,
    tiny,
    wait_for_step,
    wait_until,
)

SMALL = "num_envs=4", "runner.rollout_steps=8", "runner.updates_per_log=1", "steps=256", *NO_EXTRAS
REPLAY = "runner.learning_starts=48", "runner.batch_size=16", "runner.replay_size=128"
LONG = *tiny("Walk"), *SMALL, "steps=3200", "checkpoint_every=160"


@pytest.mark.parametrize(
    "words",
    [
        (*tiny("Lamp"), "wrapper=rnd", "network.memory=lstm", "precision=bfloat16"),
        (*tiny("Walk"), "runner=dqn", *REPLAY, "runner.prioritization=0.5", "wrapper=icm_history"),
        (*tiny("Walk"), AS_A_BOX, "runner=sac", *REPLAY, "runner.replay_ratio=4", "wrapper=noveld"),
        (*tiny("Walk"), "network.encoder=tests.own_networks:Noisy"),
    ],
    ids=["ppo", "dqn", "sac", "batch_norm"],
)
def test_a_run_repeats_and_resumes_exactly(cli, words):
    cli("train", *words, *SMALL, "replicas=2", "run_dir=whole")
    cli("train", *words, *SMALL, "replicas=2", "steps=160", "schedule_steps=256", "run_dir=cut")
    cli("resume", "cut", "steps=256")
    assert differences(Path("whole"), Path("cut")) == []
    assert len(last_state("whole")["followers"]) == 1


def test_they_play_the_episodes_of_one_process_and_learn_as_it_does(cli):
    """A new policy is uniform, so the first rollout cannot depend on rounding."""
    words = *tiny("Masked"), "num_envs=6", "runner.rollout_steps=24", "runner.batch_size=48", *NO_EXTRAS
    logs = {}
    for count in 1, 3:
        cli("train", *words, "steps=4k", f"replicas={count}", f"run_dir={count}")
        logs[count] = rows(Path(f"{count}/episodes.jsonl"))
    alone, together = ([row for row in log if row["step"] <= 6 * 24] for log in logs.values())
    assert alone == together != []
    assert np.mean([row["return"] for row in logs[3][-16:]]) > 8.5


def test_a_callback_may_call_rlrun():
    def scored(row):
        row["random"] = rlrun.evaluate(*tiny("Walk"), "agent=random", "eval.episodes=1", quiet=True)["score"][
            "mean"
        ]

    run = rlrun.train(*tiny("Walk"), *SMALL, "steps=64", "replicas=2", callbacks=[scored], quiet=True)
    assert ["random" in row for row in rows(run.path / "metrics.jsonl")] == [True, True]


def test_a_config_with_other_sizes_divides_the_cores_anew(cli, monkeypatch):
    monkeypatch.setattr("rlrun.config.checks.usable_cores", lambda: 2)
    Path("run.yaml").write_text(cli("train", "env=pong", "device=cpu", "--cfg").out)
    for word, share in ("num_envs=16", (2, 1)), ("num_envs=3", (1, 2)), ("replicas=1", (1, 2)):
        config = cli("train", "--config", "run.yaml", word, "--cfg", "--json").json
        assert (config["replicas"], config["threads"]) == share


def follower_of(process):
    children = psutil.Process(process.pid).children()
    (follower,) = (each for each in children if "rlrun.training.replicas.follower" in each.cmdline())
    return follower


@pytest.mark.parametrize(
    ("blow", "told"), [(signal.SIGKILL, "died of SIGKILL"), (signal.SIGSTOP, "has not stirred")]
)
def test_a_follower_that_dies_or_hangs_ends_the_run(blow, told):
    process = spawn("train", *LONG, "steps=100M", "replicas=2", "workers=2", "run_dir=run", "--json")
    wait_for_step(Path("run"), 320)
    started = psutil.Process(process.pid).children(recursive=True)
    follower_of(process).send_signal(blow)
    error = finish(process, timeout=40).json["error"]
    assert (error["kind"], told in error["message"]) == ("replica", True)
    assert "The last good checkpoint" in error["message"]
    wait_until(lambda: not any(map(alive, started)), timeout=20)


def test_followers_end_with_a_leader_that_is_killed():
    process = spawn("train", *LONG, "steps=100M", "replicas=2", "workers=2", "run_dir=run")
    wait_for_step(Path("run"), 32)
    started = psutil.Process(process.pid).children(recursive=True)
    assert follower_of(process) in started
    process.kill()
    finish(process)
    wait_until(lambda: not any(map(alive, started)), timeout=20)


def torchrun(*words):
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
    loopback = "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    return subprocess.Popen(
        [sys.executable, *launcher, *loopback, "-m", "rlrun", *words],
        env={**os.environ, "PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.tries_the_env
@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")
def test_torchruns_ranks_resume_after_a_kill_as_the_run_that_local_replicas_make(cli):
    process = torchrun("train", *LONG, "run_dir=ranks")
    wait_for_step(Path("ranks"), 320)
    ranks = {each.environ().get("RANK"): each for each in psutil.Process(process.pid).children()}
    ranks["1"].kill()
    assert finish(process).status
    assert rows(Path("ranks/metrics.jsonl"))[-1]["step"] < 3200

    resumed = finish(torchrun("resume", "ranks"))
    assert resumed.status == 0, resumed.err
    cli("train", *LONG, "replicas=2", "run_dir=local")
    assert differences(Path("local"), Path("ranks")) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["num_envs=3"], "num_envs=3 does not divide by 2"),
        (["runner.batch_size=7"], "runner.batch_size=7 does not divide by 2"),
        (["network.memory=lstm", "runner.batch_size=32", "runner.sequence_length=32"], "a whole sequence"),
        (["overlap=true"], "Leave overlap out"),
        (["runner=world_model"], "learns in one process"),
        (["agent=random"], "this agent has none"),
    ],
)
def test_what_cannot_be_shared_out_is_refused(cli, words, cause):
    assert cause in cli("train", "env=cartpole", "replicas=2", *words, status=2).err


@pytest.mark.parametrize(
    ("words", "cores", "replicas", "threads"),
    [
        (["env=pong"], 1, 1, 1),
        (["env=pong"], 2, 2, 1),
        (["env=pong"], 3, 2, 1),
        (["env=pong"], 16, 4, 4),
        (["env=pong", "threads=2"], 2, 1, 2),
        (["env=pong", "overlap=true"], 4, 1, 2),
        (["env=pong", "runner=world_model"], 2, 1, 2),
        (["env=cartpole"], 2, 1, 1),
    ],
)
def test_the_default_follows_the_cores_where_that_pays(cli, monkeypatch, words, cores, replicas, threads):
    monkeypatch.setattr("rlrun.config.checks.usable_cores", lambda: cores)
    config = cli("train", *words, "device=cpu", "--cfg", "--json").json
    assert (config["replicas"], config["threads"]) == (replicas, threads)
