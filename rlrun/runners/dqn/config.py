from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, ClassVar

from rlrun.core.errors import UsageError
from rlrun.core.options import Bounds, Count, Fraction, Positive
from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.runners.replay_config import ReplayConfig

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class DQNConfig(ReplayConfig):
    LEARNER: ClassVar[str] = "rlrun.runners.dqn.learner:DQN"

    rollout_steps: Count = 4
    updates_per_log: Count = 32
    max_grad_norm: Positive | None = 10.0
    target_every: Count = 1000
    epsilon_start: Fraction = 1.0
    epsilon_final: Fraction = 0.02
    epsilon_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.2  # of the schedule, spent falling

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        return resolve_name("rlrun.runners.dqn.network:QNetwork")(network, spec, seed)

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        super().check(spec, network)
        if spec.actions.continuous:
            raise UsageError(
                "runner=dqn picks the best of a list of actions, and this env's are continuous (Box), "
                "or partly so. Use runner=sac, runner=ppo or runner=a2c."
            )

    def epsilon_at(self, progress: float) -> float:
        left = max(1 - progress / self.epsilon_fraction, 0)
        return self.epsilon_final + left * (self.epsilon_start - self.epsilon_final)
