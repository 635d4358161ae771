"""The one count of episodes, and their history as seeds and actions, which is all an env's state."""

import hashlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.planning import Position
from rlrun.core.records import (
    Array,
    EnvSpec,
    Episode,
    EpisodeStart,
    Info,
    Observation,
    State,
    observation_digest,
)

Played = tuple[EpisodeStart, Array]  # with its [steps, N, ...] actions
# An env that has shown no memory of earlier episodes is spared longer checkpoints than this.
_MOST_IDLE_BYTES = 32_000_000


class Ending(NamedTuple):
    """What only the env knows of an episode that is over."""

    info: Info
    joined: Sequence[bool] = (True,)  # which of its agents took part


class EpisodeCounter:
    def __init__(self, spec: EnvSpec, num_envs: int) -> None:
        self._team = spec.team
        self.starts: list[EpisodeStart | None] = [None] * num_envs  # None between episodes
        self.playing = np.zeros(num_envs, bool)  # [B]
        self.lengths = np.zeros(num_envs, np.int64)  # [B]
        self.returns = np.zeros((num_envs, spec.num_agents))  # [B, N]
        self.clipped_returns = np.zeros((num_envs, spec.num_agents))  # [B, N]

    def begin(self, starts: Mapping[int, EpisodeStart]) -> None:
        for index, start in starts.items():
            self.end(index)
            self.starts[index], self.playing[index] = start, True
            self.lengths[index] = self.returns[index] = self.clipped_returns[index] = 0

    def add(self, action: Array, reward: Array, moved: Array) -> None:
        """A [B, N, ...] move. Envs that are not in [B] `moved` must have a reward of 0."""
        self.lengths += moved
        self.returns += reward
        self.clipped_returns += np.minimum(np.maximum(reward, -1.0), 1.0)

    def end(self, index: int) -> None:
        self.starts[index], self.playing[index] = None, False

    def finish(self, index: int, ending: Ending, final: Observation, capped: bool = False) -> Episode:
        start, (info, joined), returns = self.starts[index], ending, self.returns[index].tolist()
        assert start is not None
        self.end(index)
        return Episode(
            env_index=index,
            seed=start.seed,
            total_return=float(self.returns[index].sum()) / sum(joined),
            clipped_return=float(self.clipped_returns[index].sum()) / sum(joined),
            length=int(self.lengths[index]),
            capped=capped,
            info=info,
            fingerprint=self._fingerprint(index, final),
            agent_returns={name: returns[agent] for agent, name in enumerate(self._team) if joined[agent]},
        )

    def _fingerprint(self, index: int, final: Observation) -> str:
        return ""


class Past:
    """One env's finished episodes, packed, since there may be millions."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, dtype
        self.clear()

    def clear(self) -> None:
        self._episodes = array("q")  # for each: the seed, the no-op limit or −1, and the length
        self._actions = bytearray()

    @property
    def nbytes(self) -> int:
        return len(self._actions) + self._episodes.itemsize * len(self._episodes)

    def add(self, start: EpisodeStart, actions: Array) -> None:
        self._episodes.extend((start.seed, -1 if start.max_noops is None else start.max_noops, len(actions)))
        self._actions += actions.tobytes()

    def __iter__(self) -> Iterator[Played]:
        state, first = self.state_dict(), 0
        for seed, noops, length in state["episodes"].tolist():
            yield EpisodeStart(seed, None if noops < 0 else noops), state["actions"][first : first + length]
            first += length

    def state_dict(self) -> State:
        actions = np.frombuffer(bytes(self._actions), self._dtype).reshape(-1, *self._shape)
        return {"episodes": np.array(self._episodes, np.int64).reshape(-1, 3), "actions": actions}

    def load_state_dict(self, state: State) -> None:
        self._episodes = array("q", np.asarray(state["episodes"]).tobytes())
        self._actions = bytearray(np.asarray(state["actions"]).tobytes())


class EpisodeHistory(EpisodeCounter):
    """It also keeps the actions of the episodes in play, and with `keeps_the_past` those of earlier ones."""

    def __init__(self, spec: EnvSpec, num_envs: int, keeps_the_past: bool = False) -> None:
        super().__init__(spec, num_envs)
        self._rows = np.arange(num_envs)
        dtype = spec.actions.dtype if spec.actions.continuous else np.min_scalar_type(-spec.num_actions)
        shape = spec.num_agents, *spec.actions.shape
        self._actions = np.zeros((num_envs, 256, *shape), dtype)
        self.pasts = [Past(shape, dtype) for _ in range(num_envs)] if keeps_the_past else []

    def end(self, index: int) -> None:
        if self.pasts and (start := self.starts[index]):
            self.pasts[index].add(start, self._actions[index, : self.lengths[index]])
        super().end(index)

    def add(self, action: Array, reward: Array, moved: Array) -> None:
        try:
            self._actions[self._rows, self.lengths] = action
        except IndexError:
            self._reserve(2 * self._actions.shape[1])
            self._actions[self._rows, self.lengths] = action
        super().add(action, reward, moved)

    def _fingerprint(self, index: int, final: Observation) -> str:
        game = self.actions(index).tobytes() + self.returns[index].tobytes()
        return hashlib.blake2b(game).hexdigest()[:32] + observation_digest(final, index)

    def position(self, index: int, observation: Observation) -> Position | None:
        """None between episodes."""
        start = self.starts[index]
        return Position(start, self.actions(index), observation.select([index])) if start else None

    def actions(self, index: int) -> Array:
        """[steps, N, ...]"""
        return self._actions[index, : self.lengths[index]].copy()

    def episodes(self, index: int, with_the_past: bool) -> list[Played]:
        """What a new env must play to stand where this one does."""
        start = self.starts[index]
        return [
            *(self.pasts[index] if with_the_past else ()),
            *([(start, self.actions(index))] if start else ()),
        ]

    def forget_a_long_past(self) -> None:
        if sum(past.nbytes for past in self.pasts) > _MOST_IDLE_BYTES:
            self.pasts = []

    def _reserve(self, steps: int) -> None:
        missing = max(steps - self._actions.shape[1], 0)
        self._actions = np.pad(self._actions, [(0, 0), (0, missing), *[(0, 0)] * (self._actions.ndim - 2)])

    def state_dict(self) -> State:
        return {
            "starts": [None if start is None else [start.seed, start.max_noops] for start in self.starts],
            "actions": [self.actions(index) for index in range(len(self.starts))],
            "returns": self.returns.copy(),
            "clipped_returns": self.clipped_returns.copy(),
            "pasts": [past.state_dict() for past in self.pasts],
        }

    def load_state_dict(self, state: State) -> None:
        self.starts = [None if start is None else EpisodeStart(*start) for start in state["starts"]]
        self.playing[:] = [start is not None for start in self.starts]
        self.lengths[:] = [len(actions) for actions in state["actions"]]
        self._reserve(int(self.lengths.max()))
        for index, actions in enumerate(state["actions"]):
            self._actions[index, : len(actions)] = np.asarray(actions)
        self.returns[:] = np.asarray(state["returns"])
        self.clipped_returns[:] = np.asarray(state["clipped_returns"])
        self.pasts = self.pasts[: len(state["pasts"])]
        for past, saved in zip(self.pasts, state["pasts"], strict=False):
            past.load_state_dict(saved)
