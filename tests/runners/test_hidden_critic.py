from types import SimpleNamespace

import numpy as np
import pytest

from rlrun.core.records import Observation
from rlrun.core.returns import generalized_advantages
from rlrun.envs.doom.config import DoomConfig
from rlrun.runners.hidden_critic import HiddenCritic
from tests.helpers import random_rollouts


def test_it_takes_a_hidden_cause_off_the_picture_that_goes_along_with_it():
    """Each step pays the hidden number. A blind critic leaves all of it in the advantages."""
    rng = np.random.default_rng(0)
    hidden = np.repeat(rng.random((1, 64, 1, 1)), 21, 0)
    noise = rng.normal(0, 0.01, (20, 64, 1))
    nothing = Observation({}, np.ones((0, 1, 1), bool), hidden=hidden[0, :0])
    rollout = SimpleNamespace(
        observation=Observation({}, np.ones((21, 64, 1, 1), bool), hidden=hidden),
        endings=SimpleNamespace(time=[], env=[], observation=nothing),
    )
    value, discount, trace = (
        np.full(noise.shape, 5 * hidden.mean()),
        np.full(noise.shape, 0.8),
        np.full(noise.shape, 0.5),
    )
    blind = generalized_advantages(hidden[:-1, ..., 0] + noise, value, value, discount, trace)

    critic = HiddenCritic(1)
    for _ in range(20):
        informed = critic.corrected(blind, rollout, discount, trace)
    assert blind.std() > 0.4
    assert informed == pytest.approx(generalized_advantages(noise, 0, 0, discount, trace), abs=0.005)


def test_doom_tells_the_critic_its_health_until_the_last_step_of_a_life():
    (rollout,) = random_rollouts(DoomConfig(scenario="health_gathering"), 1, 260)
    health, _, age = rollout.observation.hidden[:, 0, 0].T
    end = rollout.endings.time[0]
    assert health[0] == health[end + 1] > 0.9 and 0 < health[end] < 0.1
    assert rollout.endings.observation.hidden[0, 0, 0] <= 0
    assert age[end + 1] == 0 and (np.diff(age[: end + 1]) > 0).all()
