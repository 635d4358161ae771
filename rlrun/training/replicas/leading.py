"""The leader's side. Whatever it asks of its training state, the followers ask of theirs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from rlrun.config.schema import Config
from rlrun.core.errors import UsageError
from rlrun.core.records import Array
from rlrun.core.reducer import REDUCER, Group
from rlrun.training.replicas.local import Leader

if TYPE_CHECKING:
    from rlrun.training.state import TrainingState

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@contextlib.contextmanager
def followers(config: Config) -> Iterator[None]:
    """Starts them, unless torchrun has."""
    launched, wanted = REDUCER.group.size, config.replicas or 1
    if launched > 1 and launched != wanted:
        raise UsageError(f"This run has replicas={wanted}, and torchrun has started {launched} processes.")
    with contextlib.ExitStack() as stack:
        group: Group = REDUCER.group
        if launched < wanted:
            group = stack.enter_context(contextlib.closing(Leader(wanted)))
        group.announce(config)
        with REDUCER.over(group):
            yield
        group.announce(None)


def together(
    method: Callable[Parameters, Result], *given: Parameters.args, **named: Parameters.kwargs
) -> Result:
    """Call a method of the training state in every replica."""
    REDUCER.group.announce((method.__name__, given, named))
    return method(*given, **named)


def rings_of_all(state: TrainingState) -> dict[str, Any]:
    """Every replica's bulk data, for the leader to save and load."""
    return state.rings | {
        f"replica_{rank}/{name}": _FollowersRing(state, rank, name)
        for rank in range(1, REDUCER.group.size)
        for name in state.rings
    }


class _FollowersRing:
    COMPRESSED = False

    def __init__(self, state: TrainingState, rank: int, name: str) -> None:
        self._state, self._rank, self._name = state, rank, name

    def _ask(self, attribute: str, *arguments: Any) -> Any:
        return together(self._state.ask_ring, self._rank, self._name, attribute, *arguments)

    @property
    def first(self) -> int:
        return self._ask("first")

    @property
    def count(self) -> int:
        return self._ask("count")

    def pieces_from(self, start: int) -> list[tuple[int, Array]]:
        return self._ask("pieces_from", start)

    def put_back(self, start: int, piece: Array) -> None:
        self._ask("put_back", start, piece)
