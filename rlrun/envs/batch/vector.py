"""An env's own vectorised form, as a batch. It plays in this process, and cannot replay an episode."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from rlrun.core.arrays import library_of, on_host, placed_like
from rlrun.core.errors import EnvError, NumericError, RlrunError
from rlrun.core.protocols import Progress
from rlrun.core.records import Array, EpisodeStart, Observation, State, Step
from rlrun.core.seeding import EpisodeSeeds
from rlrun.envs.batch.history import Ending, EpisodeCounter
from rlrun.envs.config import EnvConfig
from rlrun.envs.counters import counters_in
from rlrun.envs.gym.vector_forms import autoreset_mode, final_observations, hosted, row_of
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
    _place: Any = np.empty(0)  # an array like those that the env takes

    def __init__(self, config: EnvConfig, num_envs: int) -> None:
        self.spec, self.num_envs, self.label = config.spec, num_envs, config.label
        self.exact = True  # false after a resume
        self._surroundings = Surroundings(self.spec.traits.global_generators)
        with self._guarded():
            with contextlib.closing(config.make()) as single:
                self._codec = codec_for(single, self.spec.reading)
            self._envs: VectorEnv[Any, Any, Any] = config.make_vector(num_envs)
        self._actions = action_codec(self._envs.single_action_space, config.revision)
        self._mode = autoreset_mode(self._envs, bool(self.spec.tensors_on))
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
        before = self.observation
        present, xp = before.present, library_of(before.present)
        with self._guarded():
            obs, *outcome, info = self._envs.step(self._for_env(action[:, 0]))
            columns = [self._column(each) * present for each in (*outcome, info.get("life_lost", 0))]
            reward, terminated, truncated, life_lost = columns
            last = terminated + truncated > 0  # [B, 1]
            self.observation = reached = self._read(obs, info)
            # Episodes are counted on the host. From a device, this is the step's one transfer.
            earned, is_last, moved, is_finite = on_host(
                xp.stack([reward, last, present, self._finite(reached)])
            )
            if ended := is_last.nonzero()[0].tolist():
                reached, info = self._restart(ended, before, info)
                reached.present[ended] = False
        if not (is_finite.all() and np.isfinite(earned).all()):
            source = "reward" if is_finite.all() else "observation"
            raise NumericError(f"NaN or infinity in the {source} from {self.label}.")
        self._counter.add(action, earned, moved[:, 0] > 0)
        episodes = [
            self._counter.finish(each, Ending(counters_in(row_of(info, each))), reached) for each in ended
        ]
        self._counter.begin(dict.fromkeys(ended, self._start))
        bonus = xp.zeros_like(reward, dtype=xp.float32)
        return Step(reached, reward, bonus, terminated + life_lost > 0, last | ~present, ended, episodes)

    def _for_env(self, action: Array) -> Any:
        return self._actions.for_env(action, self.num_envs)

    def _column(self, values: Any) -> Array:
        """[B or 1, 1] floats."""
        return np.asarray(values, float).reshape(-1, 1)

    def _finite(self, observation: Observation) -> Array:
        """[B, 1] bool"""
        finite = observation.present
        for array in observation.arrays.values():
            finite = finite & library_of(array).isfinite(array).all()
        return finite

    def _restart(self, ended: list[int], before: Observation, info: Any) -> tuple[Observation, Any]:
        """Gives the observation and the info with which those envs' episodes ended."""
        if self._mode == AutoresetMode.NEXT_STEP:
            return self.observation, hosted(info)
        reached = self.observation.map(lambda array: library_of(array).asarray(array, copy=True))
        if self._mode == AutoresetMode.DISABLED:
            mask = placed_like(np.isin(range(self.num_envs), ended), self._place)
            self.observation.put(
                ended, self._read(*self._envs.reset(options={"reset_mask": mask})).select(ended)
            )
        elif (final := final_observations(info)) is None:  # then a time-out bootstraps from the step before
            reached.put(ended, before.select(ended))
        elif getattr(final, "dtype", None) == np.dtype(object):
            for index in ended:
                for key, array in self._codec.read(hosted(final[index])).items():
                    reached.arrays[key][index, 0] = placed_like(array, reached.present)
        else:
            reached.put(ended, self._read(final, {}).select(ended))
        own = {key: each for key, each in info.items() if not key.startswith("final_obs")}
        return reached, hosted(own.get("final_info", own))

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
            mask = row_of(info, index).get(MASK) if MASK in info else None
            if mask is None and spec.mask_in_observation:
                mask = observed_mask(own, self._envs.single_observation_space)
            # An episode's last observation may allow nothing.
            if mask is not None and self._actions.leaves_a_move(legal := self._actions.read_mask(mask)):
                observation.action_mask[index, 0] = legal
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
