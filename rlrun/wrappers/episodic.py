"""Novelty within an episode. R counts transitions, and L the observations of one episode among them.

It depends on the order of play, so it is worked out once, before the runner sees a rollout, and travels with
each transition as its `env_bonus`. Agents are numbered across all envs.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.core.records import Array, Metrics, State
from rlrun.core.ring_buffers import RingBuffer
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.core.transitions import Transitions, transitions_of
from rlrun.wrappers.view import View


class EpisodicNovelty(Saved, ABC):
    """An episode's memory is one array, which sums up the codes of its observations so far."""

    view: View

    def __init__(self) -> None:
        self.rings: dict[str, RingBuffer] = {}
        self._memories: dict[int, Array] = {}  # by agent, of the episodes in play

    @abstractmethod
    def codes(self, rows: Array) -> Array:
        """[R, ...] observations, as `view` gives them, to [R, ...] codes."""

    @abstractmethod
    def remembering(self, first: Array) -> Array:
        """The memory of an episode that has seen one code."""

    @abstractmethod
    def visit(self, memory: Array, codes: Array) -> tuple[Array, Array]:
        """[L] novelties of an episode's next codes, each given all before it, and the memory after them."""

    def prepare(self, transitions: Transitions) -> None:
        """Called before new transitions are scored, for the statistics of inputs."""

    def learn(self, transitions: Transitions) -> Metrics:
        """Called after they are scored."""
        return {}

    def marked(self, rollout: Rollout) -> tuple[Rollout, Metrics]:
        """The rollout with its novelties. It must follow on from the last one."""
        if not rollout.valid.any():
            return rollout, {}
        transitions = transitions_of(rollout)
        _, envs, members = (valid := transitions.valid).nonzero()
        self.prepare(transitions)
        agents = envs * valid.shape[2] + members
        novelty = self.follow(self._memories, transitions, agents, rollout.last.numpy()[valid])
        metrics = {"wrapper/episodic_novelty": float(novelty.mean())} | self.learn(transitions)
        return replace(rollout, env_bonus=rollout.env_bonus.new_tensor(transitions.by_step(novelty))), metrics

    def follow(
        self, memories: dict[int, Array], transitions: Transitions, agents: Array, ends: Array
    ) -> Array:
        """[R] novelties of transitions in the order of play. Nothing changes but `memories`."""
        codes, novelty = self.codes(self.view.of(transitions.after)), np.zeros(len(agents), np.float32)
        segments, opening = [], []
        for agent in np.unique(agents).tolist():
            (rows,) = (agents == agent).nonzero()
            for place, segment in enumerate(np.split(rows, ends[rows[:-1]].nonzero()[0] + 1)):
                segments.append((agent, segment))
                if place or agent not in memories:
                    opening.append(segment[0])
        firsts = iter(self.codes(self.view.of(transitions.before)[opening]) if opening else ())
        for agent, segment in segments:
            memory = memories.pop(agent) if agent in memories else self.remembering(next(firsts))
            novelty[segment], memory = self.visit(memory, codes[segment])
            if not ends[segment[-1]]:
                memories[agent] = memory
        return novelty

    def state_dict(self) -> State:
        return super().state_dict() | {
            "lanes": list(self._memories),
            "memories": list(self._memories.values()),
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._memories = dict(zip(state["lanes"], map(np.asarray, state["memories"]), strict=True))


def episodic_part(wrapper: Any) -> EpisodicNovelty | None:
    """A user's wrapper need not know of such a thing."""
    return getattr(wrapper, "episodic", None)
