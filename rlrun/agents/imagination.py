"""Copies of a game as a planner plays them. C is the number of copies."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.agents.player import Player
from rlrun.core.planning import GameState, Model
from rlrun.core.protocols import Agent
from rlrun.core.records import ActionSpec, Array


@dataclass(frozen=True)
class Rules:
    model: Model
    agent: Agent  # plays the rollouts, and gives priors and values
    discount: float
    hold: int  # steps for which an action is kept, while it stays legal
    clip_rewards: bool  # to match values that were learned from clipped rewards


def are_legal(actions: ActionSpec, action: Array, action_mask: Array) -> Array:
    """[C] bool, from [C, 1, ...] actions and [C, 1, A] masks."""
    return action_mask[np.arange(len(action))[:, None], 0, actions.chosen_options(action)].all(1)


class Imagination(Player[Model]):
    """It holds the model's copies until the next one is made."""

    def __init__(
        self, rules: Rules, states: Sequence[GameState], memory: Array, rng: np.random.Generator
    ) -> None:
        count = len(states)
        self.seeds: list[int] = rng.integers(2**31, size=count).tolist()
        rules.model.copy(states, self.seeds)
        super().__init__(rules.model, rules.agent, [rng] * count)
        self.memory = memory
        self.playing = np.ones(count, bool)
        self.return_so_far = np.zeros(count)  # Σ γᵗ rₜ
        self.weight = np.ones(count)  # γᵗ, or 0 once a copy has terminated
        self._rules = rules
        self._moves: list[tuple[Array, Array]] = []  # actions, and which copies made them

    def hold(self, action: Array) -> None:
        """Make one decision: keep to [C, 1, ...] `action` for as long as a live game would."""
        moving = self.playing.copy()
        for _ in range(self._rules.hold):
            moving = moving & self.playing & self._legal(action)
            if moving.any():
                self._move(action, moving)

    def play(self, steps: int | Array, first_action: Array | None = None) -> None:
        """Follow the agent for so many steps, or [C] so many. Any `first_action` is held first."""
        hold, action = self._rules.hold, first_action
        left = np.full(len(self.playing), 0 if action is None else hold)  # steps until the next decision
        for time in itertools.count():
            if not (moving := self.playing & (time < steps)).any():
                return
            action = self.decision().action if action is None else action
            due = moving & ((left == 0) | ~self._legal(action))
            if due.any():
                action = action.copy()
                action[due], left[due] = self.decision().action[due], hold
            self._move(action, moving)
            left -= 1

    def worth(self) -> Array:
        """[C]: each one's return so far, and the discounted value of where it stands."""
        return self.return_so_far + self.weight * self.decision().value[:, 0, 0]

    def actions_of(self, row: int) -> Array:
        """[L, ...]"""
        return np.array([action[row, 0] for action, moved in self._moves if moved[row]])

    def _legal(self, action: Array) -> Array:
        return are_legal(self.envs.spec.actions, action, self.envs.observation.action_mask)

    def _move(self, action: Array, moving: Array) -> None:
        rules, step = self._rules, self.step(action, moving)
        reward, terminal = step.reward[:, 0], step.terminal[:, 0]
        self._moves.append((action, moving))
        self.return_so_far = self.return_so_far + self.weight * (
            reward.clip(-1, 1) if rules.clip_rewards else reward
        )
        self.weight = self.weight * np.where(moving, rules.discount, 1) * ~terminal
        self.playing = self.playing & ~(terminal | step.last[:, 0])
