"""The interfaces that let any env, agent, runner and wrapper work with any other."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from rlrun.core.records import (
    Array,
    Decision,
    EnvSpec,
    EpisodeStart,
    Metrics,
    Observation,
    Rollout,
    State,
    Step,
)


class Stateful(Protocol):
    """Anything that changes during training. Resuming is building it, then loading this."""

    def state_dict(self) -> State: ...

    def load_state_dict(self, state: State) -> None: ...


class EnvBatch(Protocol):
    """B envs that move together, and start an episode only when told to."""

    spec: EnvSpec
    num_envs: int
    observation: Observation  # replaced by `start` and `step`, never changed in place

    def start(self, starts: Mapping[int, EpisodeStart]) -> None: ...

    def step(self, action: Array) -> Step:
        """Move each env that is in an episode. `action` is [B, N]."""

    def state_dict(self) -> State: ...

    def restore(self, state: State) -> list[int]:
        """Go back to a saved state, and name the envs that could not, which need a new episode."""


class Agent(Protocol):
    memory_size: int

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        """Decide for B envs. Row b draws from `rngs[b]` alone; `memory` [B, N, M] starts as zeros."""


class Wrapper(Stateful, Protocol):
    """A reward bonus, which the runner asks for and trains."""

    task_weight: float
    bonus_weight: float
    gamma: float  # the bonus's own discount

    def score_then_learn(self, rollout: Rollout) -> tuple[Array, Metrics]:
        """The scaled bonus [T, B, N] of each move, from before it was learned, and figures to log."""


class Runner(Stateful, Protocol):
    """A learning algorithm. The policy and the wrapper are saved apart, and loaded before it."""

    agent: Agent  # plays the training episodes

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        """Learn from one rollout. `progress` runs from 0 to 1 over the schedules, then stays there."""


class Progress(Protocol):
    """Where a long job says how far it is. A call may raise `Stopped` to end the job."""

    def begin(self, task: str, total: int, done: int = 0) -> None: ...

    def advance(self, done: int, note: str = "") -> None: ...
