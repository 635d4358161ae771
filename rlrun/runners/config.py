from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from rlrun.core.options import Bounds, Count, Fraction, NonNegative, Options, Positive
from rlrun.core.protocols import Runner, Wrapper

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class RunnerConfig(Options, ABC):
    gamma: Fraction = 0.99
    lr: Positive = 3e-4
    rollout_steps: Count = 128  # in each env, between updates

    @abstractmethod
    def build(self, policy: Policy, wrapper: Wrapper | None, seed: int) -> Runner: ...

    def rows_per_batch(self, num_envs: int) -> int:
        """How many samples go through the network at once, for the memory estimate."""
        return num_envs * self.rollout_steps


@dataclass(frozen=True, kw_only=True)
class PPOConfig(RunnerConfig):
    optimizer: Literal["adam", "muon"] = "adam"
    epochs: Count = 4
    batch_size: Count = 256
    gae_lambda: Fraction = 0.95
    clip: Positive = 0.2
    entropy_coef: NonNegative = 0.01
    value_coef: NonNegative = 0.5
    max_grad_norm: Positive | None = 0.5
    lr_final_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.1

    def build(self, policy: Policy, wrapper: Wrapper | None, seed: int) -> Runner:
        from rlrun.runners.ppo import PPO

        return PPO(self, policy, wrapper, seed)

    def rows_per_batch(self, num_envs: int) -> int:
        return min(self.batch_size, super().rows_per_batch(num_envs))
