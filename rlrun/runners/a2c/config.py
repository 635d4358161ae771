from dataclasses import dataclass
from typing import Any, ClassVar

from rlrun.config.parsing.options import Count, Fraction, Positive
from rlrun.core.protocols import Runner, Wrapper
from rlrun.runners.config import ActorCriticConfig


@dataclass(frozen=True, kw_only=True)
class A2CConfig(ActorCriticConfig):
    LEARNER: ClassVar[str | type] = "rlrun.runners.a2c.learner:A2C"
    CAN_OVERLAP: ClassVar[bool] = True

    lr: Positive = 7e-4
    rollout_steps: Count = 5
    updates_per_log: Count = 25
    gae_lambda: Fraction = 1.0

    def build(self, policy: Any, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        return self.learner_class()(self, policy, wrapper)
