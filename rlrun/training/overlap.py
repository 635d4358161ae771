"""Learning while collecting."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from rlrun.agents.collector import Collector
from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Runner
from rlrun.core.records import LazyMetrics, State
from rlrun.core.rollout import Rollout
from rlrun.system.torch_setup import same_torch_threads

Update = Callable[[Rollout, float], LazyMetrics]


class Overlap:
    """A thread learns from one rollout while a copy of the weights plays the next.

    Both finish before either goes on. So the copy lags by exactly one update, whatever the timing.
    A checkpoint holds the copy and the envs as they were before the next rollout, which a resume plays again.
    """

    def __init__(self, collector: Collector, runner: Runner, learn: Update, length: int) -> None:
        self._collector, self._runner, self._learn, self._length = collector, runner, learn, length
        assert isinstance(runner.agent, PolicyAgent)
        self._actor = PolicyAgent(copy.deepcopy(runner.agent.policy), values=runner.agent.values)
        self._learner = ThreadPoolExecutor(1, "learner", same_torch_threads())
        self._ahead: Rollout | None = None
        self._before_it: State = {}
        self._copy_the_agent()
        collector.agent = self._actor

    def next_rollout(self) -> Rollout:
        rollout, self._ahead = self._ahead or self._collect(lag=int(self._collector.steps > 0)), None
        return rollout

    def update(self, rollout: Rollout, progress: float, *, may_save: bool, is_last: bool) -> LazyMetrics:
        """`may_save` says that `state_dict` may be called before the next update."""
        self._copy_the_agent()
        if may_save:
            self._before_it = self._collector.state_dict()
        learning = self._learner.submit(self._learn, rollout, progress)
        if not is_last:
            self._ahead = self._collect(lag=1)
        return learning.result()

    def _collect(self, lag: int) -> Rollout:
        return replace(self._collector.collect(self._length), lag=lag)

    def _copy_the_agent(self) -> None:
        agent, actor = self._runner.agent, self._actor
        assert isinstance(agent, PolicyAgent)
        actor.policy.load_state_dict(agent.policy.state_dict())
        actor.temp, actor.epsilon = agent.temp, agent.epsilon

    def close(self) -> None:
        self._learner.shutdown()

    def state_dict(self) -> State:
        actor = self._actor
        return self._before_it | {
            "actor": {"policy": actor.policy.state_dict(), "temp": actor.temp, "epsilon": actor.epsilon}
        }

    def load_state_dict(self, state: State) -> None:
        self._collector.load_state_dict(state)
        self._actor.policy.load_state_dict(state["actor"]["policy"])
        self._actor.temp, self._actor.epsilon = state["actor"]["temp"], state["actor"]["epsilon"]
