from dataclasses import dataclass
from typing import Any, ClassVar

from rlrun.config.parsing.options import Count, Fraction, Positive
from rlrun.core.protocols import Runner, Wrapper
from rlrun.runners.config import ActorCriticConfig


@dataclass(frozen=True, kw_only=True)
class A2CConfig(ActorCriticConfig):
    CAN_OVERLAP: ClassVar[bool] = True

    lr: Positive = 7e-4
    rollout_steps: Count = 5
    updates_per_log: Count = 25
    gae_lambda: Fraction = 1.0

    def build(self, policy: Any, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        from rlrun.runners.a2c.learner import A2C

        return (self.LEARNER or A2C)(self, policy, wrapper)
