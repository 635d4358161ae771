"""Replicas that play different envs, and share nothing but the reducer, must end with the same networks."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from rlrun.agents.collector import Collector
from rlrun.config.building import build_policy, build_wrapper
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose
from rlrun.config.layers.overrides import parse_words
from rlrun.core.reducer import REDUCER, Group
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.networks.polar import by_inverses
from rlrun.runners.config import RunnerParts
from rlrun.runners.samples import whole_rollout
from rlrun.training.outliers import RewardOutliers
from tests.helpers import AS_A_BOX, DQN_PARTS, comparable, team, tiny

AT_ONCE = "runner.learning_starts=0", "runner.batch_size=8", "runner.replay_ratio=2"


class InThreads(Group):
    """Two replicas, each in a thread. One that makes a call alone breaks the barrier."""

    size, shares_memory = 2, True

    def __init__(self, rank, offers, barrier):
        self.rank, self._offers, self._barrier = rank, offers, barrier

    def exchange(self, own):
        self._offers[self.rank] = copy.deepcopy(own)
        self._barrier.wait()
        offers = list(self._offers)
        self._barrier.wait()
        return offers

    def sum_in_place(self, numbers):
        numbers.copy_(sum(self.exchange(numbers)))


def in_two_replicas(work):
    offers, barrier = [None, None], threading.Barrier(2, timeout=20)

    def replica(rank):
        with REDUCER.over(InThreads(rank, offers, barrier)):
            return work(rank)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(replica, range(2)))


def test_a_weight_that_one_replica_has_used_gets_its_gradient_in_both():
    def gradients(rank):
        both, first, neither = weights = [torch.ones(2, requires_grad=True) for _ in range(3)]
        (3 * both if rank else both + 5 * first).sum().backward()
        REDUCER.average_gradients(weights)
        return both.grad.tolist(), first.grad.tolist(), neither.grad

    assert in_two_replicas(gradients) == [([2, 2], [2.5, 2.5], None)] * 2


@pytest.mark.parametrize("memory", ["null", "lstm"])
def test_two_replicas_take_the_steps_of_one_and_weigh_every_valid_row_alike(memory):
    words = *team("Strict"), f"network.memory={memory}", "runner.batch_size=12", "runner.sequence_length=4"
    config = compose(parse_words(list(words), [], False), Catalog()).config

    def weights(rank, envs=2):
        policy = build_policy(config, "cpu")
        runner = config.runner.build_runner(RunnerParts(policy, {}, None, envs, 0, None, config.played_env))
        with SimulatorBatch(config.played_env, envs, workers=0) as batch:
            rollout = Collector(batch, runner.agent, seed=0).collect(12)
        whole = whole_rollout(rollout, rollout.reward, rollout.reward[..., None], policy)
        return [batch.weight for batch in runner.batches(whole, rollout)]

    first, second = in_two_replicas(weights)
    assert len(first) == len(weights(0, envs=4))
    assert any(
        own.count_nonzero() != others.count_nonzero() for own, others in zip(first, second, strict=True)
    )
    for both in map(torch.cat, zip(first, second, strict=True)):
        assert both[both > 0].tolist() == pytest.approx(
            [2 / max(int(both.count_nonzero()), 1)] * both.count_nonzero()
        )


def trained(config, rank):
    """All that a replica has learned."""
    policy, wrapper = build_policy(config, "cpu"), build_wrapper(config, "cpu")
    runner = config.runner.build_runner(RunnerParts(policy, {}, wrapper, 2, rank, None, config.played_env))
    with SimulatorBatch(config.played_env, 2, workers=0) as envs:
        collector, outliers = Collector(envs, runner.agent, seed=rank), RewardOutliers(2)
        for _ in range(3):
            runner.update(outliers.capped(collector.collect(8)), 0.5)
    state = {
        "policy": policy.state_dict(),
        "runner": runner.state_dict(),
        "wrapper": wrapper and wrapper.state_dict(),
    }
    return comparable(without_what_is_its_own(state))


def without_what_is_its_own(state):
    if not isinstance(state, dict):
        return state.tolist() if isinstance(state, np.ndarray) else state
    own = "rng", "running_return", "priorities"
    return {key: without_what_is_its_own(each) for key, each in state.items() if key not in own}


@pytest.mark.parametrize(
    "words",
    [
        (*tiny("Walk"), "wrapper=rnd", "network.memory=lstm"),
        (*tiny("Walk"), "runner=a2c", "wrapper=icm"),
        (*team("Strict"), "runner=mappo", "runner.batch_size=1", "runner.epochs=1"),  # some have no valid row
        (*tiny("Lamp"), "runner=dqn", *AT_ONCE, *DQN_PARTS, "runner.resets=0"),
        (*tiny("Walk"), AS_A_BOX, "runner=sac", *AT_ONCE, "runner.normalize_rewards=true"),
        (*tiny("Reach"), "runner=sac", *AT_ONCE),
        ("env=health_gathering", "runner.hidden_critic=true"),
    ],
    ids=["ppo", "a2c", "mappo", "dqn", "sac", "hindsight", "hidden_critic"],
)
def test_replicas_stay_equal(words):
    config = replace(
        compose(parse_words([*words, "runner.rollout_steps=8"], [], False), Catalog()).config, num_envs=2
    )
    assert trained(config, 0) != trained(config, 1)
    first, second = in_two_replicas(lambda rank: trained(config, rank))
    assert first == second


@pytest.mark.parametrize("shape", [(300, 301), (1001, 70)])
def test_replicas_that_share_muons_work_get_the_step_of_one_alone(shape):
    matrix = torch.randn(shape)
    first, second = in_two_replicas(lambda _: by_inverses(matrix))
    assert torch.equal(first, second)
    torch.testing.assert_close(first, by_inverses(matrix), atol=1e-4, rtol=0)
