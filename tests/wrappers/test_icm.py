from dataclasses import replace

import numpy as np
import pytest
import torch

from rlrun.core.transitions import transitions_of
from rlrun.wrappers.config import ICMConfig
from tests.helpers import random_rollouts, tiny_config


def trained_icm(env, rollouts, **options):
    icm = ICMConfig(train_fraction=1.0, batch_size=64, **options).build(env.spec, 4, 0, torch.device("cpu"))
    return icm, [
        icm.score_then_learn(transitions_of(each))[1] for each in random_rollouts(env, 4, *[32] * rollouts)
    ]


def test_it_names_the_action_foresees_its_effect_and_is_surprised_by_another():
    env = tiny_config("Room")
    icm, logged = trained_icm(env, 80, obs_key="light")
    assert logged[-1]["wrapper/inverse_loss"] < 0.05
    assert logged[-1]["wrapper/forward_loss"] < logged[0]["wrapper/forward_loss"] / 50
    transitions = transitions_of(*random_rollouts(env, 4, 32))
    assert (
        icm.score(replace(transitions, action=1 - transitions.action)).min()
        > 20 * icm.score(transitions).mean()
    )


def test_an_action_without_effect_cannot_be_named():
    _, logged = trained_icm(tiny_config("Room"), 40, obs_key="noise")
    assert np.mean([row["wrapper/inverse_loss"] for row in logged[-10:]]) == pytest.approx(
        np.log(2), abs=0.05
    )


def test_noise_stops_paying():
    _, logged = trained_icm(tiny_config("Room"), 40, obs_key="noise")
    assert logged[-1]["wrapper/raw_bonus"] < logged[0]["wrapper/raw_bonus"] / 25


@pytest.mark.parametrize(
    "env",
    [
        tiny_config("Lamp"),
        tiny_config("Mimic", actions="box"),
        tiny_config("Mimic", actions="multi_discrete"),
    ],
)
@pytest.mark.parametrize(
    ("loss", "trained"), [("forward_loss", "forward_model"), ("inverse_loss", "inverse_model")]
)
def test_each_loss_trains_its_own_model_and_the_encoder(env, loss, trained):
    model = trained_icm(env, 1)[0].model
    model.zero_grad()
    inputs = model.inputs(transitions_of(*random_rollouts(env, 4, 8)))
    model.losses(*map(torch.from_numpy, inputs))[loss].backward()
    assert {name.partition(".")[0] for name, each in model.named_parameters() if each.grad is not None} == {
        "encoder",
        trained,
    }
