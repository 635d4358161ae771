from types import SimpleNamespace

import numpy as np
import torch

from rlrun.core.returns import generalized_advantages
from rlrun.envs.doom.config import DoomConfig
from rlrun.runners.hidden_critic import HIDDEN_STATE, HiddenCritic
from tests.helpers import random_arrays


def test_it_takes_a_hidden_cause_off_the_picture_that_goes_along_with_it():
    """Each step pays the hidden number. A blind critic leaves all of it in the advantages."""
    rng = np.random.default_rng(0)
    hidden = torch.from_numpy(np.repeat(rng.random((1, 64, 1, 1)), 20, 0))
    noise = torch.from_numpy(rng.normal(0, 0.01, (20, 64, 1)))
    seen = SimpleNamespace(privileged={HIDDEN_STATE: hidden})
    rollout = SimpleNamespace(observation=seen, next_observation=seen, valid=torch.ones(noise.shape).bool())
    value, discount, trace = (torch.full_like(noise, each) for each in (5 * hidden.mean(), 0.8, 0.5))
    blind = generalized_advantages(hidden[..., 0] + noise, value, value, discount, trace)

    critic = HiddenCritic(1)
    for _ in range(20):
        informed = critic.corrected(blind, rollout, discount, trace)
    assert blind.std() > 0.4
    assert (informed - generalized_advantages(noise, 0, 0, discount, trace)).abs().max() < 0.005


def test_doom_tells_the_critic_its_health_until_the_last_step_of_a_life():
    (rollout,) = random_arrays(DoomConfig(scenario="health_gathering"), 1, 260)
    health, _, age = rollout.observation.privileged[HIDDEN_STATE][:, 0, 0].T
    end = rollout.last.argmax()
    assert health[0] == health[end + 1] > 0.9 and 0 < health[end] < 0.1
    assert rollout.next_observation.privileged[HIDDEN_STATE][end, 0, 0, 0] <= 0
    assert age[end + 1] == 0 and (np.diff(age[: end + 1]) > 0).all()
