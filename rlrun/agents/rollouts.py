"""Flat Monte Carlo planning: each option is worth the mean of the rollouts that start with it."""

import math
from collections import deque

import numpy as np

from rlrun.agents.candidates import best_of
from rlrun.agents.config import RolloutPlannerConfig
from rlrun.agents.imagination import Imagination, Rules
from rlrun.agents.planner import Planner, Root
from rlrun.core.planning import Line, Plan
from rlrun.core.records import Array

_SCALE_WINDOW = 30  # decisions
_MIN_SCALE = 1e-3


class RolloutPlanner(Planner):
    def __init__(self, config: RolloutPlannerConfig, rules: Rules, rng: np.random.Generator) -> None:
        super().__init__(rules, config.candidates, rng)
        self._config = config
        self._best_values: deque[float] = deque(maxlen=_SCALE_WINDOW)
        self._rollouts_so_far = 0

    def search(self, root: Root) -> Plan:
        config, rules, count = self._config, self._rules, len(root.options)
        firsts = self._first_options(root.prior)
        totals, lines = np.zeros(count), dict[int, Line]()
        for start in range(0, config.rollouts, rules.model.width):
            batch = firsts[start : start + rules.model.width]
            copies = Imagination(
                rules, [root.state] * len(batch), root.memory.repeat(len(batch), 0), self._rng
            )
            copies.play(rules.hold + config.horizon, root.options[batch, None])
            for row, (option, worth) in enumerate(zip(batch.tolist(), copies.worth().tolist(), strict=True)):
                totals[option] += worth
                if option not in lines or worth > lines[option].worth:
                    lines[option] = Line(copies.seeds[row], copies.actions_of(row), worth)

        visits = np.bincount(firsts, minlength=count)
        values = totals / np.where(visits, visits, np.nan)
        self._best_values.append(float(np.nanmax(values)))
        scale = max(float(np.std(self._best_values)), _MIN_SCALE)
        bonus = config.uct_const * root.prior * np.sqrt(math.log(config.rollouts) / (1 + visits))
        chosen = best_of(values / scale + bonus, root.prior, self._rng)
        return Plan(root.state, root.options, values, visits, lines, chosen)

    def _first_options(self, prior: Array) -> Array:
        """[rollouts]. The round goes on across decisions, so that too few rollouts still try every action."""
        count = self._config.rollouts
        if not self._config.uniform_first_action:
            return self._rng.choice(len(prior), count, p=prior)
        self._rollouts_so_far += count
        return np.arange(self._rollouts_so_far - count, self._rollouts_so_far) % len(prior)
