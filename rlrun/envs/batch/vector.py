"""An env's own vectorised form, as a batch. It plays in this process, and cannot replay an episode."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rlrun.core.errors import EnvError, NumericError, RlrunError
from rlrun.core.protocols import Progress
from rlrun.core.records import Array, Episode, EpisodeStart, Observation, State, Step
from rlrun.envs.config import EnvConfig
from rlrun.envs.counters import counters_in
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import MASK, observed_mask
from rlrun.envs.spaces.observations import codec_for
from rlrun.system.surroundings import Surroundings

logger = logging.getLogger(__name__)


class VectorBatch:
    """The vector env starts episodes by itself. One that takes a step to do so is absent for that step."""

    def __init__(self, config: EnvConfig, num_envs: int) -> None:
        self.spec, self.num_envs, self.label = config.spec, num_envs, config.label
        self.exact = True  # false after a resume
        self._surroundings = Surroundings(self.spec.traits.global_generators)
        with self._guarded():
            with contextlib.closing(config.make()) as single:
                self._codec = codec_for(single, self.spec.reading)
            self._envs: VectorEnv[Any, Any, Any] = config.make_vector(num_envs)
        self._actions = action_codec(self._envs.single_action_space, config.revision)
        self._mode = AutoresetMode(self._envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._returns, self._lengths = np.zeros((2, num_envs)), np.zeros(num_envs, np.int64)  # whole, clipped
        self._resetting = np.zeros(num_envs, bool)
        self._first: Observation | None = None  # after a reset in the same step
        self._seed: int | None = None

    def __enter__(self) -> VectorBatch:
        return self

    def __exit__(self, *exception: object) -> None:
        self._envs.close()

    def start(self, starts: Mapping[int, EpisodeStart]) -> None:
        """Only the very first seed is used."""
        ended = np.isin(np.arange(self.num_envs), list(starts))
        self._returns[:, ended] = self._lengths[ended] = 0
        if self._seed is None:
            self._surroundings.seed(starts[0].seed)
        with self._guarded():
            if self._seed is None:
                self._seed = starts[0].seed % 2**30  # simulators add the env's index, and keep 32 bits
                self.observation = self._read(*self._envs.reset(seed=self._seed))
            elif self._mode == AutoresetMode.DISABLED:
                masks = self.observation.action_mask  # the info of such a reset lacks the other envs' masks
                self.observation = self._read(*self._envs.reset(options={"reset_mask": ended}))
                self.observation.action_mask[~ended] = masks[~ended]
            elif self._first:
                self.observation = self._first
            else:
                self._resetting = ended
                self.observation = Observation(
                    self.observation.arrays, self.observation.action_mask, ~ended[:, None]
                )

    def step(self, action: Array) -> Step:
        envs, space = self._envs, self._envs.single_action_space
        chosen = [self._actions.for_env(each) for each in action[:, 0].tolist()]
        batch: Any = create_empty_array(space, self.num_envs)
        with self._guarded():
            obs, *outcome, info = envs.step(concatenate(space, chosen, batch))
            reward, terminated, truncated = (
                np.asarray(each).reshape(self.num_envs) * ~self._resetting for each in outcome
            )
            ended = np.logical_or(terminated, truncated).nonzero()[0].tolist()
            self.observation = self._read(obs, info)
            if ended and self._mode == AutoresetMode.SAME_STEP:
                self._first, self.observation = (
                    self.observation,
                    self.observation.select(np.arange(self.num_envs)),
                )
                for index in ended:
                    self._write(info["final_obs"][index], self.observation, index)
                info = info.get("final_info", {})
        if not np.isfinite(reward).all():
            raise NumericError(f"NaN or infinity in the reward from {self.label}.")
        self._returns += reward, reward.clip(-1, 1)
        self._lengths += ~self._resetting
        self._resetting = np.zeros(self.num_envs, bool)
        flags = terminated[:, None].astype(bool), truncated[:, None].astype(bool), self._resetting[:, None]
        episodes = [self._episode(index, info) for index in ended]
        return Step(
            reward[:, None].astype(float), np.zeros((self.num_envs, 1), np.float32), *flags, ended, episodes
        )

    def making_room(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def state_dict(self) -> State:
        return {}

    def restore(self, state: State, progress: Progress | None = None) -> list[int]:
        self.exact = False
        logger.warning(
            "With env.vectorized=true, the envs go on from fresh episodes; the run is no longer exact."
        )
        return list(range(self.num_envs))

    def _episode(self, index: int, info: Mapping[str, Any]) -> Episode:
        total, clipped = self._returns[:, index].tolist()
        counters = counters_in(_row_of(info, index))
        return Episode(index, self._seed or 0, total, clipped, int(self._lengths[index]), False, counters, "")

    def _read(self, obs: Any, info: Mapping[str, Any]) -> Observation:
        rows, spec = (self.num_envs, 1), self.spec
        observation = Observation(
            {key: np.empty((*rows, *part.shape), part.dtype) for key, part in spec.observation.items()},
            np.ones((*rows, spec.num_actions), bool),
            np.ones(rows, bool),
        )
        for index, own in enumerate(iterate(self._envs.observation_space, obs)):
            self._write(own, observation, index)
            mask = _row_of(info, index).get(MASK) if MASK in info else None
            if mask is None and spec.mask_in_observation:
                mask = observed_mask(own, self._envs.single_observation_space)
            # An episode's last observation may allow nothing.
            if mask is not None and self._actions.leaves_a_move(legal := self._actions.read_mask(mask)):
                observation.action_mask[index, 0] = legal
        if not all(np.isfinite(each).all() for each in observation.arrays.values()):
            raise NumericError(f"NaN or infinity in the observation from {self.label}.")
        return observation

    def _write(self, own: Any, observation: Observation, index: int) -> None:
        self._codec.write(own, {key: array[index, 0] for key, array in observation.arrays.items()})

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._surroundings:
                yield
        except RlrunError:
            raise
        except Exception as error:
            raise EnvError.from_exception(self.label) from error


def _row_of(info: Mapping[str, Any], index: int) -> dict[str, Any]:
    """A vector env's info has an array for each key, and under `_key` which envs gave it."""
    return {
        key: _row_of(value, index) if isinstance(value, Mapping) else value[index]
        for key, value in info.items()
        if not key.startswith("_") and (isinstance(value, Mapping) or np.ndim(value))
        if f"_{key}" not in info or info[f"_{key}"][index]
    }
