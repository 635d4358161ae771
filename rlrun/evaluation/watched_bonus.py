"""The bonus that a recorded episode would earn. The wrapper does not learn from it."""

from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array, Arrays, Observation, Step
from rlrun.video.bonus_trace import BonusTrace
from rlrun.wrappers.stepwise import OneEpisode


class WatchedBonus:
    """Of the first env's agent. In a team that is the one shown, and another starts with no memory."""

    def __init__(self, wrapper: Wrapper) -> None:
        self._wrapper, self._trace = wrapper, BonusTrace()
        self._bonuses: list[float] = []
        self._agent: int | None = None

    def add(self, agent: int, before: Observation, action: Array, step: Step) -> None:
        if agent != self._agent:
            self._agent, self._episode = agent, OneEpisode(self._wrapper, _own(before, agent))
        reward, env_bonus = step.reward[0, agent], step.env_bonus[0, agent]
        transition = self._episode.transition(
            action[0, agent], reward, _own(step.next_observation, agent), env_bonus
        )
        self._bonuses.append(self._episode.score(transition))

    def restart(self) -> None:
        self._bonuses, self._agent = [], None

    def under(self, frame: Array) -> Array:
        return self._trace.under(frame, self._bonuses)


def _own(observation: Observation, agent: int) -> Arrays:
    return {key: array[0, agent] for key, array in observation.arrays.items()}
