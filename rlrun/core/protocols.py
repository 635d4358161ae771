"""The interfaces that let any env, agent, runner and wrapper work with any other."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from rlrun.core.planning import Position, Steppable
from rlrun.core.records import (
    Array,
    Decision,
    EpisodeStart,
    LazyMetrics,
    Metrics,
    Observation,
    State,
)
from rlrun.core.ring_buffers import RingBuffer
from rlrun.core.rollout import Rollout
from rlrun.core.seeding import EpisodeSeeds
from rlrun.core.transitions import Transitions


class Stateful(Protocol):
    """Anything that changes during training. Resuming is building it, then loading this."""

    def state_dict(self) -> State: ...

    def load_state_dict(self, state: State) -> None: ...


@runtime_checkable
class KeepsRings(Protocol):
    """A runner or wrapper with bulk data, which is saved beside the checkpoints and not in its state."""

    rings: dict[str, RingBuffer]


class EnvBatch(Steppable, Protocol):
    """B envs that move together."""

    num_envs: int
    # With them, an env whose episode ends starts its next one in the same step. Otherwise it waits.
    seeds: EpisodeSeeds | None

    def start(self, starts: Mapping[int, EpisodeStart]) -> None: ...


class PlayedEnvs(EnvBatch, Protocol):
    """Envs in which an agent can be evaluated and recorded."""

    label: str

    def render(self, index: int) -> Array:
        """[height, width, 3] uint8"""

    def return_so_far(self, index: int) -> float: ...

    def position(self, index: int) -> Position | None:
        """None between episodes."""


@runtime_checkable
class RestorableEnvs(Protocol):
    """Envs whose episodes go on across a checkpoint."""

    def state_dict(self) -> State: ...

    def restore(self, state: State, progress: "Progress | None" = None) -> list[int]:
        """Go back to a saved state, and name the envs that could not, which need a new episode."""


class Agent(Protocol):
    memory_size: int

    def act(self, observation: Observation, memory: Array, rngs: Sequence[np.random.Generator]) -> Decision:
        """Decide for B envs. Row b draws from `rngs[b]` alone; `memory` [B, N, M] starts as zeros."""


@runtime_checkable
class Refreshable(Protocol):
    """An agent that prepares its weights for acting. The collector has it do so anew for each rollout."""

    def refresh(self) -> None: ...


class Wrapper(Stateful, Protocol):
    """A reward bonus, which the runner asks for and trains."""

    task_weight: float
    bonus_weight: float
    gamma: float  # the bonus's own discount

    def score_then_learn(self, transitions: Transitions) -> tuple[Array, Metrics]:
        """The bonus [R] of a new rollout's transitions, from before they were learned, and metrics to log."""

    def score(self, transitions: Transitions) -> Array:
        """The bonus [R] that any transitions would get now. It changes nothing."""


class Runner(Stateful, Protocol):
    """A learning algorithm. The policy and the wrapper are saved apart, and loaded before it."""

    agent: Agent  # plays the training episodes

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        """Learn from one rollout. `progress` runs from 0 to 1 over the schedules, then stays there."""


class Progress(Protocol):
    """Where a long job says how far it is. A call may raise `Stopped` to end the job."""

    def begin(self, task: str, total: int, done: int = 0) -> None: ...

    def advance(self, done: int, note: str = "") -> None: ...
