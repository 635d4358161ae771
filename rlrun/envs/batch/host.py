"""Owns some of a batch's envs and plays them into the shared buffers, in a worker or in-process."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.errors import EnvError, RlrunError
from rlrun.core.records import Array, EpisodeStart, Info
from rlrun.envs.actions import action_codec
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.config import ENV_BONUS, EnvConfig
from rlrun.envs.masks import with_mask_in_info
from rlrun.envs.snapshots import restore_snapshot, take_snapshot
from rlrun.envs.spaces import codec_for

# Keys of an env's info that steer learning and are not counters.
_CONTROL_KEYS = ("action_mask", "life_lost", ENV_BONUS)


@dataclass(frozen=True, slots=True, kw_only=True)
class SnapshotStart(EpisodeStart):
    """An episode that goes on from where another stood."""

    snapshot: bytes
    reseed: bool  # otherwise the seed is not used


class _Slot:
    """One Gymnasium env and its rows of the buffers."""

    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, index: int) -> None:
        self.env = with_mask_in_info(config.make(render))
        self._label = config.label
        self.info: dict[str, Any] = {}
        self._codec = codec_for(self.env)
        self._actions = action_codec(self.env.action_space)
        self._observation = {key: array[index, 0] for key, array in buffers.observation.items()}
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
        observation, self.info = self.env.reset(seed=start.seed, options=options)
        self._publish(observation, ended=False)

    def step(self, action: Any) -> tuple[Any, bool, bool]:
        observation, reward, terminated, truncated, self.info = self.env.step(self._actions.for_env(action))
        self._publish(observation, terminated or truncated)
        return reward, terminated, truncated

    def _publish(self, observation: Any, ended: bool) -> None:
        mask = self.info.get("action_mask")
        try:
            self._codec.write(observation, self._observation)
            if mask is not None or self._masked:
                self._publish_mask(mask, ended)
        except ValueError as error:
            raise EnvError(f"The env {self._label} gave something that cannot be used. {error}") from error

    def _publish_mask(self, mask: Any, ended: bool) -> None:
        self._masked = mask is not None
        self._action_mask[:] = True if mask is None else self._actions.read_mask(mask)
        if not self._actions.leaves_a_move(self._action_mask):
            if not ended:
                raise ValueError("The action mask allows no action, but the episode has not ended.")
            self._action_mask[:] = True


class Host:
    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers) -> None:
        self._config = config
        self._render = render
        self._buffers = buffers
        self._slots: dict[int, _Slot] = {}

    def serve(self, method: str, argument: Any) -> Any:
        """Call one of the methods below. Whatever an env raises comes out with that env's traceback."""
        handler: Callable[[Any], Any] = getattr(self, method)
        try:
            return handler(argument)
        except RlrunError:
            raise
        except Exception as error:
            raise EnvError.from_exception(self._config.label) from error

    def make(self, index: int) -> None:
        self._slots[index] = _Slot(self._config, self._render, self._buffers, index)
        self._buffers.heartbeats[index] += 1

    def start(self, episodes: dict[int, tuple[EpisodeStart, Array]]) -> list[int]:
        """Begin episodes and replay their [steps, N, ...] actions. Returns the envs that ended on the way."""
        ended_early = []
        for index, (start, actions) in episodes.items():
            slot = self._slots[index]
            slot.reset(start)
            self._buffers.heartbeats[index] += 1
            for action in actions[:, 0].tolist():
                try:
                    _, terminated, truncated = slot.step(action)
                except RlrunError:
                    raise
                except Exception:
                    # It took this action before, so it has strayed from the saved episode.
                    terminated = truncated = True
                self._buffers.heartbeats[index] += 1
                if terminated or truncated:
                    ended_early.append(index)
                    break
        return ended_early

    def step(self, indices: Iterable[int]) -> dict[int, Info]:
        """Returns the counters of each env whose episode ended."""
        buffers, ended = self._buffers, {}
        actions = buffers.action[:, 0].tolist()
        for index in indices:
            slot = self._slots[index]
            buffers.reward[index, 0], terminated, truncated = slot.step(actions[index])
            if ENV_BONUS in slot.info:
                buffers.env_bonus[index, 0] = slot.info[ENV_BONUS]
            life_lost = slot.info.get("life_lost", False)
            if terminated or truncated or life_lost:
                buffers.flags[:, index, 0] = terminated, truncated, life_lost
                if terminated or truncated:
                    ended[index] = self.counters(index)
        return ended

    def snapshots(self, indices: Iterable[int]) -> dict[int, bytes]:
        return {index: self._slots[index].snapshot() for index in indices}

    def counters(self, index: int) -> Info:
        """The numbers in the env's latest info."""
        counters: Info = {}
        for key, value in self._slots[index].info.items():
            if key not in _CONTROL_KEYS and isinstance(
                value, int | float | np.integer | np.floating | np.bool_
            ):
                number = float(value) if isinstance(value, float | np.floating) else int(value)
                counters[str(key)] = number if math.isfinite(number) else None
        return counters

    def render(self, index: int) -> Array:
        picture = np.asarray(self._slots[index].env.render())
        if picture.ndim != 3 or picture.shape[2] < 3:
            raise ValueError(f"render() gave an array of shape {picture.shape}, not [height, width, 3].")
        return picture[:, :, :3].astype(np.uint8)

    def close(self) -> None:
        while self._slots:
            # One env that fails to close must not keep the others open.
            with contextlib.suppress(Exception):
                self._slots.popitem()[1].env.close()
