from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from rlrun.core.records import ArraySpec
from rlrun.core.returns import discounted_history
from rlrun.core.transitions import transitions_of
from rlrun.envs.doom.config import DoomConfig
from rlrun.wrappers.config import RNDConfig
from rlrun.wrappers.embedding import Embedding
from tests.helpers import NO_EXTRAS, comparable, outcome, random_rollouts, rows, tiny, tiny_config


def rnd_and_transitions(name, **options):
    env = tiny_config(name)
    return RNDConfig(**options).build(env.spec, 4, 0, torch.device("cpu")), transitions_of(
        *random_rollouts(env, 4, 32)
    )


@pytest.mark.parametrize("name", ["Scripted", "Lamp"])
def test_the_bonus_falls_on_seen_states_and_stays_high_on_new_ones(name):
    rnd, transitions = rnd_and_transitions(name)
    seen = torch.from_numpy(transitions.after("obs"))
    new = seen.transpose(1, 2).reshape(seen.shape) if name == "Lamp" else seen + 7
    target = comparable(rnd.model.target.state_dict())
    for _ in range(60):  # at first the error is mostly an offset that all states share
        rnd.score_then_learn(transitions)
    seen_before, new_before = rnd.model(seen).mean(), rnd.model(new).mean()
    for _ in range(300):
        rnd.score_then_learn(transitions)
    assert rnd.model(seen).mean() < seen_before / 20
    assert rnd.model(new).mean() > max(new_before / 3, 10 * rnd.model(seen).mean())
    assert comparable(rnd.model.target.state_dict()) == target


def test_a_sample_is_scored_before_it_is_learned():
    eager, transitions = rnd_and_transitions("Walk", train_fraction=1.0)
    frozen, _ = rnd_and_transitions("Walk", train_fraction=0.0)
    assert np.array_equal(eager.score_then_learn(transitions)[0], frozen.score_then_learn(transitions)[0])
    assert not np.array_equal(eager.score_then_learn(transitions)[0], frozen.score_then_learn(transitions)[0])


def test_the_bonuss_return_has_unit_deviation():
    rnd, transitions = rnd_and_transitions("Walk", gamma=0.9)
    bonus, _ = rnd.score_then_learn(transitions)
    assert discounted_history(bonus.reshape(32, 4, 1), 0.9, np.zeros((4, 1))).std() == pytest.approx(
        1, rel=1e-4
    )


def test_whitening_makes_the_bonus_blind_to_units():
    rnd, transitions = rnd_and_transitions("Walk")
    other, _ = rnd_and_transitions("Walk")
    (rescaled,) = random_rollouts(tiny_config("Walk"), 4, 32)
    for observation in (rescaled.observation, rescaled.next_observation):
        observation.arrays["obs"] = 1000 * observation.arrays["obs"] + 50
    assert other.score_then_learn(transitions_of(rescaled))[0] == pytest.approx(
        rnd.score_then_learn(transitions)[0], rel=1e-3
    )


def test_without_normalisation_the_bonus_is_the_plain_error():
    rnd, transitions = rnd_and_transitions("Lamp", normalize_obs=False, normalize_bonus=False)
    images = torch.from_numpy(transitions.after("obs")) / 255
    expected = (rnd.model.predictor(images) - rnd.model.target(images)).square().mean(1).detach().numpy()
    assert rnd.score_then_learn(transitions)[0] == pytest.approx(expected, rel=1e-4)


def test_scoring_alone_changes_nothing():
    rnd, transitions = rnd_and_transitions("Walk", train_fraction=0.0)
    bonus, _ = rnd.score_then_learn(transitions)
    before = comparable(rnd.model.state_dict())
    assert np.array_equal(rnd.score(transitions), bonus)
    assert comparable(rnd.model.state_dict()) == before


def test_a_history_keeps_the_last_observations_and_trains_every_so_many_steps():
    rnd, transitions = rnd_and_transitions("Walk", history=50, update_every=48, batch_size=7)
    batches, losses = [], rnd.model.losses
    rnd.model.losses = lambda batch: batches.append(batch) or losses(batch)
    for updates in (2, 5, 8):  # of 128, 256 and 384 steps
        rnd.score_then_learn(transitions)
        assert len(batches) == updates
    trained_on = torch.stack(batches)
    assert trained_on.shape == (8, 7, 2)
    assert set(trained_on[..., 0].flatten().tolist()) <= set(transitions.after("obs")[-50:, 0].tolist())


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


def test_every_cell_of_a_large_grid_reaches_a_bonus():
    embedding = Embedding(ArraySpec((19, 19, 21), one_hot=True), [], 8, torch.Generator().manual_seed(0))
    grid = torch.rand(1, 19, 19, 21, generator=torch.Generator().manual_seed(0), requires_grad=True)
    embedding(grid).sum().backward()
    assert grid.grad.abs().sum(-1).all()
