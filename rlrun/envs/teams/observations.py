"""A team's observations as [N, ...] arrays, each agent's padded with zeros to the largest."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import Arrays, ArraySpec
from rlrun.core.traits import Reading
from rlrun.envs.spaces.masks import MASK, mask_in
from rlrun.envs.spaces.observations import ObservationCodec

AGENT_ID, _STATE, _ALL = "team/agent_id", "team/state", "team/all/"


class TeamObservations:
    """With `global_state` the critic gets the env's state, as `state` reads it, or else all observations."""

    def __init__(
        self,
        env: Any,
        agent_id: bool,
        global_state: bool,
        state: ObservationCodec | None,
        reading: Reading,
    ) -> None:
        self._spaces = [env.observation_space(name) for name in env.possible_agents]
        self.codecs = [ObservationCodec(without_mask(space), False, reading) for space in self._spaces]
        count, own = len(self.codecs), _holding_all([codec.specs for codec in self.codecs])
        self.specs = own | ({AGENT_ID: ArraySpec((count,), binary=True)} if agent_id else {})
        self._state = state
        self._joined_keys = list(own) if global_state and not self._state else []
        self._state_keys = {key: f"{_STATE}/{key}" for key in self._state.specs} if self._state else {}
        for key, part in self._state.specs.items() if self._state else ():
            self.specs[self._state_keys[key]] = replace(part, critic_only=True)
        for key in self._joined_keys:
            *sides, last = own[key].shape
            self.specs[_ALL + key] = ArraySpec(
                (*sides, count * last), critic_only=True, floats=own[key].floats, cropped=own[key].cropped
            )

        self._arrays = {key: np.zeros((count, *part.shape), part.dtype) for key, part in self.specs.items()}
        self._own_arrays = [self._arrays[key] for key in own]
        self._views = [
            {
                key: self._arrays[key][agent][tuple(map(slice, part.shape))]
                for key, part in codec.specs.items()
            }
            for agent, codec in enumerate(self.codecs)
        ]
        if agent_id:
            self._arrays[AGENT_ID][:] = np.eye(count)

    @property
    def reads_state(self) -> bool:
        return self._state is not None

    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(warning for codec in self.codecs for warning in codec.warnings()))

    def read(self, observations: Mapping[int, Any], state: Any) -> Arrays:
        """By agent number; those left out are zeros. The arrays are overwritten by the next call."""
        for array in self._own_arrays:
            array.fill(0)
        for agent, observation in observations.items():
            if mask_in(observation) is not None and not isinstance(self._spaces[agent], spaces.Dict):
                observation = observation["observation"]  # its space describes only this
            self.codecs[agent].write(observation, self._views[agent])
        if self._state and state is not None:
            for key, array in self._state.read(state).items():
                self._arrays[self._state_keys[key]][:] = array
        for key in self._joined_keys:
            self._arrays[_ALL + key][:] = np.concatenate(self._arrays[key], -1)
        return self._arrays


def without_mask(space: spaces.Space[Any]) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict) and len(space.spaces) > 1:
        return spaces.Dict([(key, part) for key, part in space.spaces.items() if key != MASK])
    return space


def _holding_all(own: list[dict[str, ArraySpec]]) -> dict[str, ArraySpec]:
    keys = dict.fromkeys(key for specs in own for key in specs)
    return {key: _largest(key, (specs[key] for specs in own if key in specs)) for key in keys}


def _largest(key: str, parts: Iterable[ArraySpec]) -> ArraySpec:
    distinct = set(parts)
    if len(distinct) == 1:
        return distinct.pop()
    if len({part.is_image for part in distinct}) > 1:
        raise UsageError(
            f"The observation '{key}' is an image for some of this env's agents and a vector for others. "
            "Put the two under different keys of a Dict."
        )
    shape = tuple(map(max, zip(*(part.shape for part in distinct), strict=True)))
    return ArraySpec(
        shape,
        binary=all(part.binary for part in distinct),
        floats=any(part.floats for part in distinct),
        cropped=any(part.cropped for part in distinct),
    )
