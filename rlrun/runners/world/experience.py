"""Every real transition, episode by episode. R is the number of rows."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array, EnvSpec
from rlrun.core.ring_buffers import GrowingRingBuffer
from rlrun.core.rollout import Rollout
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
        self.rings = self._storage.rings
        self.spec = spec
        self.stride = num_envs  # from a transition's number to that of the next in its episode
        self._hold_out_every = hold_out_every
        self._indexed_steps = -1

    @property
    def steps(self) -> int:
        return self._storage.steps

    def add(self, rollout: Rollout) -> None:
        self._storage.add(rollout.numpy())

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
        seen = self._stored(transitions).observation.select((0, slice(None), 0))
        ago = np.arange(past_actions, 0, -1)
        within = ago <= self._transitions_before[transitions, None]
        past = np.zeros((*within.shape, self.spec.num_actions), np.float32)
        earlier = (transitions[:, None] - ago * self.stride)[within]
        past[within] = self.spec.actions.features(self.actions(earlier))
        return ModelStates(seen.arrays, seen.action_mask, past)

    def actions(self, transitions: Array) -> Array:
        return self.rings["action"].at(*np.divmod(transitions, self.stride))

    def outcomes(self, transitions: Array) -> RealOutcome:
        stored = self._stored(transitions)
        reached, parts = stored.next_observation, self.spec.observation.items()
        newest = [reached.arrays[key][..., -part.frame_channels :][0, :, 0] for key, part in parts]
        facts = stored.reward, stored.env_bonus, stored.terminal, reached.action_mask
        return RealOutcome(newest, *(each[0, :, 0] for each in facts))

    def has_whole_rewards(self) -> bool:
        rewards = self.rings["reward"].at(np.arange(self.steps))
        return bool((rewards == rewards.round()).all())

    def _stored(self, transitions: Array) -> Rollout[Array]:
        return self._storage.sequences(*np.divmod(transitions, self.stride), length=1)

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
