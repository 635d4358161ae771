from dataclasses import dataclass
from typing import Any, ClassVar

from rlrun.config.parsing.options import Count, Fraction, Positive
from rlrun.core.errors import UsageError
from rlrun.core.protocols import Runner, Wrapper
from rlrun.core.records import Metrics
from rlrun.core.schedules import annealed
from rlrun.runners.config import ActorCriticConfig


@dataclass(frozen=True, kw_only=True)
class PPOConfig(ActorCriticConfig):
    CAN_OVERLAP: ClassVar[bool] = True

    epochs: Count = 4
    batch_size: Count = 256
    clip: Positive = 0.2
    clip_final_fraction: Fraction = 1.0
    sequence_length: Count = 32  # with memory, how far back gradients reach
    hidden_critic: bool = False  # the critic also reads the env's hidden state, where it has one

    def build(self, policy: Any, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        from rlrun.runners.ppo.learner import PPO

        return (self.LEARNER or PPO)(self, policy, wrapper, seed)

    def check_rollout(self, agents: int) -> None:
        if agents * self.rollout_steps == 1:
            raise UsageError(
                "PPO compares the steps of a rollout with one another, and learns nothing from a single one. "
                "Raise num_envs or runner.rollout_steps."
            )

    def rows_per_batch(self, agents: int) -> int:
        return min(self.batch_size, super().rows_per_batch(agents))

    def scheduled(self, progress: float) -> Metrics:
        values = super().scheduled(progress)
        if self.clip_final_fraction < 1:
            values["clip"] = annealed(self.clip, self.clip_final_fraction, progress)
        return values


@dataclass(frozen=True, kw_only=True)
class MAPPOConfig(PPOConfig):
    """PPO whose critic also reads a team's global state (Yu et al., 2022)."""

    READS_GLOBAL_STATE: ClassVar[bool] = True
