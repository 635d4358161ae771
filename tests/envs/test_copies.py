"""A copy must go on exactly as the game would, and leave the game alone."""

import numpy as np
import pytest

from rlrun.agents.random import RandomAgent
from rlrun.core.records import EpisodeStart, observation_digest
from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.batch.copies import simulator_model
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.doom.config import DoomConfig
from rlrun.envs.gym.config import GymConfig
from rlrun.wrappers.config import SMiRLConfig
from tests.helpers import tiny_config

AUGMENTED = SMiRLConfig(augment_obs=True)
GAMES = {
    # Long enough for a respawn.
    "take_cover": (DoomConfig(scenario="take_cover", episode_length=260), 260),
    "defend_the_line": (AUGMENTED.wrap_env(DoomConfig(scenario="defend_the_line", episode_length=90)), 90),
    "sticky": (AtariConfig(game="breakout", protocol="sticky", max_steps=90), 90),
    "every_frame": (AtariConfig(game="boxing", frame_skip=1, max_steps=90), 90),
    "pendulum": (AUGMENTED.wrap_env(GymConfig(id="Pendulum-v1", max_steps=50)), 50),
    "stacked": (tiny_config("StackedReel", longest=10**6), 50),
    "masks_by_closure": (tiny_config("Masked", by_method=True), 10),
    "ez_pickle": (GymConfig(id="tests.planning_envs:Forgetful-v0"), 12),
}


@pytest.mark.parametrize("name", GAMES)
def test_copies_foresee_every_observation_reward_and_ending(name):
    env, length = GAMES[name]
    agent, rngs = RandomAgent(env.spec.actions), [np.random.default_rng(0)]
    with (
        simulator_model(env, 1, copy_by="snapshot", workers=0) as model,
        SimulatorBatch(env, 1, workers=0) as live,
    ):
        live.start({0: EpisodeStart(3, max_noops=4 if env.spec.has_noop else None)})
        for time in range(length):
            if time % 21 == 0:
                root = model.state_at(live.position(0))
                # Take the copy elsewhere first, so that there is something to undo.
                for _ in range(3):
                    model.copy([root], [0])
                    model.step(
                        agent.act(model.observation, np.zeros((1, 1, 0)), rngs).action, np.ones(1, bool)
                    )
                model.copy([root], [0])
                if time % 2:  # also a copy of a copy
                    model.copy(model.states([0]), [0])
            action = agent.act(live.observation, np.zeros((1, 1, 0)), rngs).action
            foreseen, real = model.step(action, np.ones(1, bool)), live.step(action)
            assert observation_digest(model.observation, 0) == observation_digest(live.observation, 0), time
            for outcome in ("reward", "terminal", "last"):
                assert getattr(foreseen, outcome) == getattr(real, outcome)
        assert name != "take_cover" or real.episodes[0].info["deaths"]
        assert name == "stacked" or real.episodes
