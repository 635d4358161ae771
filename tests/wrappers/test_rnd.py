from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from rlrun.agents.random import RandomAgent
from rlrun.core.collector import Collector
from rlrun.core.returns import discounted_history
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.doom.config import DoomConfig
from rlrun.wrappers.config import RNDConfig
from tests.helpers import NO_EXTRAS, comparable, outcome, rows, tiny, tiny_config


def rnd_and_rollout(name, **options):
    with SimulatorBatch(tiny_config(name), 4, workers=0) as envs:
        rollout = Collector(envs, RandomAgent(), seed=0).collect(32)
    return RNDConfig(**options).build(envs.spec, 4, 0, torch.device("cpu")), rollout


@pytest.mark.parametrize("name", ["Scripted", "Lamp"])
def test_the_bonus_falls_on_seen_states_and_stays_high_on_new_ones(name):
    rnd, rollout = rnd_and_rollout(name)
    seen = torch.from_numpy(rollout.next_observation("obs")).flatten(0, 2)
    new = seen.transpose(1, 2).reshape(seen.shape) if name == "Lamp" else seen + 7
    target = comparable(rnd.novelty.target.state_dict())
    for _ in range(25):  # at first the error is mostly an offset that all states share
        rnd.score_then_learn(rollout)
    seen_before, new_before = rnd.novelty(seen).mean(), rnd.novelty(new).mean()
    for _ in range(150):
        rnd.score_then_learn(rollout)
    assert rnd.novelty(seen).mean() < seen_before / 20
    assert rnd.novelty(new).mean() > max(new_before / 3, 10 * rnd.novelty(seen).mean())
    assert comparable(rnd.novelty.target.state_dict()) == target


def test_a_sample_is_scored_before_it_is_learned():
    eager, rollout = rnd_and_rollout("Walk", train_fraction=1.0)
    frozen, _ = rnd_and_rollout("Walk", train_fraction=0.0)
    assert np.array_equal(eager.score_then_learn(rollout)[0], frozen.score_then_learn(rollout)[0])
    assert not np.array_equal(eager.score_then_learn(rollout)[0], frozen.score_then_learn(rollout)[0])


def test_the_bonuss_return_has_unit_deviation():
    rnd, rollout = rnd_and_rollout("Walk", gamma=0.9)
    bonus, _ = rnd.score_then_learn(rollout)
    assert discounted_history(bonus, 0.9, np.zeros((4, 1))).std() == pytest.approx(1, rel=1e-4)


def test_whitening_makes_the_bonus_blind_to_units():
    rnd, rollout = rnd_and_rollout("Walk")
    other, rescaled = rnd_and_rollout("Walk")
    for observation in (rescaled.observation, rescaled.endings.observation):
        observation.arrays["obs"] = 1000 * observation.arrays["obs"] + 50
    assert other.score_then_learn(rescaled)[0] == pytest.approx(rnd.score_then_learn(rollout)[0], rel=1e-3)


def test_it_reads_the_image_and_not_the_time():
    spec = DoomConfig(scenario="defend_the_line").spec
    assert RNDConfig().observed_keys(spec) == ["image"]
    assert replace(RNDConfig(), obs_key="time").observed_keys(spec) == ["time"]


@pytest.mark.parametrize(("mode", "same"), [("replace", True), ("add", False)])
def test_with_replace_the_task_reward_does_not_steer(cli, mode, same):
    for name, rewards in (("a", "[0,0,1]"), ("b", "[5,-3,0]")):
        words = "wrapper=rnd", f"wrapper.mode={mode}", "steps=2k", f"run_dir={name}"
        cli("train", *tiny("Scripted", rewards=rewards), "network.shared=true", *words, *NO_EXTRAS)
    heads = [outcome(Path(name))["state"]["policy"]["action_head.weight"] for name in "ab"]
    assert (heads[0] == heads[1]) == same
    first = rows(Path("a/metrics.jsonl"))[0]
    assert (first["wrapper/advantage_share"] == 1) == same
    assert first["wrapper/task_reward"] == pytest.approx(1 / 3, abs=0.02)
    assert first["wrapper/bonus"] > 0
    assert first["wrapper/predictor_loss"] > 0
    assert {row["return"] for row in rows(Path("a/episodes.jsonl"))} == {1}
