"""The one acting loop. Training, evaluation, recording and planning all take their steps through it."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from rlrun.core.planning import Steppable
from rlrun.core.protocols import Agent
from rlrun.core.records import Array, Decision, Step

Envs = TypeVar("Envs", bound=Steppable)


class Player(Generic[Envs]):
    """An agent in B envs. It carries the agent's memory from step to step, and clears it between episodes."""

    def __init__(self, envs: Envs, agent: Agent, rngs: Sequence[np.random.Generator]) -> None:
        self.envs, self.agent, self.rngs = envs, agent, rngs
        agents = len(rngs), envs.spec.num_agents
        self.memory: Array = np.zeros((*agents, agent.memory_size), np.float32)  # going into the observation
        self.first: Array = np.ones(agents, bool)  # the observation opens the agent's episode
        self._decision: Decision | None = None

    def decision(self) -> Decision:
        """On the present observation. Asking again gives the same one."""
        self._decision = self._decision or self._decide()
        return self._decision

    def _decide(self) -> Decision:
        return self.agent.act(self.envs.observation, self.memory, self.rngs)

    def step(self, action: Array | None = None, moving: Array | None = None) -> Step:
        """With the agent's own action unless one is given, in all envs or those in [B] `moving`."""
        memory = self.decision().memory if self.agent.memory_size else self.memory
        step = self.envs.step(self.decision().action if action is None else action, moving)
        self.first, self._decision = step.last & self.envs.observation.present, None
        if self.agent.memory_size:
            memory = memory if moving is None else np.where(moving[:, None, None], memory, self.memory)
            self.memory = memory * ~self.first[..., None]
        return step

    def forget(self, indices: list[int]) -> None:
        """Call it for envs that were given a new episode between two steps."""
        self.memory[indices], self.first[indices], self._decision = 0, True, None
