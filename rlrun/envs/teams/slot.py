"""Plays a parallel PettingZoo env into a batch's buffers. An agent is present while in `env.agents`."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from rlrun.core.records import EpisodeStart, Info
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.slots import NO_LEGAL_ACTION, Slot, numbers_in
from rlrun.envs.config import EnvConfig
from rlrun.envs.teams.config import PettingZooConfig
from rlrun.envs.teams.observations import mask_in


class TeamSlot(Slot):
    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, index: int) -> None:
        super().__init__(config, buffers, index)
        assert isinstance(config, PettingZooConfig)
        self.env = config.make(render)
        self._observations, self._actions = config.codecs(self.env)
        self._numbers = {name: number for number, name in enumerate(self.env.possible_agents)}
        self._observation = {key: array[index] for key, array in buffers.observation.items()}
        self._action_mask = buffers.action_mask[index]
        self._action_mask[:] = self._actions.usable
        self._present, self._joined = buffers.present[index], buffers.joined[index]
        self._acting: list[Any] = []
        self._infos: dict[Any, Any] = {}  # the latest of each agent, also after it has left

    def reset(self, start: EpisodeStart) -> None:
        observations, infos = self.env.reset(seed=start.seed)
        self._joined[:] = False
        self._acting, self._infos = [], {}
        if not self.env.agents:
            raise self._unusable(ValueError("It has no agents after a reset."))
        self._publish(observations, infos, list(self.env.agents))

    def step(self, actions: list[Any]) -> bool:
        numbers, acted = self._numbers, self._acting
        observations, rewards, terminations, truncations, infos = self.env.step(
            {name: self._actions.for_env(numbers[name], actions[numbers[name]]) for name in acted}
        )
        agents = list(self.env.agents)
        ended = all(terminations.get(name) or truncations.get(name) for name in agents)
        for name in acted:
            truncated = truncations.get(name, False)
            # One that vanishes without a flag, or with nothing to bootstrap from, earns no more either.
            gone = name not in agents and not (truncated and name in observations)
            if (terminated := terminations.get(name, False) or gone) or truncated:
                self._flags[:2, numbers[name]] = terminated, truncated
        self._publish(observations, infos, [] if ended else agents)
        for name, number in numbers.items():
            if self._joined[number]:
                self._reward[number] = rewards.get(name, 0)
        return ended

    def counters(self) -> Info:
        """Each is the mean over the agents that report it. Numbers beside the agents' infos count too."""
        infos = [self._infos, *(each for each in self._infos.values() if isinstance(each, Mapping))]
        reports: dict[str, list[float]] = {}
        for info in infos:
            for key, number in numbers_in(info).items():
                reports.setdefault(key, []).extend([] if number is None else [number])
        return {key: _mean(numbers) for key, numbers in reports.items()}

    def _publish(self, observations: Any, infos: Any, acting: list[Any]) -> None:
        """An agent that has just left still shows its last observation, for a time-out to bootstrap from."""
        numbers, left = self._numbers, [name for name in self._acting if name in observations]
        self._acting = acting
        self._infos.update((name, info) for name, info in infos.items() if not _is_empty(info))
        self._present[:] = False
        self._action_mask[:] = self._actions.usable
        state = self.env.state() if self._observations.reads_state else None
        try:
            for name in acting:
                if name not in numbers or name not in observations:
                    lacks = "observation" if name in numbers else "place in possible_agents"
                    raise ValueError(f"The agent {name} is in env.agents, but has no {lacks}.")
                self._present[numbers[name]] = self._joined[numbers[name]] = True
            seen = {name: observations[name] for name in (*acting, *left)}
            arrays = self._observations.read({numbers[name]: each for name, each in seen.items()}, state)
            for name, observation in seen.items():
                if (mask := mask_in(observation, infos.get(name))) is not None:
                    self._publish_mask(numbers[name], mask)
        except ValueError as error:
            raise self._unusable(error) from error
        for key, array in arrays.items():
            self._observation[key][:] = array

    def _publish_mask(self, agent: int, mask: Any) -> None:
        if (legal := self._actions.legal(agent, mask)) is not None:
            self._action_mask[agent] = legal
        elif self._present[agent]:
            raise ValueError(NO_LEGAL_ACTION)


def _mean(numbers: list[float]) -> float | None:
    """Equal reports stay as they are, so that a flag is still 0 or 1."""
    if not numbers:
        return None
    return numbers[0] if len(set(numbers)) == 1 else fmean(numbers)


def _is_empty(info: Any) -> bool:
    return isinstance(info, Mapping) and not info
