"""A slot is one env and its rows of the batch's buffers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.errors import EnvError
from rlrun.core.records import EpisodeStart, Info
from rlrun.envs.actions import action_codec
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.config import ENV_BONUS, EnvConfig
from rlrun.envs.masks import with_mask_in_info
from rlrun.envs.snapshots import restore_snapshot, take_snapshot
from rlrun.envs.spaces import codec_for

# Keys of an env's info that steer learning and are not counters.
_CONTROL_KEYS = ("action_mask", "life_lost", ENV_BONUS)
NO_LEGAL_ACTION = "The action mask allows no action, but the episode has not ended."


@dataclass(frozen=True, slots=True, kw_only=True)
class SnapshotStart(EpisodeStart):
    """An episode that goes on from where another stood."""

    snapshot: bytes
    reseed: bool  # otherwise the seed is not used


class Slot(ABC):
    env: Any

    def __init__(self, config: EnvConfig, buffers: Buffers, index: int) -> None:
        self._label = config.label
        self._reward = buffers.reward[index]  # [N]
        self._flags = buffers.flags[:, index]  # [3, N]

    @abstractmethod
    def reset(self, start: EpisodeStart) -> None: ...

    @abstractmethod
    def step(self, actions: list[Any]) -> bool:
        """Takes an action for each agent, and says whether the episode ended. It sets only non-zero flags."""

    @abstractmethod
    def counters(self) -> Info:
        """The numbers in the env's latest info."""

    def snapshot(self) -> bytes:
        raise NotImplementedError

    def _unusable(self, error: Exception) -> EnvError:
        return EnvError(f"The env {self._label} gave something that cannot be used. {error}")


def numbers_in(info: Mapping[Any, Any]) -> Info:
    numbers: Info = {}
    for key, value in info.items():
        if key not in _CONTROL_KEYS and isinstance(value, int | float | np.integer | np.floating | np.bool_):
            number = float(value) if isinstance(value, float | np.floating) else int(value)
            numbers[str(key)] = number if math.isfinite(number) else None
    return numbers


class GymSlot(Slot):
    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, index: int) -> None:
        super().__init__(config, buffers, index)
        self.env = with_mask_in_info(config.make(render))
        self._info: dict[str, Any] = {}
        self._codec = codec_for(self.env)
        self._actions = action_codec(self.env.action_space)
        self._observation = {key: array[index, 0] for key, array in buffers.observation.items()}
        self._env_bonus = buffers.env_bonus[index]
        self._action_mask = buffers.action_mask[index, 0]
        self._action_mask[:] = True
        self._masked = False

    def snapshot(self) -> bytes:
        return take_snapshot(self.env, (self._observation, self._action_mask, self._masked))

    def reset(self, start: EpisodeStart) -> None:
        if isinstance(start, SnapshotStart):
            seed = start.seed if start.reseed else None
            arrays, self._action_mask[:], self._masked = restore_snapshot(self.env, start.snapshot, seed)
            for key, array in arrays.items():
                self._observation[key][:] = array
            return
        options = None if start.max_noops is None else {"max_noops": start.max_noops}
        observation, self._info = self.env.reset(seed=start.seed, options=options)
        self._publish(observation, ended=False)

    def step(self, actions: list[Any]) -> bool:
        observation, reward, terminated, truncated, info = self.env.step(self._actions.for_env(actions[0]))
        self._reward[0], self._info, ended = reward, info, terminated or truncated
        self._publish(observation, ended)
        if ENV_BONUS in info:
            self._env_bonus[0] = info[ENV_BONUS]
        life_lost = info.get("life_lost", False)
        if ended or life_lost:
            self._flags[:, 0] = terminated, truncated, life_lost
        return ended

    def counters(self) -> Info:
        return numbers_in(self._info)

    def _publish(self, observation: Any, ended: bool) -> None:
        mask = self._info.get("action_mask")
        try:
            self._codec.write(observation, self._observation)
            if mask is not None or self._masked:
                self._publish_mask(mask, ended)
        except ValueError as error:
            raise self._unusable(error) from error

    def _publish_mask(self, mask: Any, ended: bool) -> None:
        self._masked = mask is not None
        self._action_mask[:] = True if mask is None else self._actions.read_mask(mask)
        if not self._actions.leaves_a_move(self._action_mask):
            if not ended:
                raise ValueError(NO_LEGAL_ACTION)
            self._action_mask[:] = True
