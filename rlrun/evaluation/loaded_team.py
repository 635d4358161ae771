"""What `rlrun.load` returns for a team."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.core.records import Observation
from rlrun.envs.spaces.masks import mask_in
from rlrun.envs.teams.config import PettingZooConfig
from rlrun.evaluation.loaded import LoadedAgent


class LoadedTeam(LoadedAgent):
    """Observations, masks and answers are dicts by agent. An agent that is left out of `obs` is absent.

    Acting needs no global state. Only `value` does, and with memory it needs it in every `act` before.
    """

    def _read_spaces(self, env: Any) -> None:
        assert isinstance(self.config.played_env, PettingZooConfig)
        self._observations, self._team_actions = self.config.played_env.codecs(
            env, self.config.played_env.spec.reading
        )
        self._numbers = {name: number for number, name in enumerate(env.possible_agents)}

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._critic_missed_a_state = False

    def act(self, obs: Any, temp: float | None = None, action_mask: Any = None, state: Any = None) -> Any:
        actions = self._move(self._read(obs, action_mask, state), temp)
        self._critic_missed_a_state |= state is None and bool(self.config.network.memory)
        return {name: self._team_actions.for_env(number, actions[number]) for name, number in self._in(obs)}

    def probabilities(self, obs: Any, temp: float | None = None, action_mask: Any = None) -> Any:
        whole = self._probabilities(self._read(obs, action_mask), temp)
        places = [each[each < whole.shape[1]] for each in self._team_actions.places]  # Box parts have none
        return {name: whole[number, places[number]] for name, number in self._in(obs)}

    def value(self, obs: Any, action_mask: Any = None, state: Any = None) -> Any:
        if self._observations.reads_state and (state is None or self._critic_missed_a_state):
            raise ValueError(
                "This critic reads the global state. Pass state=env.state() here, "
                "and to every act() since reset()."
            )
        values = self._values(self._read(obs, action_mask, state))
        return {name: values[number] for name, number in self._in(obs)}

    def _in(self, obs: Any) -> list[tuple[Any, int]]:
        if not isinstance(obs, Mapping) or obs.keys() - self._numbers.keys():
            raise ValueError(f"obs must be a dict by agent, out of {', '.join(map(str, self._numbers))}.")
        return [(name, self._numbers[name]) for name in obs]

    def _read(self, obs: Any, action_mask: Any, state: Any = None) -> Observation:
        agents, actions = self._in(obs), self._team_actions
        try:
            arrays = self._observations.read({number: obs[name] for name, number in agents}, state)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"An observation or the state does not fit its space: {error}") from error
        legal, present = actions.usable.copy(), np.zeros(len(self._numbers), bool)
        for name, number in agents:
            present[number] = True
            given = (action_mask or {}).get(name)
            # An agent's whole info will do for its mask.
            mask = mask_in(obs[name], given) if given is None or isinstance(given, Mapping) else given
            if mask is not None:
                if (own := actions.legal(number, mask)) is None:
                    raise ValueError(f"The action mask of {name} allows no action.")
                legal[number] = own
        return Observation({key: array[None] for key, array in arrays.items()}, legal[None], present[None])
