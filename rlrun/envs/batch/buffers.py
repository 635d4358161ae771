"""The arrays through which a batch and its simulators exchange a step."""

import math
import mmap
import os
from typing import Any

import numpy as np

from rlrun.core.records import POSITION, Array, EnvSpec, Observation
from rlrun.system.children import nameless_file

_CACHE_LINE = 64
_Place = tuple[tuple[int, ...], Any, int]  # an array's shape, type and offset


class Buffers:
    """Shared memory. A worker maps the same by passing the batch's `descriptor`."""

    def __init__(self, spec: EnvSpec, num_envs: int, descriptor: int | None = None) -> None:
        agents = num_envs, spec.num_agents
        privileged = spec.privileged | ({POSITION: 3} if spec.position else {})
        offsets = [0]

        def reserve(shape: tuple[int, ...], dtype: Any) -> _Place:
            lines = math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / _CACHE_LINE)
            offsets.append(offsets[-1] + lines * _CACHE_LINE)
            return shape, dtype, offsets[-2]

        observations = [
            Observation(
                {key: reserve((*agents, *part.shape), part.dtype) for key, part in spec.observation.items()},
                reserve((*agents, spec.num_actions), bool),
                reserve(agents, bool),
                {key: reserve((*agents, size), np.float64) for key, size in privileged.items()},
            )
            for _ in range(2)
        ]
        action = reserve((*agents, *spec.actions.shape), spec.actions.dtype)
        reward, env_bonus = reserve(agents, np.float64), reserve(agents, np.float32)
        flags, joined = reserve((2, *agents), bool), reserve(agents, bool)
        next_seed, heartbeats = reserve((num_envs,), np.int64), reserve((num_envs,), np.int64)
        self.descriptor = nameless_file(offsets[-1]) if descriptor is None else descriptor
        memory = mmap.mmap(self.descriptor, offsets[-1])

        def view(place: _Place) -> Array:
            return np.ndarray(*place[:2], memory, place[2])

        self.observation: Observation = observations[0].map(view)  # to act on
        self.final: Observation = observations[1].map(view)  # the last of an episode that has just ended
        self.action, self.reward, self.env_bonus = view(action), view(reward), view(env_bonus)
        self.flags = view(flags)  # terminal, and last
        self.joined = view(joined)  # who has been present in this episode
        self.next_seed = view(next_seed)  # −1 where an env waits to be started
        self.heartbeats = view(heartbeats)  # they rise while a long request is making progress

    def close(self) -> None:
        os.close(self.descriptor)
