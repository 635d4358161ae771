"""What every planner shares: when it searches, and how it keeps to what it chose."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from rlrun.agents.candidates import candidate_actions
from rlrun.agents.imagination import Rules, are_legal
from rlrun.core.planning import GameState, Plan, Position
from rlrun.core.records import Array, Decision, Observation


@dataclass(frozen=True)
class Root:
    state: GameState
    observation: Observation  # [1, 1, ...]
    memory: Array  # [1, 1, M], going into the observation
    options: Array  # [K, ...]
    prior: Array  # [K]


class Planner(ABC):
    """Plays one episode, and must be asked at each of its steps."""

    def __init__(self, rules: Rules, candidates: int, rng: np.random.Generator) -> None:
        self.plan: Plan | None = None
        self.steps_held = 0  # for how many steps the plan has been played, counting the one just decided
        self._rules = rules
        self._candidates = candidates
        self._rng = rng
        self._memory = np.zeros((1, 1, rules.agent.memory_size), np.float32)

    @abstractmethod
    def search(self, root: Root) -> Plan: ...

    def decide(self, position: Position) -> Decision:
        """The agent's own decision, with the planned action in place of its own."""
        rules, observation = self._rules, position.observation
        own = rules.agent.act(observation, self._memory, [self._rng])
        if self.plan is None or not self._still_holds(self.plan, observation):
            options, prior = self._options(own.distribution[0, 0], observation.action_mask[0, 0])
            state = rules.model.state_at(position)
            self.plan = self.search(Root(state, observation, self._memory, options, prior))
            self.steps_held = 0
        self.steps_held += 1
        self._memory = own.memory
        return replace(own, action=_chosen_action(self.plan))

    def _still_holds(self, plan: Plan, observation: Observation) -> bool:
        legal = are_legal(self._rules.model.spec.actions, _chosen_action(plan), observation.action_mask)
        return self.steps_held < self._rules.hold and bool(legal[0])

    def _options(self, distribution: Array, legal: Array) -> tuple[Array, Array]:
        actions = self._rules.model.spec.actions
        return candidate_actions(actions, distribution, legal, self._candidates, self._rng)


def _chosen_action(plan: Plan) -> Array:
    """[1, 1, ...]"""
    return plan.options[None, None, plan.chosen]
