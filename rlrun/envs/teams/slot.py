"""Plays a parallel PettingZoo env into a batch's buffers. An agent is present while in `env.agents`."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from rlrun.config.parsing.literals import as_argument
from rlrun.core.records import SCRIPTED, Info
from rlrun.core.seeding import derive_seed
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.scripting import ScriptedSeat
from rlrun.envs.batch.slots import NO_LEGAL_ACTION, Slot
from rlrun.envs.config import EnvConfig
from rlrun.envs.counters import counters_in
from rlrun.envs.gym.interface import InterfaceError, Misfit, one_number, reset_problem, step_problem
from rlrun.envs.spaces.masks import mask_in
from rlrun.envs.teams.config import PettingZooConfig


class TeamSlot(Slot):
    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, index: int) -> None:
        super().__init__(config, buffers, index)
        assert isinstance(config, PettingZooConfig)
        self.env = config.make(render)
        self._observations, self._actions = config.codecs(self.env, config.spec.reading)
        self.codecs, self._options = self._observations.codecs, config.reset_options
        self._numbers = {name: number for number, name in enumerate(self.env.possible_agents)}
        own = buffers.observation.select(index)
        self._observation, self._action_mask = own.arrays, own.action_mask
        self._action_mask[:] = self._actions.usable
        self._acting: list[Any] = []
        self._infos: dict[Any, Any] = {}  # the latest of each agent, also after it has left
        self._seats = {
            name: ScriptedSeat(
                script(), self.env.action_space(name), config.revision, self._observation[SCRIPTED][number]
            )
            for name, number in self._numbers.items()
            if (script := config.spec.script)
        }

    def reset(self, seed: int | None, max_noops: int | None) -> None:
        result = self.env.reset(
            seed=seed, **({"options": as_argument(self._options)} if self._options else {})
        )
        if reset_problem(result):
            raise InterfaceError(
                self._label, "Its reset() must give (observations, infos), two dicts by agent."
            )
        (observations, infos), self._sums = result, dict.fromkeys(self._sums, 0)
        self._joined[:] = False
        self._acting, self._infos = [], {}
        for number, seat in enumerate(self._seats.values()):
            seat.script.reset(None if seed is None else derive_seed(seed, number))
        if not self.env.agents:
            raise self._unusable(ValueError("It has no agents after a reset."))
        self._publish(observations, infos, list(self.env.agents))

    def step(self, actions: list[Any]) -> bool:
        numbers, acted = self._numbers, self._acting
        result = self.env.step(
            {name: self._actions.for_env(numbers[name], actions[numbers[name]]) for name in acted}
        )
        if problem := step_problem(result):
            raise InterfaceError(self._label, problem)
        observations, infos = result[0], result[4]
        try:
            rewards, terminations, truncations = map(
                _by_agent, result[1:4], ("reward", "terminated", "truncated")
            )
        except ValueError as error:
            raise self._unusable(error) from error
        if self._sums:
            self._add_to_sums(self._mean_counters(infos))
        agents = list(self.env.agents)
        ended = all(terminations.get(name) or truncations.get(name) for name in agents)
        for name in acted:
            truncated = truncations.get(name, False)
            # One that vanishes without a flag, or with nothing to bootstrap from, earns no more either.
            gone = name not in agents and not (truncated and name in observations)
            if (terminated := terminations.get(name, False) or gone) or truncated:
                self._flags[:, numbers[name]] = terminated, True
        self._publish(observations, infos, [] if ended else agents)
        for name, number in numbers.items():
            if self._joined[number]:
                self._reward[number] = rewards.get(name, 0)
        return ended

    def _latest_counters(self) -> Info:
        return self._mean_counters(self._infos)

    def _mean_counters(self, infos: Mapping[Any, Any]) -> Info:
        """Each is the mean over the agents that report it. Numbers beside the agents' infos count too."""
        beside = {key: value for key, value in infos.items() if not isinstance(value, Mapping)}
        reports: dict[str, list[float]] = {}
        for info in (beside, *(each for each in infos.values() if isinstance(each, Mapping))):
            for key, number in counters_in(info).items():
                reports.setdefault(key, []).extend([] if number is None else [number])
        return {key: _mean(numbers) for key, numbers in reports.items()}

    def _state(self, ended: bool) -> Any:
        """None leaves the last one standing."""
        try:
            return self.env.state() if self._observations.reads_state else None
        except Exception as error:
            if ended:
                return None
            problem = f"Its state() failed in mid-episode ({type(error).__name__}: {error})."
            raise InterfaceError(self._label, f"{problem} env.use_state=false does without it.") from error

    def _publish(self, observations: Any, infos: Any, acting: list[Any]) -> None:
        """An agent that has just left still shows its last observation, for a time-out to bootstrap from."""
        numbers, left = self._numbers, [name for name in self._acting if name in observations]
        self._acting = acting
        self._infos.update((name, info) for name, info in infos.items() if not _is_empty(info))
        self._present[:] = False
        self._action_mask[:] = self._actions.usable
        state = self._state(ended=not acting)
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
        for name in acting if self._seats else ():
            self._seats[name].propose(observations[name], infos.get(name, {}))
        for key, array in arrays.items():
            self._observation[key][:] = array

    def _publish_mask(self, agent: int, mask: Any) -> None:
        if (legal := self._actions.legal(agent, mask)) is not None:
            self._action_mask[agent] = legal
        elif self._present[agent]:
            raise ValueError(NO_LEGAL_ACTION)


def _by_agent(values: Any, kind: str) -> dict[Any, Any]:
    if not isinstance(values, Mapping):
        raise Misfit(f"Its step() must give each agent's {kind} in a dict by agent, not {values!r}.")
    return {name: one_number(value, kind) for name, value in values.items()}


def _mean(numbers: list[float]) -> float | None:
    """Equal reports stay as they are, so that a flag is still 0 or 1."""
    if not numbers:
        return None
    return numbers[0] if len(set(numbers)) == 1 else fmean(numbers)


def _is_empty(info: Any) -> bool:
    return isinstance(info, Mapping) and not info
