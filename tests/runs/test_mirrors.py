"""What TensorBoard and Weights & Biases get."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing import event_accumulator
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from tests.helpers import differences, finish, rows, spawn

WORDS = (
    "train",
    "env=cartpole",
    "steps=1024",
    "runner.lr=0.002",
    "eval.episodes=2",
    "record.episodes=0",
    "--json",
)


def test_tensorboard_gets_the_score_the_grid_and_the_hyperparameters(cli):
    score = cli(*WORDS, "run_dir=run").json["runs"][0]["score"]
    events = EventAccumulator("run/tensorboard").Reload()
    (content,) = events.PluginTagToContent("hparams").values()
    settings = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (settings["runner.lr"].number_value, settings["runner"].string_value) == (0.002, "ppo")
    assert events.Tensors("eval/score")[0].tensor_proto.float_val == [score]
    assert (
        f"| temperature 0.5 | {score:.4g} |"
        in events.Tensors("eval/grid")[0].tensor_proto.string_val[0].decode()
    )
    assert len(events.Tensors("loss/entropy")) == 2


def records_in(path):
    """W&B's file is a LevelDB log."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, piece = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        if (room := 32_768 - place % 32_768) < 7:
            place += room
            continue
        size, kind = int.from_bytes(content[place + 4 : place + 6], "little"), content[place + 6]
        piece, place = piece + content[place + 7 : place + 7 + size], place + 7 + size
        if kind in (1, 4):
            yield Record.FromString(piece)
            piece = b""


def history_of(run):
    (path,) = run.glob("wandb/offline-run-*/*.wandb")
    return [
        {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}
        for record in records_in(path)
        if record.HasField("history")
    ]


def test_wandb_gets_every_row_offline_and_changes_nothing(cli):
    words = *WORDS, "wandb.project=trial", "wandb.mode=offline", "run_dir=mirrored"
    result = finish(spawn(*words, env={"WANDB_ERROR_REPORTING": "false", "HOME": str(Path.cwd())}))
    assert (result.status, "Warning" in result.err) == (0, False), result.err
    history = history_of(Path("mirrored"))
    logged = rows(Path("mirrored/metrics.jsonl"))
    assert [(row["_step"], row["loss/entropy"]) for row in history] == [
        (row["step"], pytest.approx(row["loss/entropy"])) for row in logged
    ]
    assert history[-1]["eval/score"] == result.json["runs"][0]["score"]
    cli(*WORDS, "run_dir=plain")
    assert differences(Path("plain"), Path("mirrored")) == []


def test_a_loader_that_follows_a_run_gets_every_scalar_once(cli):
    cli(*WORDS, "eval.every=512", "run_dir=run")
    live = event_accumulator.EventAccumulator("run/tensorboard").Reload()
    cli("resume", "run", "steps=2048")
    for loader in (live.Reload(), event_accumulator.EventAccumulator("run/tensorboard").Reload()):
        for tag in ("loss/entropy", "eval/score"):
            assert [each.step for each in loader.Scalars(tag)] == [512, 1024, 1536, 2048]


def test_the_callers_own_wandb_run_is_left_open_and_gets_no_rows():
    program = """
import rlrun, wandb

mine = wandb.init(project="mine", mode="offline")
words = "env=cartpole steps=16 eval.episodes=0 record.episodes=0 wandb.project=trial wandb.mode=offline"
rlrun.train(*words.split(), run_dir="run", quiet=True)
assert wandb.run is mine
wandb.log({"own": 1})
mine.finish()
"""
    environment = {**os.environ, "WANDB_ERROR_REPORTING": "false", "HOME": str(Path.cwd())}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert [row.get("own") for row in history_of(Path())] == [1]
    assert "loss/entropy" in history_of(Path("run"))[0]


def test_wandb_gets_rows_that_lie_behind_its_last():
    program = """
import pathlib
from rlrun.runs.folder import RunFolder
from rlrun.runs.wandb_mirror import WandbMirror

config = {"wandb": {"project": "trial", "mode": "offline"}, "seed": 0, "name": None, "tags": []}
with RunFolder.created(pathlib.Path("run"), "", {}, [], "train") as run, WandbMirror(run, config) as mirror:
    for step in (100, 200, 100, 200, 300):
        mirror.log(step, {"loss": 1})
"""
    environment = {**os.environ, "WANDB_ERROR_REPORTING": "false", "HOME": str(Path.cwd())}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    steps = [row["step"] for row in history_of(Path("run"))]
    assert steps[-3:] == [100, 200, 300]
