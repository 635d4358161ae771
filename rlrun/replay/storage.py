"""Past transitions. They are stored by step and agent, with the agents of all envs in one row."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlrun.core.records import Array, Arrays, ArraySpec, EnvSpec, Observation
from rlrun.core.ring_buffers import RingBuffer
from rlrun.core.rollout import Rollout
from rlrun.replay.frames import FrameStore


@dataclass(slots=True)
class LazyArray:
    """Stands in for [L, R, 1, ...] observations, and gathers only the entries that are indexed.

    Most learners read just the two ends of a sequence. `[..., -C:]` narrows it to its last channels.
    """

    read: Callable[[Array, Array, int], Array]
    steps: Array  # [L, R, 1]
    agents: Array  # [L, R, 1]
    channels: int = 0

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple) and index[0] is Ellipsis:
            return replace(self, channels=-index[1].start)
        return self.read(self.steps[index], self.agents[index], self.channels)


class Storage:
    """All of its state is in `rings`, a row of which holds one step of every agent.

    Their names are those on the disk. "legal_" rings hold action masks, "over" is `Rollout.terminal`,
    "ended" is `last`, "acted" is `valid`, and "follows" is true unless the step is a `first`.
    """

    def __init__(
        self, spec: EnvSpec, size: int, num_envs: int, rollout_steps: int, kind: type[RingBuffer] = RingBuffer
    ) -> None:
        self.spec = spec
        self.agents = agents = num_envs * spec.num_agents
        self.capacity = steps = max(-(-size // num_envs), rollout_steps)
        self._stores = {
            key: FrameStore(part, _frames_for(part, steps, rollout_steps) * agents, kind)
            for key, part in spec.observation.items()
        }
        self.rings = {
            "action": kind(steps, (agents, *spec.actions.shape), spec.actions.dtype),
            **{
                f"legal_{side}": kind(steps, (agents, spec.num_actions), bool) for side in ("before", "after")
            },
            **{name: kind(steps, (agents,), np.float32) for name in ("reward", "env_bonus")},
            **{name: kind(steps, (agents,), bool) for name in ("over", "ended", "follows")},
        }
        if spec.team or spec.vectorized:
            self.rings["acted"] = kind(steps, (agents,), bool)
        for key, part in spec.observation.items():
            self.rings[f"frames/{key}"] = self._stores[key].ring
            for side in ("before", "after"):
                self.rings[f"{side}/{key}"] = kind(steps, (agents, part.frames), np.int64)

    @staticmethod
    def bytes_per_transition(spec: EnvSpec) -> int:
        parts = spec.observation.values()
        steps = 10**6  # so many that the spare frames do not count
        frames = sum(_frames_for(part, steps, 0) * part.nbytes // part.frames // steps for part in parts)
        return frames + 16 * sum(part.frames for part in parts) + 2 * spec.num_actions + 20

    @property
    def steps(self) -> int:
        """How many steps of each agent have ever been added."""
        return self.rings["action"].count

    def add(self, rollout: Rollout[Array]) -> None:
        def by_agent(array: Array) -> Array:
            return array.reshape(len(array), self.agents, *array.shape[3:])

        seen, reached = rollout.observation.map(by_agent), rollout.next_observation.map(by_agent)
        follows = np.concatenate([self._carried_on(seen.arrays)[None], ~by_agent(rollout.last[:-1])])
        for key, store in self._stores.items():
            numbers = store.add(seen.arrays[key], reached.arrays[key], follows, self.rings[f"after/{key}"])
            for side, each in zip(("before", "after"), numbers, strict=True):
                self.rings[f"{side}/{key}"].append(each)
        self.rings["follows"].append(follows)
        for name, array in {
            "action": rollout.action,
            "reward": rollout.reward,
            "env_bonus": rollout.env_bonus,
            "legal_before": rollout.observation.action_mask,
            "legal_after": rollout.next_observation.action_mask,
            "over": rollout.terminal,
            "ended": rollout.last,
            "acted": rollout.valid,
        }.items():
            if name in self.rings:
                self.rings[name].append(by_agent(array))

    def _carried_on(self, seen: Arrays) -> Array:
        """[agents]: whether a rollout opens where the last one stopped. An inexact resume may not."""
        if not self.steps:
            return np.zeros(self.agents, bool)
        carried = ~self.rings["ended"].at(self.steps - 1)
        for key, store in self._stores.items():
            last = store.read(self.rings[f"after/{key}"].at(self.steps - 1))
            carried &= (last == seen[key][0]).reshape(self.agents, -1).all(1)
        return carried

    def draw_uniformly(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """[R] steps and agents of valid transitions."""
        steps, agents = np.zeros((2, count), np.int64)
        oldest, due, valid = self.oldest_whole_step(), np.arange(count), self.rings.get("acted")
        while len(due):
            steps[due] = rng.integers(oldest, self.steps, len(due))
            agents[due] = rng.integers(self.agents, size=len(due))
            due = due[~valid.at(steps[due], agents[due])] if valid else due[:0]
        return steps, agents

    def within_episode(self, first: Array, agents: Array, length: int) -> Array:
        """[L, R] bool: which of the L steps from each of [R] come before an end, or the newest step."""
        within, later = np.ones((length, len(first)), bool), first + np.arange(1, length)[:, None]
        follows, terminal = self.rings["follows"].at(later, agents), self.rings["over"].at(later - 1, agents)
        within[1:] = np.logical_and.accumulate((later < self.steps) & follows & ~terminal)
        return within

    def sequences(self, first: Array, agents: Array, length: int) -> Rollout[Array]:
        """[L, R, 1]: the L steps from each of [R] transitions. They are valid until their episode ends."""
        valid = self.within_episode(first, agents, length)[..., None]
        steps, agents = (
            (first + np.arange(length)[:, None])[..., None],
            np.tile(agents[:, None], (length, 1, 1)),
        )
        action, reward, bonus, follows, terminal, last = (
            self.rings[name].at(steps, agents)
            for name in ("action", "reward", "env_bonus", "follows", "over", "ended")
        )

        def observation(side: str, present: Array) -> Observation[Any]:
            arrays = {key: LazyArray(self._reader(side, key), steps, agents) for key in self._stores}
            masks = LazyArray(lambda *where: self.rings[f"legal_{side}"].at(*where[:2]), steps, agents)
            return Observation(arrays, masks, present)

        before, after = observation("before", valid), observation("after", valid & ~last)
        nothing = np.empty((*valid.shape, 0), np.float32)
        played = before, action, reward * valid, bonus, after
        return Rollout(*played, valid, ~follows, terminal, last, nothing, nothing, nothing, nothing)

    def _reader(self, side: str, key: str) -> Callable[[Array, Array, int], Array]:
        store, numbers = self._stores[key], self.rings[f"{side}/{key}"]
        return lambda steps, agents, channels: store.read(numbers.at(steps, agents), channels)

    def oldest_whole_step(self) -> int:
        """With very short episodes, frames are overwritten a little before the transitions that use them."""

        def is_whole(step: int) -> bool:
            stores = self._stores.items()
            return all(
                self.rings[f"before/{key}"].at(step).min() >= store.ring.first for key, store in stores
            )

        first = self.rings["action"].first
        return first if is_whole(first) else bisect.bisect_left(range(self.steps), True, first, key=is_whole)


def _frames_for(part: ArraySpec, steps: int, rollout_steps: int) -> int:
    """An agent's frames, with room for episodes' first images, and for the most that a rollout can need."""
    usual = steps + steps // 50 if part.is_image else 2 * steps
    return usual + 2 * part.frames * (rollout_steps + part.frames)
