"""The keys that every learner from a replay has."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from rlrun.config.parsing.options import Count, CountOrZero, Fraction, NonNegative, Positive
from rlrun.core.errors import UsageError
from rlrun.core.protocols import Runner, Wrapper
from rlrun.core.records import EnvSpec
from rlrun.envs.config import EnvConfig
from rlrun.envs.gym.goals import GoalRewards
from rlrun.networks.config import NetworkConfig
from rlrun.replay.storage import Storage
from rlrun.runners.config import OptimizingConfig, RunnerParts, Workload
from rlrun.system.surroundings import Surroundings


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(OptimizingConfig):
    CAN_OVERLAP: ClassVar[bool] = True
    CAN_REPLICATE: ClassVar[bool] = True

    replay_size: Count = 100_000
    replay_ratio: Positive = 4.0  # samples learned from, for each step played
    batch_size: Count = 128
    n_step: Count = 3
    learning_starts: CountOrZero = 1000
    weight_decay: NonNegative = 0.0
    hindsight: Fraction = 0.0  # the share of a batch that gets another goal

    @abstractmethod
    def built_in_learner(self) -> type: ...

    def build(
        self, policy: Any, wrapper: Wrapper | None, num_envs: int, seed: int, env: EnvConfig | None = None
    ) -> Runner:
        from rlrun.runners.replay_feed import ReplayFeed

        goals = None
        if self.hindsight and env:
            with Surroundings():
                goals = GoalRewards(env.label, env.make())
                if env.spec.traits.copies != "any":  # it would be in the way of those that play
                    goals.close()
        return (self.LEARNER or self.built_in_learner())(
            self, policy, ReplayFeed(self, policy, wrapper, num_envs, seed, goals)
        )

    def build_runner(self, parts: RunnerParts) -> Runner:
        if not self.hindsight:
            return super().build_runner(parts)
        return self.build(parts.policy, parts.wrapper, parts.num_envs, parts.seed, parts.env)

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        super().check(spec, network)
        if self.hindsight and not spec.has_goals:
            raise UsageError(
                "runner.hindsight needs a goal env: a Dict observation whose achieved_goal and desired_goal "
                "are vectors of one shape, and a method compute_reward(achieved_goal, desired_goal, info)."
            )

    def warnings(self, steps: int) -> list[str]:
        if steps >= self.learning_starts:
            return []
        return [f"This run ends before runner.learning_starts={self.learning_starts}, and learns nothing."]

    def rows_per_batch(self, agents: int) -> int:
        return self.batch_size

    def memory_needs(self, work: Workload) -> dict[str, int]:
        transitions = self.replay_size * work.spec.num_agents if work.activations else 0
        return super().memory_needs(work) | {
            f"the replay ({work.keys}.replay_size)": transitions * Storage.bytes_per_transition(work.spec),
            f"a batch's returns ({work.keys}.batch_size × {work.keys}.n_step)": 50
            * self.batch_size
            * self.n_step,
        }
