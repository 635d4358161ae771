from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from rlrun.core.errors import UsageError
from rlrun.core.options import Bounds, Count, CountOrZero, Fraction, Positive
from rlrun.core.protocols import Runner, Wrapper
from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.replay.storage import Storage
from rlrun.runners.config import OptimizingConfig, Workload

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class DQNConfig(OptimizingConfig):
    CAN_OVERLAP: ClassVar[bool] = True

    rollout_steps: Count = 4
    updates_per_log: Count = 32
    max_grad_norm: Positive | None = 10.0
    replay_size: Count = 100_000
    replay_ratio: Positive = 4.0  # samples learned from, for each step played
    batch_size: Count = 128
    n_step: Count = 3
    learning_starts: CountOrZero = 1000
    target_every: Count = 1000
    epsilon_start: Fraction = 1.0
    epsilon_final: Fraction = 0.02
    epsilon_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.2  # of the schedule, spent falling

    def build(self, policy: Any, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        return resolve_name("rlrun.runners.dqn.learner:DQN")(self, policy, wrapper, num_envs, seed)

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        return resolve_name("rlrun.runners.dqn.network:QNetwork")(network, spec, seed)

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        super().check(spec, network)
        if spec.actions.continuous:
            raise UsageError(
                "runner=dqn picks the best of a list of actions, and this env's are continuous (Box), "
                "or partly so. Use runner=ppo or runner=a2c."
            )

    def warnings(self, steps: int) -> list[str]:
        if steps >= self.learning_starts:
            return []
        return [f"This run ends before runner.learning_starts={self.learning_starts}, and learns nothing."]

    def rows_per_batch(self, lanes: int) -> int:
        return self.batch_size

    def memory_needs(self, work: Workload) -> dict[str, int]:
        transitions = self.replay_size * work.spec.num_agents if work.activations else 0
        return super().memory_needs(work) | {
            f"the replay ({work.keys}.replay_size)": transitions * Storage.bytes_per_transition(work.spec),
            f"a batch's returns ({work.keys}.batch_size × {work.keys}.n_step)": 50
            * self.batch_size
            * self.n_step,
        }

    def epsilon_at(self, progress: float) -> float:
        left = max(1 - progress / self.epsilon_fraction, 0)
        return self.epsilon_final + left * (self.epsilon_start - self.epsilon_final)
