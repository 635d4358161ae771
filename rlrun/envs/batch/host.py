"""Owns some of a batch's envs and plays them into the shared buffers, in a worker or in-process."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from rlrun.core.errors import EnvError, RlrunError
from rlrun.core.records import Array, EpisodeStart, Info
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.slots import GymSlot, Slot
from rlrun.envs.config import EnvConfig
from rlrun.envs.rendering import FrameReader
from rlrun.envs.teams.slot import TeamSlot


class Host:
    def __init__(
        self, config: EnvConfig, render: bool, buffers: Buffers, on_replay: Callable[[], None]
    ) -> None:
        """`on_replay` is called after each replayed step, and may raise to give the replay up."""
        self._on_replay = on_replay
        self._frames = FrameReader(config.label)
        self._config = config
        self._render = render
        self._buffers = buffers
        self._slots: dict[int, Slot] = {}

    def serve(self, method: str, argument: Any) -> Any:
        """Call one of the methods below. Whatever an env raises comes out with that env's traceback."""
        handler: Callable[[Any], Any] = getattr(self, method)
        try:
            return handler(argument)
        except RlrunError:
            raise
        except (Exception, SystemExit) as error:
            raise EnvError.from_exception(self._config.label) from error

    def make(self, index: int) -> None:
        kind = TeamSlot if self._config.spec.team else GymSlot
        self._slots[index] = kind(self._config, self._render, self._buffers, index)
        self._buffers.heartbeats[index] += 1

    def start(self, episodes: dict[int, tuple[EpisodeStart, Array]]) -> list[int]:
        """Begin episodes and replay their [steps, N, ...] actions. Returns the envs that ended on the way."""
        ended_early = []
        for index, (start, actions) in episodes.items():
            slot = self._slots[index]
            slot.reset(start)
            self._buffers.heartbeats[index] += 1
            for action in actions.tolist():
                try:
                    ended = slot.step(action)
                except RlrunError:
                    raise
                except Exception:
                    # It took this action before, so it has strayed from the saved episode.
                    ended = True
                self._buffers.heartbeats[index] += 1
                self._on_replay()
                if ended:
                    ended_early.append(index)
                    break
        return ended_early

    def step(self, indices: Iterable[int]) -> dict[int, Info]:
        """Returns the counters of each env whose episode ended."""
        slots, actions = self._slots, self._buffers.action.tolist()
        return {index: slots[index].counters() for index in indices if slots[index].step(actions[index])}

    def snapshots(self, indices: Iterable[int]) -> dict[int, bytes]:
        return {index: self._slots[index].snapshot() for index in indices}

    def counters(self, index: int) -> Info:
        return self._slots[index].counters()

    def render(self, index: int) -> Array:
        return self._frames.read(self._slots[index].env.render())

    def close(self) -> None:
        while self._slots:
            # One env that fails to close must not keep the others open.
            with contextlib.suppress(Exception, SystemExit):
                self._slots.popitem()[1].env.close()
