"""Every runner with every wrapper on every family of envs."""

import itertools
import math
from pathlib import Path

import pytest

from rlrun.config.parts import BUILT_IN
from tests.helpers import AS_A_BOX, NO_EXTRAS, in_short_rollouts, last_state, rows, tiny

FAMILIES = {
    "doom": ["env=defend_the_line"],
    "atari": ["env=breakout", "env.noops=0"],
    "pixels": tiny("Lamp"),
    "vectors": ["env=cartpole"],
    "continuous": ["env=pendulum"],
    "teams": ["env=simple_spread"],
}
SMALL = "num_envs=1", "steps=24", "threads=1", "workers=0", *NO_EXTRAS
LOGGED = {
    "none": set(),
    "rnd": {"predictor_loss"},
    "icm": {"inverse_loss", "forward_loss"},
    "noveld": {"predictor_loss", "episodic_novelty"},
    "e3b": {"inverse_loss", "episodic_novelty"},
    "first_visit": {"episodic_novelty"},
    "smirl": {"bonus"},
}


def learning_at_once(runner):
    replay = ["runner.learning_starts=0", "runner.batch_size=8"] * (runner in ("dqn", "sac"))
    replay += ["runner.replay_ratio=2"] * (runner == "sac")
    return *in_short_rollouts(runner, 8, rounds=3), *replay


EPISODIC = [name for name, logged in LOGGED.items() if "episodic_novelty" in logged]
# A run's curves have panels for its runner, and panels for its wrapper.
DRAWN = {("vectors", runner, "none") for runner in BUILT_IN["runner"]}
DRAWN |= {("vectors", "ppo", wrapper) for wrapper in BUILT_IN["wrapper"]}
# Doom and Atari are slow to start. Each episodic bonus meets them with one runner, and pixels with all.
COMBINATIONS = [
    pytest.param(
        family, runner, wrapper, marks=[pytest.mark.draws_curves] * ((family, runner, wrapper) in DRAWN)
    )
    for family, runner, wrapper in itertools.product(FAMILIES, BUILT_IN["runner"], BUILT_IN["wrapper"])
    if family not in ("doom", "atari")
    or wrapper not in EPISODIC
    or (runner, wrapper) in zip(("ppo", "a2c", "dqn"), EPISODIC, strict=True)
]


@pytest.mark.parametrize(("family", "runner", "wrapper"), COMBINATIONS)
def test_each_trains_or_is_refused_with_the_reason(cli, family, runner, wrapper):
    words = "train", *FAMILIES[family], *learning_at_once(runner), f"wrapper={wrapper}", *SMALL, "run_dir=run"
    if (family, runner) == ("continuous", "dqn"):
        assert "continuous (Box)" in cli(*words, status=2).err
        return
    if runner == "sac":
        words += {"pixels": (AS_A_BOX,), "teams": ("env.kwargs.continuous_actions=true",)}.get(family, ())
        if family in ("doom", "atari", "vectors"):
            assert "needs continuous" in cli(*words, status=2).err
            return
    if family == "teams" and (wrapper == "smirl" or runner == "world_model"):
        assert "has a team" in cli(*words, status=2).err
        return
    if runner == "world_model" and "episodic_novelty" in LOGGED[wrapper]:
        assert "whole episodes" in cli(*words, status=2).err
        return
    if (family, runner, wrapper) == ("atari", "world_model", "none"):
        words += ("env.game=skiing",)  # the policy waits for a reward, and here each step has one
    cli(*words)
    last = rows(Path("run/metrics.jsonl"))[-1]
    assert last["step"] == 24
    assert math.isfinite(last["loss/grad_norm"])
    assert {f"wrapper/{name}" for name in LOGGED[wrapper]} <= set(last)
    assert (family, runner, wrapper) not in DRAWN or Path("run/curves.png").stat().st_size
    state = last_state("run")["runner"]
    assert state.get("learner", state)["optimizer"]["param_groups"][0]["steps"] >= 3


@pytest.mark.parametrize("runner", BUILT_IN["runner"])
@pytest.mark.parametrize("network", ["impala", "mlp", "small"])
def test_memory_goes_on_any_network(cli, runner, network):
    words = "train", *tiny("Lamp"), *learning_at_once(runner), *SMALL
    words += f"network={network}", "network.memory=lstm"
    if runner in ("dqn", "sac"):
        assert "trains on single transitions" in cli(*words, status=2).err
    else:
        cli(*words, "run_dir=run")
        assert last_state("run")["collector"]["memory"].any()
