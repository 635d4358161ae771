from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Metrics
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.runners.advantages import bonus_of


class IdleRunner(Saved):
    """Lets an agent that has no weights play through the training loop, as a baseline.

    A wrapper still learns, which shows what its bonus is worth under that agent's play.
    """

    def __init__(self, agent: Agent, wrapper: Wrapper | None) -> None:
        self.agent = agent
        self._wrapper = wrapper

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        return bonus_of(rollout, self._wrapper)[1] if self._wrapper else {}
