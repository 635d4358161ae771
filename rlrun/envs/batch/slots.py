"""A slot is one env and its rows of the batch's buffers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rlrun.core.errors import EnvError, RlrunError
from rlrun.core.records import POSITION, SCRIPTED, EpisodeStart, Info
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.scripting import ScriptedSeat
from rlrun.envs.config import EnvConfig
from rlrun.envs.counters import ENV_BONUS, counters_in
from rlrun.envs.gym.interface import (
    InterfaceError,
    Misfit,
    diagnosis,
    missing_part,
    one_number,
    reset_problem,
    seed_problem,
)
from rlrun.envs.positions import position_reader
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import MASK, with_mask_in_info
from rlrun.envs.spaces.observations import ObservationCodec, codec_for
from rlrun.envs.state.snapshots import restore_snapshot, take_snapshot

NO_LEGAL_ACTION = "The action mask allows no action, but the episode has not ended."
_FROM_UNPACKING = TypeError, ValueError, AttributeError, LookupError  # what results of the wrong form raise


@dataclass(frozen=True, slots=True, kw_only=True)
class SnapshotStart(EpisodeStart):
    """An episode that goes on from where another stood."""

    snapshot: bytes
    reseed: bool  # otherwise the seed is not used


class Slot(ABC):
    env: Any
    codecs: list[ObservationCodec]

    def __init__(self, config: EnvConfig, buffers: Buffers, index: int) -> None:
        self._label = config.label
        self._reward = buffers.reward[index]  # [N]
        self._flags = buffers.flags[:, index]  # [2, N]
        self._present, self._joined = buffers.observation.present[index], buffers.joined[index]  # [N]
        self._sums: dict[str, float] = dict.fromkeys(config.spec.summed_counters, 0)

    @abstractmethod
    def reset(self, seed: int | None, max_noops: int | None) -> None: ...

    @abstractmethod
    def step(self, actions: list[Any]) -> bool:
        """Takes an action for each agent, and says whether the episode ended. It sets only non-zero flags."""

    @abstractmethod
    def _latest_counters(self) -> Info: ...

    def counters(self) -> Info:
        """The numbers in the env's latest info, and the sums over the episode."""
        return self._latest_counters() | self._sums

    def snapshot(self, extra: Any) -> bytes:
        raise NotImplementedError

    def load_snapshot(self, snapshot: bytes, seed: int | None) -> Any:
        """Gives the snapshot's `extra`. With a seed, the env's generators start anew."""
        raise NotImplementedError

    def _add_to_sums(self, counters: Info) -> None:
        for name in self._sums:
            self._sums[name] += counters.get(name) or 0

    def _unusable(self, error: ValueError) -> RlrunError:
        if isinstance(error, Misfit):
            return InterfaceError(self._label, str(error))
        return EnvError(f"The env {self._label} gave something that cannot be used. {error}")


class GymSlot(Slot):
    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, index: int) -> None:
        super().__init__(config, buffers, index)
        self.env = with_mask_in_info(config.make(render))
        self._info: Mapping[str, Any] = {}
        self._codec = codec_for(self.env, config.spec.reading)
        self.codecs = [self._codec]
        self._actions = action_codec(self.env.action_space, config.spec.reading.revision)
        own = buffers.observation.select((index, 0))
        self._observation, self._action_mask, self._privileged = own.arrays, own.action_mask, own.privileged
        self._readers = {name: self.env.get_wrapper_attr(name) for name in config.spec.privileged}
        self._read_position = config.spec.position and position_reader(self.env, config.spec.position)
        self._env_bonus = buffers.env_bonus[index]
        self._joined[:] = True
        self._action_mask[:] = True
        self._masked = False
        self._seat = config.spec.script and ScriptedSeat(
            config.spec.script(),
            self.env.action_space,
            config.spec.reading.revision,
            self._observation[SCRIPTED],
        )

    def snapshot(self, extra: Any) -> bytes:
        return take_snapshot(self.env, (self._observation, self._action_mask, self._masked, extra))

    def load_snapshot(self, snapshot: bytes, seed: int | None) -> Any:
        self._seed, self._sums = seed, dict.fromkeys(self._sums, 0)
        self._present[:] = True
        arrays, self._action_mask[:], self._masked, extra = restore_snapshot(self.env, snapshot, seed)
        for key, array in arrays.items():
            self._observation[key][:] = array
        return extra

    def reset(self, seed: int | None, max_noops: int | None) -> None:
        self._seed, self._sums = seed, dict.fromkeys(self._sums, 0)
        options = None if max_noops is None else {"max_noops": max_noops}
        try:
            result = self.env.reset(seed=seed, options=options)
        except _FROM_UNPACKING:
            self._refuse(diagnosis(self.env, seed) or seed_problem(self.env, seed, options))
            raise
        except Exception as error:
            self._refuse(missing_part(error) or seed_problem(self.env, seed, options))
            raise
        self._refuse(reset_problem(result))
        observation, self._info = result
        self._present[:] = True
        if self._seat:
            self._seat.script.reset(seed)
        try:
            self._publish(observation, ended=False)
        except ValueError as error:
            raise self._unusable(error) from error

    def step(self, actions: list[Any]) -> bool:
        action = self._actions.for_env(actions[0])
        if self._seat:
            action = self._seat.exactly(actions[0], action)
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
            life_lost = info.get("life_lost", False)
        except _FROM_UNPACKING:
            self._refuse(diagnosis(self.env, self._seed, action))
            raise
        try:
            self._reward[0], self._info = one_number(reward, "reward"), info
            terminated, truncated = one_number(terminated, "terminated"), one_number(truncated, "truncated")
            self._publish(observation, ended := bool(terminated or truncated))
            if self._read_position:
                self._privileged[POSITION][:] = self._read_position(info)
        except ValueError as error:
            raise self._unusable(error) from error
        if ENV_BONUS in info:
            self._env_bonus[0] = info[ENV_BONUS]
        if self._sums:
            self._add_to_sums(counters_in(info))
        if ended or life_lost:
            self._flags[:, 0], self._present[0] = (bool(terminated or life_lost), ended), not ended
        return ended

    def _latest_counters(self) -> Info:
        return counters_in(self._info)

    def _refuse(self, problem: str | None) -> None:
        if problem:
            raise InterfaceError(self._label, problem)

    def _publish(self, observation: Any, ended: bool) -> None:
        self._codec.write(observation, self._observation)
        if self._seat and not ended:
            self._seat.propose(observation, self._info)
        for name, read in self._readers.items():
            self._privileged[name][:] = read()
        if (mask := self._info.get(MASK)) is None and not self._masked:
            return
        self._masked = mask is not None
        self._action_mask[:] = True if mask is None else self._actions.read_mask(mask)
        if not self._actions.leaves_a_move(self._action_mask):
            if not ended:
                raise ValueError(NO_LEGAL_ACTION)
            self._action_mask[:] = True
