"""An env's own vectorised form, as a batch. It plays in this process, and cannot replay an episode."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from rlrun.core.errors import EnvError, NumericError, RlrunError
from rlrun.core.protocols import Progress
from rlrun.core.records import Array, EpisodeStart, Observation, State, Step
from rlrun.core.seeding import EpisodeSeeds
from rlrun.envs.batch.history import Ending, EpisodeCounter
from rlrun.envs.config import EnvConfig
from rlrun.envs.counters import counters_in
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import MASK, observed_mask
from rlrun.envs.spaces.observations import codec_for
from rlrun.system.surroundings import Surroundings

logger = logging.getLogger(__name__)


class VectorBatch:
    """Episodes always restart by themselves, and from the vector env's own seeds.

    In Gymnasium's next-step mode, a reset uses up a call of `step`. The agent is absent during that call.
    """

    seeds: EpisodeSeeds | None = None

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
        self._counter = EpisodeCounter(self.spec, num_envs)

    def __enter__(self) -> VectorBatch:
        return self

    def __exit__(self, *exception: object) -> None:
        self._envs.close()

    def start(self, starts: Mapping[int, EpisodeStart]) -> None:
        """All envs start anew, from the first one's seed."""
        self._start = EpisodeStart(starts[0].seed % 2**30)  # simulators add the env's index, and keep 32 bits
        self._surroundings.seed(starts[0].seed)
        with self._guarded():
            self.observation = self._read(*self._envs.reset(seed=self._start.seed))
        self._counter.begin(dict.fromkeys(starts, self._start))

    def step(self, action: Array, moving: Array | None = None) -> Step:
        assert moving is None
        present = self.observation.present
        with self._guarded():
            obs, *outcome, info = self._envs.step(self._actions.for_env(action[:, 0], self.num_envs))
            outcome.append(info.get("life_lost", np.zeros(self.num_envs)))
            reward, terminated, truncated, life_lost = (
                np.asarray(each, float).reshape(-1, 1) * present for each in outcome
            )
            last = terminated + truncated > 0  # [B, 1]
            self.observation = reached = self._read(obs, info)
            if ended := last.nonzero()[0].tolist():
                reached, info = self._restart(ended, info)
                reached.present[ended] = False
        if not np.isfinite(reward).all():
            raise NumericError(f"NaN or infinity in the reward from {self.label}.")
        self._counter.add(action, reward, present[:, 0])
        episodes = [
            self._counter.finish(each, Ending(counters_in(_row_of(info, each))), reached) for each in ended
        ]
        self._counter.begin(dict.fromkeys(ended, self._start))
        bonus = np.zeros(reward.shape, np.float32)
        return Step(reached, reward, bonus, terminated + life_lost > 0, last | ~present, ended, episodes)

    def _restart(self, ended: list[int], info: Any) -> tuple[Observation, Any]:
        """Gives the observation and the info with which those envs' episodes ended."""
        if self._mode == AutoresetMode.NEXT_STEP:
            return self.observation, info
        reached = self.observation.map(np.copy)
        if self._mode == AutoresetMode.SAME_STEP:
            for index in ended:
                self._write(info["final_obs"][index], reached, index)
            return reached, info.get("final_info", {})
        first = self._read(*self._envs.reset(options={"reset_mask": np.isin(range(self.num_envs), ended)}))
        self.observation.put(ended, first.select(ended))
        return reached, info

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

    def _read(self, obs: Any, info: Mapping[str, Any]) -> Observation:
        rows, spec = (self.num_envs, 1), self.spec
        observation = Observation(
            {key: np.empty((*rows, *part.shape), part.dtype) for key, part in spec.observation.items()},
            np.ones((*rows, spec.num_actions), bool),
            np.ones(rows, bool),
        )
        if at_once := self._codec.writes_batches:
            self._codec.write(obs, observation.arrays)
        by_row = not at_once or MASK in info or spec.mask_in_observation
        for index, own in enumerate(iterate(self._envs.observation_space, obs) if by_row else ()):
            if not at_once:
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
