"""The two searches, on games whose values are known."""

import contextlib
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from rlrun.agents.config import RolloutPlannerConfig, TreeSearchConfig
from rlrun.agents.random import RandomAgent
from rlrun.core.records import EpisodeStart
from rlrun.core.sampling import sample_actions
from rlrun.envs.batch.copies import simulator_model
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.gym.config import GymConfig
from tests.helpers import tiny_config

BOTH = pytest.mark.parametrize("kind", [RolloutPlannerConfig, TreeSearchConfig])


def game(name, **kwargs):
    return GymConfig(id=f"tests.planning_envs:{name}-v0", kwargs=kwargs)


class Opinionated(RandomAgent):
    """Has one prior and one value for every state."""

    def __init__(self, actions, prior=None, value=0):
        super().__init__(actions)
        self.prior, self.value = prior, value

    def act(self, observation, memory, rngs):
        decision = super().act(observation, memory, rngs)
        if self.prior:
            weights = observation.action_mask * self.prior
            decision.distribution = weights / weights.sum(-1, keepdims=True)
            decision.action = sample_actions(self._actions, decision.distribution, rngs)
        decision.value += self.value
        return decision


class Counting(RandomAgent):
    """Remembers how many observations it has read, and takes that number for the value."""

    memory_size = 1

    def act(self, observation, memory, rngs):
        return replace(super().act(observation, memory, rngs), value=memory.copy(), memory=memory + 1)


@contextlib.contextmanager
def session(env, config, base=None, seed=0):
    """A function that plays a step, and gives its plan and its outcome."""
    with (
        simulator_model(env, config.copies, reseed=config.reseed, workers=0) as model,
        SimulatorBatch(env, 1, workers=0) as live,
    ):
        base = base or RandomAgent(env.spec.actions)
        planner = config.build_planner(model, base, np.random.default_rng(seed))
        live.start({0: EpisodeStart(seed)})

        def play():
            step = live.step(planner.decide(live.position(0)).action)
            return planner.plan, step

        yield play


def first_plan(env, config, base=None, seed=0):
    with session(env, config, base, seed) as play:
        return play()[0]


def episode(env, config, base=None, seed=0):
    plans = []
    with session(env, config, base, seed) as play:
        while True:
            plan, step = play()
            plans.append(plan)
            if step.episodes:
                return step.episodes[0].total_return, plans


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_both_find_the_best_leaf_by_legal_moves(kind, seed):
    assert episode(game("Branches"), kind(base="random"), seed=seed)[0] == 9


@pytest.mark.parametrize("seed", range(5))
def test_the_tree_solves_a_trap_that_flat_rollouts_fall_into(seed):
    trap = game("Branches", tree="trap")
    assert episode(trap, RolloutPlannerConfig(base="random"), seed=seed)[0] == 0.5
    assert episode(trap, TreeSearchConfig(base="random"), seed=seed)[0] == 1


def test_flat_values_are_the_means_of_random_play():
    plan = first_plan(game("Branches"), RolloutPlannerConfig(base="random", rollouts=1500))
    assert plan.values == pytest.approx([1, 4.75, 1], abs=0.3)


@pytest.mark.parametrize(
    ("rewards", "ending", "options", "worth"),
    [
        ([1, 2, 4, 8, 16], "terminated", {"horizon": 2}, 1 + 1 + 1 + 100 / 8),
        ([1, 2, 4, 8, 16], "terminated", {"horizon": 0}, 1 + 100 / 2),
        ([1, 2, 4, 8, 16], "terminated", {"horizon": 1, "replan_every": 3}, 4 + 100 / 16),
        ([1, 2], "terminated", {}, 2),
        ([1, 2], "truncated", {}, 2 + 100 / 4),
        ([7], "terminated", {}, 7),
    ],
)
def test_a_rollout_is_worth_its_rewards_and_the_value_of_where_it_stops(rewards, ending, options, worth):
    env = tiny_config("Scripted", rewards=rewards, ending=ending)
    base = Opinionated(env.spec.actions, value=100)
    plan = first_plan(env, RolloutPlannerConfig(discount=0.5, rollouts=4, **options), base)
    assert plan.values == pytest.approx([worth, worth])


@pytest.mark.parametrize(("ending", "worth"), [("terminated", 1 + 0.5 * 2), ("truncated", 2 + 100 / 4)])
def test_the_tree_backs_up_the_ends_of_the_game(ending, worth):
    env = tiny_config("Scripted", rewards=[1, 2], ending=ending)
    base = Opinionated(env.spec.actions, value=100)
    plan = first_plan(env, TreeSearchConfig(discount=0.5, optimism=1, rollouts=40), base)
    assert plan.values == pytest.approx([worth, worth])


def test_the_tree_checks_a_policy_that_is_sure_of_itself():
    env = game("Coins", source="own")
    for prior in ([1, 0, 0], [0, 1, 0]):
        config = TreeSearchConfig(batch_size=1)
        assert first_plan(env, config, Opinionated(env.spec.actions, prior=prior)).visits.all()


@BOTH
@pytest.mark.parametrize("rollouts", [1, 2, 17, 64])
def test_a_decision_has_exactly_its_rollouts_and_never_picks_the_untried(kind, rollouts):
    plan = first_plan(tiny_config("Scripted", rewards=[-1] * 30), kind(base="random", rollouts=rollouts))
    assert plan.visits.sum() == rollouts
    assert kind is TreeSearchConfig or np.ptp(plan.visits) <= 1
    assert plan.visits[plan.chosen]
    assert np.array_equal(np.isnan(plan.values), plan.visits == 0)


def test_first_actions_can_be_drawn_from_the_policy():
    env = game("Branches", tree="even")
    config = RolloutPlannerConfig(uniform_first_action=False, rollouts=400)
    plan = first_plan(env, config, Opinionated(env.spec.actions, prior=[0.8, 0, 0.2]))
    assert plan.visits / 400 == pytest.approx([0.8, 0, 0.2], abs=0.06)


@BOTH
def test_ties_go_to_the_prior_and_then_to_chance(kind):
    env = game("Branches", tree="even")
    base = Opinionated(env.spec.actions, prior=[0.4, 0.2, 0.4])
    assert {first_plan(env, kind(rollouts=6), base, seed).chosen for seed in range(12)} == {0, 2}


@pytest.mark.parametrize(("factor", "chosen"), [(0.99, 0), (1.01, 1)])
def test_the_exploration_term_is_as_specified(factor, chosen):
    # The trap's branches are worth 0.5 and, after one step, 0. The first scale is 0.001.
    env = game("Branches", tree="trap")
    even = 0.5 / 0.001 / ((0.9 - 0.1) * math.sqrt(math.log(8) / (1 + 4)))
    config = RolloutPlannerConfig(rollouts=8, horizon=0, uct_const=factor * even)
    assert first_plan(env, config, Opinionated(env.spec.actions, prior=[0.1, 0.9, 0.5])).chosen == chosen


def test_the_chosen_subtree_is_kept():
    env = tiny_config("Scripted", rewards=[1] * 20)
    with session(env, TreeSearchConfig(base="random", rollouts=20)) as play:
        first = play()[0]
        inherited = first.visits[first.chosen] - 1
        assert inherited > 0
        assert play()[0].visits.sum() == 20 + inherited


@pytest.mark.parametrize("horizon", [0, 2, 4, 18])
@pytest.mark.parametrize(("reward", "discount", "hold"), [(1, 1, 1), (-1, 0.9, 1), (1, 0.9, 3)])
def test_every_branch_of_a_new_or_kept_tree_looks_equally_far_ahead(reward, discount, hold, horizon):
    env = tiny_config("Scripted", rewards=[reward] * 99)
    config = TreeSearchConfig(base="random", discount=discount, horizon=horizon, replan_every=hold)
    worth = reward * sum(discount**time for time in range(hold + horizon))
    with session(env, config) as play:
        for _ in range(3 * hold):
            assert play()[0].values == pytest.approx([worth, worth])


@BOTH
def test_decisions_and_rollouts_hold_their_actions(kind):
    env = tiny_config("Scripted", rewards=[0] * 30)
    _, plans = episode(env, kind(base="random", rollouts=4, horizon=6, replan_every=3))
    assert [plan is earlier for earlier, plan in pairwise(plans[:7])] == [1, 1, 0, 1, 1, 0]
    for line in plans[0].lines.values():
        held = line.actions.reshape(-1, 3)
        assert len(held) >= 3
        assert (held == held[:, :1]).all()


@BOTH
def test_a_held_action_is_dropped_when_it_becomes_illegal(kind):
    total, plans = episode(tiny_config("Masked"), kind(base="random", rollouts=12, replan_every=5))
    assert 2 < len(set(map(id, plans))) < 10
    assert total > 0


@pytest.mark.parametrize(
    ("config", "depth"),
    [
        (RolloutPlannerConfig(rollouts=2, horizon=3), 4),
        (TreeSearchConfig(rollouts=2, discount=1, optimism=1), 1),
    ],
)
def test_copies_go_on_from_the_live_memory(config, depth):
    env = tiny_config("Scripted", rewards=[0] * 20)
    with session(env, config, Counting(env.spec.actions)) as play:
        assert play()[0].values == pytest.approx([depth, depth])
        assert play()[0].values == pytest.approx([depth + 1, depth + 1])


@BOTH
@pytest.mark.parametrize("source", ["own", "spare"])
def test_reseeding_takes_the_foresight_away(kind, source):
    env, config = (
        game("Coins", source=source),
        kind(base="random", horizon=0 if kind is RolloutPlannerConfig else 2, discount=0.1, rollouts=48),
    )
    assert episode(env, config)[0] == 12
    total, plans = episode(env, replace(config, reseed=True))
    assert total < 9
    assert sum(plan.chosen == 2 for plan in plans) >= 6


@BOTH
@pytest.mark.parametrize(("actions", "least"), [("box", 5), ("multi_discrete", 10), ("multi_binary", 10)])
def test_other_action_spaces(kind, actions, least):
    env = tiny_config("Mimic", actions=actions, masked=actions == "multi_discrete")
    assert episode(env, kind(base="random", horizon=0, rollouts=8))[0] >= least
