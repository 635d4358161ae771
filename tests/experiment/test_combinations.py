"""Every runner with every wrapper on every family of envs."""

import math
from pathlib import Path

import pytest

from rlrun.cli.catalog import Catalog
from rlrun.experiment.parts import BUILT_IN
from tests.helpers import NO_EXTRAS, last_state, rows, tiny

FAMILIES = {
    "doom": ["env=defend_the_line"],
    "atari": ["env=breakout", "env.noops=0"],
    "pixels": tiny("Lamp"),
    "vectors": ["env=cartpole"],
    "continuous": ["env=pendulum"],
    "teams": ["env=simple_spread"],
}
SMALL = "num_envs=1", "runner.rollout_steps=8", "steps=24", "threads=1", "workers=0", *NO_EXTRAS
LOGGED = {
    "none": set(),
    "rnd": {"predictor_loss"},
    "icm": {"inverse_loss", "forward_loss"},
    "smirl": {"bonus"},
}


def learning_at_once(runner):
    return f"runner={runner}", *["runner.learning_starts=0", "runner.batch_size=8"] * (runner == "dqn")


@pytest.mark.parametrize("wrapper", BUILT_IN["wrapper"])
@pytest.mark.parametrize("runner", Catalog().options("runner"))
@pytest.mark.parametrize("family", FAMILIES)
def test_each_trains_or_is_refused_with_the_reason(cli, family, runner, wrapper):
    words = "train", *FAMILIES[family], *learning_at_once(runner), f"wrapper={wrapper}", *SMALL, "run_dir=run"
    if (family, runner) == ("continuous", "dqn"):
        assert "continuous (Box)" in cli(*words, status=2).err
        return
    if (family, wrapper) == ("teams", "smirl"):
        assert "has a team" in cli(*words, status=2).err
        return
    cli(*words)
    last = rows(Path("run/metrics.jsonl"))[-1]
    assert last["step"] == 24
    assert math.isfinite(last["loss/grad_norm"])
    assert {f"wrapper/{name}" for name in LOGGED[wrapper]} <= set(last)
    assert last_state("run")["runner"]["optimizer"]["steps"] >= 3


@pytest.mark.parametrize("runner", Catalog().options("runner"))
@pytest.mark.parametrize("network", ["impala", "mlp", "small"])
def test_memory_goes_on_any_network(cli, runner, network):
    words = "train", *tiny("Lamp"), f"runner={runner}", f"network={network}", "network.memory=lstm", *SMALL
    if runner == "dqn":
        assert "trains on single moves" in cli(*words, status=2).err
    else:
        cli(*words, "run_dir=run")
        assert last_state("run")["collector"]["memory"].any()
