"""The record that every learner reads, whether it was just played, imagined, or drawn from a replay."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from typing_extensions import TypeVar

from rlrun.core.records import Array, EndFlags, Episode, Observation

if TYPE_CHECKING:
    from torch import Tensor

X = TypeVar("X", default="Tensor")


@dataclass(slots=True)
class Rollout(EndFlags[X]):
    """T steps of N agents in each of B envs. No shape depends on what happened: masks say that."""

    observation: Observation[X]  # [T, B, N, ...]
    action: X  # [T, B, N, ...]
    reward: X  # [T, B, N] float32, the task's, clipped or shared if the env asks for that
    env_bonus: X  # [T, B, N] float32: what a bonus had to work out in the order of play
    next_observation: Observation[X]  # [T, B, N, ...]: where the action led, before any reset

    # Each [T, B, N] bool.
    valid: X  # the agent was present, and it was its turn. Other entries have no reward, and teach nothing.
    first: X  # its episode opens with this observation
    terminal: X  # no reward follows, as its episode terminated or it lost a life
    last: X  # its episode is over, or it is in none

    # From the agent that played. A replay keeps none of them, so there their last axis is empty.
    distribution: X  # [T, B, N, A or 2 A] float32
    value: X  # [T, B, N, H] float32. H is 0 if the agent spared its critic.
    memory: X  # [T, B, N, M], going into `observation`
    next_memory: X  # [T, B, N, M], going into `next_observation`

    episodes: list[tuple[int, Episode]] = field(default_factory=list)  # each with the t of its last step
    lag: int = 0  # updates that the learner has made since the weights that played it

    def map(self, function: Callable[[X], Any]) -> Rollout[Any]:
        observations = {name: getattr(self, name).map(function) for name in _OBSERVATIONS}
        return replace(self, **observations, **{name: function(getattr(self, name)) for name in _ARRAYS})

    def numpy(self: Rollout[Tensor]) -> Rollout[Array]:
        """Views of the same memory."""
        return self.map(lambda tensor: tensor.numpy())


_OBSERVATIONS = "observation", "next_observation"
_ARRAYS = [name for name, kind in Rollout.__annotations__.items() if kind == "X"]
