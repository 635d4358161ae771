"""Monte Carlo tree search. C is the number of leaves that are evaluated together."""

import itertools
import math

import numpy as np

from rlrun.agents.candidates import best_of
from rlrun.agents.config import TreeSearchConfig
from rlrun.agents.imagination import Imagination, Rules
from rlrun.agents.planner import Planner, Root
from rlrun.agents.tree import Descent, Node, Outcome, Tree
from rlrun.core.planning import Line, Plan
from rlrun.core.records import Array, observation_digest


class TreeSearch(Planner):
    def __init__(self, config: TreeSearchConfig, rules: Rules, rng: np.random.Generator) -> None:
        super().__init__(rules, config.candidates, rng)
        self._config = config
        self._expected: list[Outcome] = []  # of the last decision
        self._rollouts: list[tuple[float, int]] = []  # worth and length of its leaves' play that did not end

    def search(self, root: Root) -> Plan:
        config, model = self._config, self._rules.model
        reach = math.inf if config.uses_policy else config.horizon
        tree = Tree(self._root_node(root), config.exploration, config.optimism, model.stochastic, reach)
        left, self._rollouts = config.rollouts, []
        while descents := list(
            itertools.islice(iter(lambda: tree.descend(self._rng), None), min(left, model.width))
        ):
            left -= len(descents)
            leaves = iter(self._leaves([descent for descent in descents if descent.needs_leaf]))
            for descent in descents:
                tree.back_up(descent, next(leaves) if descent.needs_leaf else None)

        node = tree.root
        chosen = best_of(node.values, node.prior, self._rng)
        self._expected = node.outcomes[chosen]
        lines = {option: _best_line(node, option) for option, each in enumerate(node.outcomes) if each}
        return Plan(root.state, node.options, node.values, node.visits, lines, chosen)

    def _root_node(self, root: Root) -> Node:
        """The subtree of the last decision, if the game went as one of its outcomes did."""
        digest = observation_digest(root.observation, 0)
        for outcome in self._expected:
            if (outcome.digest, outcome.steps) == (digest, self.steps_held) and len(outcome.node.options):
                outcome.node.state = root.state  # what the observation does not show may differ
                self._bring_up_to_date(outcome.node)
                return outcome.node
        return Node(root.state, root.memory[0], root.options, root.prior, 0.0, root.options[:0])

    def _bring_up_to_date(self, kept: Node) -> None:
        """Its rollouts stop earlier than the new ones will. Where rewards have a sign, whichever option
        has more of the old ones would look worse or better. So they are credited the usual reward.
        """
        config, steps = self._config, self.steps_held

        def span(length: int) -> float:
            return sum(config.discount**time for time in range(length))

        if self._rollouts:
            usual = sum(worth for worth, _ in self._rollouts) / sum(
                span(length) for _, length in self._rollouts
            )
            kept.top_up(
                usual * span(steps), config.discount**steps, config.optimism, self._rules.model.stochastic
            )

    def _leaves(self, descents: list[Descent]) -> list[Outcome]:
        """Play each descent's last option, and evaluate where it leads."""
        if not descents:
            return []
        rules, ends = self._rules, [descent.path[-1] for descent in descents]
        memory = np.array([node.memory for node, _ in ends])
        copies = Imagination(rules, [node.state for node, _ in ends], memory, self._rng)
        action = np.array([node.options[option] for node, option in ends])
        copies.hold(action[:, None])

        steps = [len(copies.actions_of(row)) for row in range(len(ends))]
        return_so_far, weight, observation = copies.return_so_far, copies.weight, rules.model.observation
        memory, distribution = copies.memory.copy(), copies.decision().distribution
        going_on = copies.playing.nonzero()[0].tolist()
        states = dict(zip(going_on, rules.model.states(going_on), strict=True))
        estimates = self._estimates(copies, np.add(steps, [each.steps for each in descents]))

        outcomes = []
        for row, held in enumerate(steps):
            options, prior = action[:0], np.zeros(0)
            if row in states:
                options, prior = self._options(distribution[row, 0], observation.action_mask[row, 0])
            rollout = copies.actions_of(row)[held:]
            node = Node(states.get(row), memory[row], options, prior, float(estimates[row]), rollout)
            if not self._config.uses_policy and copies.playing[row]:
                node.beyond = float(copies.weight[row])
                self._rollouts.append((return_so_far[row] + weight[row] * node.estimate, held + len(rollout)))
            digest = observation_digest(observation, row)
            outcomes.append(Outcome(digest, copies.seeds[row], held, return_so_far[row], weight[row], node))
        return outcomes

    def _estimates(self, copies: Imagination, depths: Array) -> Array:
        """[C]: what the copies are worth from here on, `depths` steps from the root. It may play them on."""
        config = self._config
        copies.return_so_far, copies.weight = np.zeros(len(depths)), (copies.weight > 0).astype(np.float64)
        # With no values to end on, all rollouts stop at one time, or depth alone would look good or bad.
        copies.play(
            config.policy_horizon if config.uses_policy else config.replan_every + config.horizon - depths
        )
        return copies.worth()


def _best_line(node: Node, option: int) -> Line:
    """The best option at each node below, with its commonest outcome, and then the leaf's rollout."""
    worth, seeds, parts = float(node.values[option]), [], []
    while True:
        outcome = max(node.outcomes[option], key=lambda each: each.draws)
        seeds.append(outcome.seed)
        parts.append(node.options[[option] * outcome.steps])
        node = outcome.node
        if np.isnan(node.values).all():
            return Line(seeds[0], np.concatenate([*parts, node.rollout]), worth)
        option = int(np.nanargmax(node.values))
