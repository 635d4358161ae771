"""A search tree, and PUCT's way down it (Rosin, 2011; Schrittwieser et al., 2020). K counts options."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rlrun.core.planning import GameState
from rlrun.core.records import Array

_EVEN_SHARE = 0.25  # of the prior; a policy that is sure of itself would otherwise never be checked


@dataclass(eq=False)
class Node:
    """A place where a decision is due. One with no options is the end of the game."""

    state: GameState
    memory: Array  # [1, M], going into its observation
    options: Array  # [K, ...]
    prior: Array  # [K]
    estimate: float  # its worth as a leaf
    rollout: Array  # [L, ...]: the actions behind that estimate
    beyond: float = 0.0  # the weight of a reward just after that rollout, unless a value or an end covers it

    def __post_init__(self) -> None:
        count = len(self.options)
        self.value = self.estimate
        self.visits = np.zeros(count, np.int64)  # [K], with those that still wait for their leaf
        self.values = np.full(count, np.nan)  # [K]; NaN until an option's first leaf is in
        self.solved = np.zeros(count, bool)  # [K]: every way on is known to the end of the game
        self.outcomes: list[list[Outcome]] = [[] for _ in range(count)]

    def refresh(self, option: int, optimism: float, stochastic: bool) -> None:
        """After a visit has come back. The value is between the visits' mean and the best option's value."""
        outcomes = self.outcomes[option]
        self.values[option] = sum(each.draws * each.worth for each in outcomes) / _draws(outcomes)
        self.solved[option] = not stochastic and outcomes[0].node.solved.all()
        tried = ~np.isnan(self.values)
        values, visits = self.values[tried], self.visits[tried]
        mean = (self.estimate + values @ visits) / (1 + visits.sum())
        self.value = float(values.max() if self.solved.all() else mean + optimism * (values.max() - mean))

    def top_up(self, worth: float, discount: float, optimism: float, stochastic: bool) -> None:
        """Lengthen each rollout below by a stretch of this `worth` and this `discount`."""
        for node in reversed(list(self.walk())):
            node.estimate += node.beyond * worth
            node.value, node.beyond = node.estimate, node.beyond * discount
            for option, outcomes in enumerate(node.outcomes):
                if outcomes:
                    node.refresh(option, optimism, stochastic)

    def walk(self) -> Iterator[Node]:
        """Each node before those below it."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += [each.node for outcomes in node.outcomes for each in outcomes]


@dataclass(eq=False)
class Outcome:
    """Where holding an option led. In a stochastic model, an option has several."""

    digest: str  # of the observation
    seed: int
    steps: int
    return_so_far: float  # Σ γᵗ rₜ on the way
    weight: float  # of the node's value: γ to the steps, or 0 after a termination
    node: Node
    draws: int = 1
    visits: int = 1

    @property
    def worth(self) -> float:
        return self.return_so_far + self.weight * self.node.value


def _draws(outcomes: list[Outcome]) -> int:
    return sum(each.draws for each in outcomes)


@dataclass
class Descent:
    """A visit's way from the root."""

    path: list[tuple[Node, int]] = field(default_factory=list)  # each node, with the option taken there
    steps: int = 0  # from the root to the last of those nodes
    needs_leaf: bool = True  # otherwise it came to a known end of the game, or to the tree's greatest depth


class Tree:
    """Nodes that lie more than `reach` steps below the root stay leaves."""

    def __init__(
        self, root: Node, exploration: float, optimism: float, stochastic: bool, reach: float
    ) -> None:
        self.root = root
        self._reach = reach
        self._exploration = exploration
        self._optimism = optimism
        self._stochastic = stochastic
        self._low, self._high = math.inf, -math.inf
        for node in root.walk():
            self._widen_bounds(node.values)

    def descend(self, rng: np.random.Generator) -> Descent | None:
        """It counts as a visit at once, which steers the rest of its batch elsewhere.

        None if it comes to a node whose options are all solved, or wait for their first leaf.
        """
        node, descent, passed = self.root, Descent(), []
        while True:
            if (option := self._option_to_visit(node, rng)) is None:
                return None
            outcomes = node.outcomes[option]
            descent.path.append((node, option))
            # In a stochastic model, an option's outcome is drawn as often as the root of its visits.
            if not outcomes or (self._stochastic and _draws(outcomes) ** 2 <= node.visits[option]):
                break
            passed.append(min(outcomes, key=lambda each: each.visits / each.draws))
            node = passed[-1].node
            descent.steps += passed[-1].steps
            if not len(node.options) or descent.steps > self._reach:
                descent.needs_leaf = False
                break
        for node, option in descent.path:
            node.visits[option] += 1
        for outcome in passed:
            outcome.visits += 1
        return descent

    def back_up(self, descent: Descent, outcome: Outcome | None) -> None:
        if outcome:
            node, option = descent.path[-1]
            facts = outcome.digest, outcome.return_so_far, outcome.weight
            for known in node.outcomes[option]:
                if (known.digest, known.return_so_far, known.weight) == facts:
                    known.draws += 1
                    break
            else:
                node.outcomes[option].append(outcome)
        for node, option in reversed(descent.path):
            node.refresh(option, self._optimism, self._stochastic)
            self._widen_bounds(node.values[option : option + 1])

    def _option_to_visit(self, node: Node, rng: np.random.Generator) -> int | None:
        """The highest of value + c × prior × √(1 + all visits) / (1 + visits), with values from 0 to 1.

        An option that has no value yet takes that of the best beside it.
        """
        unknown, spread = np.isnan(node.values), self._high - self._low
        if (closed := node.solved | (unknown & (node.visits > 0))).all():
            return None
        prior = (1 - _EVEN_SHARE) * node.prior + _EVEN_SHARE / len(node.prior)
        scores = self._exploration * prior * math.sqrt(1 + node.visits.sum()) / (1 + node.visits)
        if spread > 1e-9 and not unknown.all():
            scores += (np.where(unknown, node.values[~unknown].max(), node.values) - self._low) / spread
        scores[closed] = -math.inf
        best = (scores == scores.max()).nonzero()[0]
        return int(best[0] if len(best) == 1 else best[rng.integers(len(best))])

    def _widen_bounds(self, values: Array) -> None:
        for value in values.tolist():
            if not math.isnan(value):
                self._low, self._high = min(self._low, value), max(self._high, value)
