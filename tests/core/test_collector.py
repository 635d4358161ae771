from dataclasses import replace

import numpy as np
import pytest

from rlrun.agents.collector import Collector
from rlrun.agents.random import RandomAgent
from rlrun.core.seeding import derive_seed
from rlrun.envs.batch.host import Host
from rlrun.envs.batch.simulators import SimulatorBatch
from tests.helpers import random_arrays, tiny_config


class CountingAgent(RandomAgent):
    """Remembers how many moves it has made in this episode."""

    memory_size = 1

    def act(self, observation, memory, rngs):
        return replace(super().act(observation, memory, rngs), memory=memory + 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_rollouts_match_plain_loops_over_each_env(workers):
    config = tiny_config("Walk")
    rollouts = random_arrays(config, 3, 1, 40, 23, workers=workers)

    for index in range(3):
        env, episode, total = config.make(), 0, 0
        observation, _ = env.reset(seed=derive_seed(0, "training", index, episode))
        for rollout in rollouts:
            following = rollout.next_observation.arrays["obs"]
            returns = {time: each.total_return for time, each in rollout.episodes if each.env_index == index}
            for time, action in enumerate(rollout.action[:, index, 0]):
                assert (rollout.observation.arrays["obs"][time, index, 0] == observation).all()
                observation, reward, terminated, truncated, _ = env.step(action - 1)
                total += reward
                assert (following[time, index, 0] == observation).all()
                assert rollout.reward[time, index, 0] == np.float32(reward)
                assert (rollout.terminated[time, index, 0], rollout.truncated[time, index, 0]) == (
                    terminated,
                    truncated,
                )
                assert returns.get(time) == (total if terminated or truncated else None)
                if terminated or truncated:
                    episode, total = episode + 1, 0
                    observation, _ = env.reset(seed=derive_seed(0, "training", index, episode))
        assert episode >= 2


def test_memory_crosses_calls_and_is_cleared_at_endings():
    with SimulatorBatch(tiny_config("Scripted"), 2, workers=0) as envs:
        collector = Collector(envs, CountingAgent(envs.spec.actions), seed=0)
        collector.collect(3)
        rollout = collector.collect(4)
    assert rollout.memory[:, 0].ravel().tolist() == [3, 4, 0, 1]
    assert rollout.next_memory[:, 0].ravel().tolist() == [4, 5, 1, 2]
    assert rollout.last[:, 0, 0].tolist() == [False, True, False, False]
    assert rollout.first[:, 0, 0].tolist() == [False, False, True, False]


def test_a_step_that_ends_episodes_takes_one_request(monkeypatch):
    with SimulatorBatch(tiny_config("Scripted"), 2, workers=0) as envs:
        collector, requests, serve = Collector(envs, RandomAgent(envs.spec.actions), seed=0), [], Host.serve
        collector.collect(1)
        monkeypatch.setattr(Host, "serve", lambda *given: requests.append(given[1]) or serve(*given))
        assert len(collector.collect(12).episodes) == 4
    assert requests == ["step"] * 12
