"""Training, evaluating and reading runs from Python."""

import functools
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import pytest
import torch
from hydra import initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from jupyter_client.manager import KernelManager
from threadpoolctl import threadpool_info

import rlrun
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, differences, rows, tiny, write
from tests.team_envs import Gift
from tests.tiny_envs import Scripted

QUICK = *FEW_STEPS, *ONE_EPISODE, "record.episodes=0"

CELL = """
import gymnasium, rlrun

class Stairs(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"]}
    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.height = 0
        return 0, {}

    def step(self, action):
        self.height += 1
        return self.height, PAY, self.height == 4, False, {}

    def render(self):
        return [[[0, 0, 0]] * 16] * 16

class Double(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

PAY = 3
words = "steps=16 num_envs=2 runner.rollout_steps=8 eval.episodes=1 eval.temps=0 workers=1".split()
"""


def test_a_run_from_python_is_the_commands_run(cli):
    cli(
        "train",
        "env=pong",
        "wrapper=rnd",
        "runner.lr=0.01",
        *QUICK,
        "workers=0",
        "threads=2",
        "run_dir=typed",
    )
    run = rlrun.train(
        *QUICK, env="pong", wrapper="rnd", runner={"lr": 0.01}, workers=0, threads=2, run_dir=Path("called")
    )
    assert differences(Path("typed"), run.path) == []
    assert (run.status, run.step, run.score) == ("finished", 16, run.evaluation["score"]["mean"])
    assert Path("typed/config.yaml").read_text() == Path("called/config.yaml").read_text()


def test_resume_evaluate_record_and_the_agent():
    run = rlrun.train("env=cartpole", *QUICK, quiet=True)
    assert rlrun.resume(run, steps=32).step == 32
    evaluation = rlrun.evaluate(run.path, "eval.episodes=3", checkpoint=16, eval={"temps": (0, 1)})
    assert [len(cell["episodes"]) for cell in evaluation["cells"]] == [3, 3]
    assert evaluation["cells"][0]["episodes"][0] == run.evaluation["cells"][0]["episodes"][0]
    (video,) = rlrun.record(run)
    assert Path(video["path"]).is_file()
    assert (run.agent.step, run.agent.act([0, 0, 0, 0]) in (0, 1)) == (16, True)
    assert rlrun.evaluate("env=cartpole", "agent=random", *ONE_EPISODE)["agent"] == "random"


def test_a_callback_sees_each_row_adds_to_it_and_stops_the_run(cli):
    def callback(row):
        row["mine"] = torch.tensor(row["step"] / 2)
        return row["step"] < 32

    seen, words = [], ("env=cartpole", *QUICK, "steps=64")
    run = rlrun.train(*words, callbacks=[callback, seen.append])
    assert (run.status, run.step, run.score) == ("stopped", 32, None)
    assert (
        [row["mine"] for row in rows(run.path / "metrics.jsonl")] == [row["mine"] for row in seen] == [8, 16]
    )
    assert rlrun.resume(run).status == "finished"
    whole = rlrun.train(*words)
    assert (run.path / "episodes.jsonl").read_bytes() == (whole.path / "episodes.jsonl").read_bytes()


def process_state():
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGUSR2
    pools = [pool["num_threads"] for pool in threadpool_info()]
    return [
        *map(signal.getsignal, numbers),
        torch.get_num_threads(),
        pools,
        sys.stdout,
        threading.active_count(),
    ]


def test_the_callers_process_is_as_it_was_however_the_run_ends(capfd, tmp_path):
    def fails(row):
        raise ZeroDivisionError

    torch.set_num_threads(3)
    before, words = process_state(), ("env=cartpole", *QUICK, "steps=64")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        theirs = GlobalHydra.instance().hydra
        rlrun.train(*words, quiet=True)
        assert GlobalHydra.instance().hydra is theirs
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ZeroDivisionError):
        rlrun.train(*words, callbacks=[fails], run_dir="failed")
    with pytest.raises(KeyboardInterrupt):
        rlrun.train(*words, callbacks=[lambda _: os.kill(os.getpid(), signal.SIGINT)], run_dir="stopped")
    assert process_state() == before
    assert [json.loads(Path(name, "run.json").read_text())["status"] for name in ("failed", "stopped")] == [
        "failed",
        "stopped",
    ]
    assert Path("stopped/checkpoints/step_16.pt").exists()


def test_it_trains_in_another_thread():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(rlrun.train, "env=cartpole", *QUICK).result().status == "finished"


@pytest.mark.parametrize(
    ("words", "keywords", "named"),
    [
        (["stpes=3"], {}, "Did you mean steps?"),
        (["--resume"], {}, "resume=True"),
        ([], {"steps": -1}, "steps=-1"),
        ([], {"env": gymnasium.make("CartPole-v1")}, "a class or a function"),
        ([], {"env": "cartpole", "env.kwargs": {"x": object()}}, "a function that makes it"),
        ([], {"callbacks": [3]}, "must be a function"),
        ([], {"jobs": 2}, "jobs is not a config key"),
        (["env=cartpole", *QUICK], {"callbacks": [lambda row: row.update(note="text")]}, "only numbers"),
    ],
)
def test_mistakes_are_exceptions(words, keywords, named):
    with pytest.raises(rlrun.RlrunError, match=re.escape(named)):
        rlrun.train(*words, **keywords)


@pytest.mark.parametrize(
    ("env", "env_id", "score"),
    [
        (Scripted, "tests.tiny_envs:Scripted-v0", 5),
        (lambda: Scripted([2, 2]), "__main__:lambda", 4),
        (functools.partial(Scripted, [7]), "__main__:Scripted", 7),
        (lambda: Gift(), "__main__:lambda", 0),
    ],
)
def test_an_env_may_be_a_class_or_a_function(env, env_id, score):
    run = rlrun.train(*QUICK, "agent=policy", "runner.lr=1e-30", env=env, workers=1)
    assert run.agent.config.env.id == env_id
    assert run.score == score if score else run.agent.config.env.spec.team == ("a", "b")


def test_an_env_from_a_cell_trains_in_a_real_kernel_and_opens_later(cli, stranger):
    manager = KernelManager(transport="ipc")
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        call = "run = rlrun.train(*words, env=Stairs, run_dir='run', **{'env.wrappers': [Double]})"
        for cell in (CELL, call, "assert run.score == 24 and run.agent.act(0) in (0, 1)"):
            reply = client.execute_interactive(cell, timeout=120, output_hook=lambda _: None)["content"]
            assert reply["status"] == "ok", reply["traceback"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert list(Path("run/videos").glob("*.mp4"))
    assert cli("resume", "run", "steps=32", "record.episodes=0", "--json").json["runs"][0]["score"] == 24
    stranger()
    assert "--trust" in cli("eval", "run", status=2).err


def test_a_script_needs_no_guard_and_may_register_its_env():
    registering = "gymnasium.register('Stairs-v0', '__main__:Stairs', max_episode_steps=2)\n"
    write(
        "script.py",
        f"{CELL}{registering}print(rlrun.train(*words, 'env=Stairs-v0', 'record.episodes=0').score)",
    )
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert result.stdout == "6.0\n", result.stderr


def test_runs_are_read_as_tables_with_their_settings():
    for seed, lr in ((0, 0.1), (1, 0.1), (0, 0.2)):
        rlrun.train(*tiny("Scripted"), *QUICK, seed=seed, runner={"lr": lr}, run_dir=f"study/{seed}-{lr}")
    metrics, episodes, scores = rlrun.read_runs("study")
    assert scores.groupby(["runner.lr", "network.hidden"])["score"].agg(
        ["count", "mean"]
    ).values.tolist() == [[2, 5], [1, 5]]
    assert metrics[["seed", "step", "runner"]].values.tolist() == [
        [0, 16, "ppo"],
        [0, 16, "ppo"],
        [1, 16, "ppo"],
    ]
    assert episodes[["return", "info/time"]].values.tolist() == [[5, 5]] * 6
    assert set(episodes["run"]) == set(scores["run"])


@dataclass
class TheirConfig:
    lr: float = 0.1


def test_a_callers_structured_configs_and_rlruns_stay_apart(monkeypatch):
    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    monkeypatch.setattr("rlrun.config.layers.catalog._TREES", {})
    store.store("config", TheirConfig)
    store.store("boxing", {"_target_": "theirs"}, group="env")
    run = rlrun.train("env=boxing", *FEW_STEPS, *NO_EXTRAS, "workers=0", run_dir="run")
    assert run.status == "finished"
    assert "game: boxing" in Path("run/config.yaml").read_text()
    assert store.list("env") == ["boxing.yaml"]
