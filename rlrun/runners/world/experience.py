"""Every real transition, episode by episode. R is the number of rows."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array, EnvSpec, Rollout
from rlrun.core.ring_buffers import GrowingRingBuffer
from rlrun.replay.storage import Storage
from rlrun.runners.world.model_states import ModelStates


@dataclass(frozen=True)
class RealOutcome:
    parts: list[Array]  # each [R, ...]: a vector, or an image's newest frame
    reward: Array  # [R]
    env_bonus: Array  # [R]
    terminal: Array  # [R] bool
    action_mask: Array  # [R, A] bool


class Experience:
    """A replay that forgets nothing. A transition's number is its step × `num_envs` + its env.

    Episodes are counted in the order of their starts. The second, and each `hold_out_every`th after it,
    is held out.
    """

    def __init__(self, spec: EnvSpec, num_envs: int, hold_out_every: int) -> None:
        self._storage = Storage(spec, num_envs, num_envs, rollout_steps=1, kind=GrowingRingBuffer)
        masks = GrowingRingBuffer(1, (num_envs, spec.num_actions), bool)
        self.rings = self._storage.rings | {"legal_before": masks}
        self.spec = spec
        self.stride = num_envs  # from a transition's number to that of the next in its episode
        self._hold_out_every = hold_out_every
        self._indexed_steps = -1

    @property
    def steps(self) -> int:
        return self._storage.steps

    def add(self, rollout: Rollout) -> None:
        self._storage.add(rollout)
        self.rings["legal_before"].append(rollout.observation.action_mask[:-1, :, 0])

    def windows(self, length: int, held_out: bool) -> Array:
        """In order, the start of every segment of `length` transitions that lies within one episode."""
        self._index()
        return ((self._transitions_left >= length) & (self._held_out == held_out)).nonzero()[0]

    def transitions_left(self, transitions: Array) -> Array:
        """[R]: how many transitions of its episode are stored, from each on."""
        self._index()
        return self._transitions_left[transitions]

    def states(self, transitions: Array, past_actions: int) -> ModelStates:
        """In which [R] transitions were made."""
        self._index()
        seen = self._storage.observations("before", *np.divmod(transitions, self.stride))
        ago = np.arange(past_actions, 0, -1)
        within = ago <= self._transitions_before[transitions, None]
        past = np.zeros((*within.shape, self.spec.num_actions), np.float32)
        earlier = (transitions[:, None] - ago * self.stride)[within]
        past[within] = self.spec.actions.features(self.actions(earlier))
        return ModelStates(seen, self._at("legal_before", transitions), past)

    def actions(self, transitions: Array) -> Array:
        return self._at("action", transitions)

    def outcomes(self, transitions: Array) -> RealOutcome:
        read = self._storage.reader("after", *np.divmod(transitions, self.stride))
        parts = [read(key, part.frame_channels) for key, part in self.spec.observation.items()]
        facts = (self._at(name, transitions) for name in ("reward", "env_bonus", "over", "legal_after"))
        return RealOutcome(parts, *facts)

    def has_whole_rewards(self) -> bool:
        rewards = self.rings["reward"].at(np.arange(self.steps))
        return bool((rewards == rewards.round()).all())

    def _at(self, name: str, transitions: Array) -> Array:
        return self.rings[name].at(*np.divmod(transitions, self.stride))

    def _index(self) -> None:
        """Works out where each transition stands in its episode, if the rings have grown or been loaded."""
        if self._indexed_steps == self.steps:
            return
        self._indexed_steps = self.steps
        opens = ~self.rings["follows"].at(np.arange(self.steps))  # [steps, B]
        episode = np.maximum.accumulate(np.where(opens, opens.cumsum().reshape(opens.shape) - 1, 0)).ravel()
        self._transitions_before = (
            np.arange(len(episode)) - opens.ravel().nonzero()[0][episode]
        ) // self.stride
        self._transitions_left = np.bincount(episode)[episode] - self._transitions_before
        self._held_out = episode % self._hold_out_every == 1
