"""Every real move, episode by episode. R is the number of rows."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array, EnvSpec, Rollout
from rlrun.core.rings import GrowingRing
from rlrun.runners.replay import Replay
from rlrun.runners.world.situations import Situations


@dataclass(frozen=True)
class RealOutcome:
    parts: list[Array]  # each [R, ...]: a vector, or an image's newest frame
    reward: Array  # [R]
    env_bonus: Array  # [R]
    over: Array  # [R] bool
    legal: Array  # [R, A] bool


class Experience(Replay):
    """A replay that forgets nothing. A move's number is its step × `num_envs` + its env.

    Episodes are counted in the order of their starts. The second, and each `hold_out_every`th after it,
    is held out.
    """

    def __init__(self, spec: EnvSpec, num_envs: int, hold_out_every: int) -> None:
        super().__init__(spec, num_envs, num_envs, rollout_steps=1, kind=GrowingRing)
        self.rings["legal_before"] = GrowingRing(1, (num_envs, spec.num_actions), bool)
        self.spec = spec
        self.stride = num_envs  # from a move's number to that of the next in its episode
        self._hold_out_every = hold_out_every
        self._indexed_steps = -1

    def add(self, rollout: Rollout) -> None:
        super().add(rollout)
        self.rings["legal_before"].append(rollout.observation.action_mask[:-1, :, 0])

    def windows(self, length: int, held_out: bool) -> Array:
        """In order, the first move of every run of `length` moves that lies within one episode."""
        self._index()
        return ((self._moves_left >= length) & (self._held_out == held_out)).nonzero()[0]

    def moves_left(self, moves: Array) -> Array:
        """[R]: how many moves of its episode are stored, from each on."""
        self._index()
        return self._moves_left[moves]

    def situations(self, moves: Array, past_actions: int) -> Situations:
        """In which [R] moves were made."""
        self._index()
        read = self._reader("before", *np.divmod(moves, self.stride))
        ago = np.arange(past_actions, 0, -1)
        within = ago <= self._moves_before[moves, None]
        past = np.zeros((*within.shape, self.spec.num_actions), np.float32)
        earlier = (moves[:, None] - ago * self.stride)[within]
        past[within] = self.spec.actions.features(self.actions(earlier))
        return Situations({key: read(key, 0) for key in self._stores}, self._at("legal_before", moves), past)

    def actions(self, moves: Array) -> Array:
        return self._at("action", moves)

    def outcomes(self, moves: Array) -> RealOutcome:
        read = self._reader("after", *np.divmod(moves, self.stride))
        parts = [read(key, part.frame_channels) for key, part in self.spec.observation.items()]
        facts = (self._at(name, moves) for name in ("reward", "env_bonus", "over", "legal_after"))
        return RealOutcome(parts, *facts)

    def has_whole_rewards(self) -> bool:
        rewards = self.rings["reward"].at(np.arange(self.steps))
        return bool((rewards == rewards.round()).all())

    def _at(self, name: str, moves: Array) -> Array:
        return self.rings[name].at(*np.divmod(moves, self.stride))

    def _index(self) -> None:
        """Works out where each move stands in its episode, if the rings have grown or been loaded."""
        if self._indexed_steps == self.steps:
            return
        self._indexed_steps = self.steps
        opens = ~self.rings["follows"].at(np.arange(self.steps))  # [steps, B]
        episode = np.maximum.accumulate(np.where(opens, opens.cumsum().reshape(opens.shape) - 1, 0)).ravel()
        self._moves_before = (np.arange(len(episode)) - opens.ravel().nonzero()[0][episode]) // self.stride
        self._moves_left = np.bincount(episode)[episode] - self._moves_before
        self._held_out = episode % self._hold_out_every == 1
