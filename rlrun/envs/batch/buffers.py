"""The arrays through which a batch and its simulators exchange a step."""

import math
import mmap
import os
import tempfile
from typing import Any

import numpy as np

from rlrun.core.records import Array, EnvSpec

_CACHE_LINE = 64


class Buffers:
    """Shared memory that has no name, so no way of ending can leave a file in /dev/shm.

    A worker maps the same memory by passing the batch's `descriptor`.
    """

    def __init__(self, spec: EnvSpec, num_envs: int, descriptor: int | None = None) -> None:
        agents = (num_envs, spec.num_agents)
        layout: dict[str, tuple[tuple[int, ...], Any]] = {
            **{f"obs/{key}": ((*agents, *part.shape), part.dtype) for key, part in spec.observation.items()},
            "action_mask": ((*agents, spec.num_actions), bool),
            "hidden": ((*agents, spec.hidden_size), np.float32),
            "position": ((num_envs, 3), np.float64),
            "action": ((*agents, *spec.actions.shape), spec.actions.dtype),
            "reward": (agents, np.float64),
            "env_bonus": (agents, np.float32),
            "flags": ((3, *agents), bool),
            "present": (agents, bool),
            "joined": (agents, bool),
            "heartbeats": ((num_envs,), np.int64),
        }
        offsets, size = {}, 0
        for name, (shape, dtype) in layout.items():
            offsets[name] = size
            size += math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / _CACHE_LINE) * _CACHE_LINE
        self.descriptor = _nameless_file(size) if descriptor is None else descriptor
        memory = mmap.mmap(self.descriptor, size)
        arrays: dict[str, Array] = {
            name: np.ndarray(shape, dtype, memory, offsets[name]) for name, (shape, dtype) in layout.items()
        }
        self.observation = {key: arrays[f"obs/{key}"] for key in spec.observation}  # each [B, N, ...]
        self.action_mask = arrays["action_mask"]  # [B, N, A]
        self.hidden = arrays["hidden"]  # [B, N, K]
        self.position = arrays["position"]  # [B, 3]
        self.action = arrays["action"]  # [B, N, ...]
        self.reward = arrays["reward"]  # [B, N]
        self.env_bonus = arrays["env_bonus"]  # [B, N]
        self.flags = arrays["flags"]  # [3, B, N]: terminated, truncated, life lost
        self.present = arrays["present"]  # [B, N], in a team: who is to act
        self.joined = arrays["joined"]  # [B, N], in a team: who has been present in this episode
        self.heartbeats = arrays["heartbeats"]  # [B]: they rise while a long request is making progress

    def close(self) -> None:
        os.close(self.descriptor)


def _nameless_file(size: int) -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("rlrun-envs")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor
