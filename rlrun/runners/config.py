from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from rlrun.core.errors import UsageError
from rlrun.core.options import Bounds, Count, CountOrZero, Fraction, NonNegative, Options, Positive
from rlrun.core.protocols import Runner, Wrapper
from rlrun.core.records import EnvSpec, Metrics
from rlrun.core.schedules import annealed
from rlrun.networks.config import NetworkConfig
from rlrun.runners.replay import Replay

if TYPE_CHECKING:
    from rlrun.networks.optimizer import Optimizer
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class AnyRunnerConfig(Options, ABC):
    """What `runner=` chooses: a learner, or a loop around one."""

    READS_GLOBAL_STATE: ClassVar[bool] = False
    # Its updates are few and long: each shows its own progress, and ends with a checkpoint and an evaluation.
    IN_ROUNDS: ClassVar[bool] = False
    UINT8_IMAGES_ONLY: ClassVar[bool] = False  # the default of `env.uint8_images_only`

    @property
    @abstractmethod
    def learner(self) -> RunnerConfig:
        """What trains the policy."""

    @abstractmethod
    def steps_per_rollout(self, steps: int, num_envs: int) -> int:
        """Real ones, in each env, in a run of so many steps."""

    @property
    def rollouts_per_log(self) -> int:
        return 1

    def warnings(self, steps: int) -> list[str]:
        """For a run of so many real steps."""
        return []


@dataclass(frozen=True, kw_only=True)
class RunnerConfig(AnyRunnerConfig):
    """Learns a policy from rollouts."""

    TRAINS_MEMORY: ClassVar[bool] = False

    gamma: Fraction = 0.99
    lr: Positive = 3e-4
    rollout_steps: Count = 128  # in each env, between updates
    updates_per_log: Count = 1

    @abstractmethod
    def build(self, policy: Policy, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner: ...

    @property
    def learner(self) -> RunnerConfig:
        return self

    def steps_per_rollout(self, steps: int, num_envs: int) -> int:
        return self.rollout_steps

    @property
    def rollouts_per_log(self) -> int:
        return self.updates_per_log

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        from rlrun.networks.policy import Policy

        return Policy(network, spec, value_heads=2 if has_bonus else 1, seed=seed)

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        """Raise `UsageError` if this runner cannot train the network on the env."""
        if network.memory and not self.TRAINS_MEMORY:
            raise UsageError(
                f"network.memory={network.memory} needs a runner that trains on sequences, and this one "
                "trains on single moves. Use runner=ppo or runner=a2c."
            )

    def rows_per_batch(self, lanes: int) -> int:
        """How many samples go through the network at once, with so many agents in all envs."""
        return lanes * self.rollout_steps

    def batch_bytes(self) -> int:
        """What drawing a batch takes, beside the network's activations."""
        return 0

    def replay_bytes(self, spec: EnvSpec) -> int:
        return 0


@dataclass(frozen=True, kw_only=True)
class OptimizingConfig(RunnerConfig):
    optimizer: Literal["adam", "muon"] = "adam"
    lr_final_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.1
    max_grad_norm: Positive | None = 0.5

    def build_optimizer(self, policy: Policy, name: str) -> Optimizer:
        from rlrun.networks.optimizer import Optimizer

        matrices = policy.hidden_matrices() if self.optimizer == "muon" else []
        return Optimizer(policy.parameters(), name, muon=matrices, max_grad_norm=self.max_grad_norm, eps=1e-5)

    def lr_at(self, progress: float) -> float:
        return annealed(self.lr, self.lr_final_fraction, progress)


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(OptimizingConfig):
    TRAINS_MEMORY: ClassVar[bool] = True

    gae_lambda: Fraction = 0.95
    entropy_coef: NonNegative = 0.01
    entropy_final_fraction: Fraction = 1.0
    value_coef: NonNegative = 0.5

    def scheduled(self, progress: float) -> Metrics:
        """The keys that anneal, beside the learning rate, with their values now."""
        if self.entropy_final_fraction == 1:
            return {}
        return {"entropy_coef": annealed(self.entropy_coef, self.entropy_final_fraction, progress)}


@dataclass(frozen=True, kw_only=True)
class PPOConfig(ActorCriticConfig):
    epochs: Count = 4
    batch_size: Count = 256
    clip: Positive = 0.2
    clip_final_fraction: Fraction = 1.0
    sequence_length: Count = 32  # with memory, how far back gradients reach

    def build(self, policy: Policy, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        from rlrun.runners.ppo import PPO

        return PPO(self, policy, wrapper, seed)

    def rows_per_batch(self, lanes: int) -> int:
        return min(self.batch_size, super().rows_per_batch(lanes))

    def scheduled(self, progress: float) -> Metrics:
        clip = (
            {}
            if self.clip_final_fraction == 1
            else {"clip": annealed(self.clip, self.clip_final_fraction, progress)}
        )
        return super().scheduled(progress) | clip


@dataclass(frozen=True, kw_only=True)
class MAPPOConfig(PPOConfig):
    """PPO whose critic also reads a team's global state (Yu et al., 2022)."""

    READS_GLOBAL_STATE: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class A2CConfig(ActorCriticConfig):
    lr: Positive = 7e-4
    rollout_steps: Count = 5
    updates_per_log: Count = 25
    gae_lambda: Fraction = 1.0

    def build(self, policy: Policy, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        from rlrun.runners.a2c import A2C

        return A2C(self, policy, wrapper)


@dataclass(frozen=True, kw_only=True)
class DQNConfig(OptimizingConfig):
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

    def build(self, policy: Policy, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        from rlrun.networks.q_policy import QPolicy
        from rlrun.runners.dqn import DQN

        assert isinstance(policy, QPolicy)
        return DQN(self, policy, wrapper, num_envs, seed)

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        from rlrun.networks.q_policy import QPolicy

        return QPolicy(network, spec, seed)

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

    def batch_bytes(self) -> int:
        return 50 * self.batch_size * self.n_step

    def replay_bytes(self, spec: EnvSpec) -> int:
        return self.replay_size * spec.num_agents * Replay.bytes_per_move(spec)

    def epsilon_at(self, progress: float) -> float:
        left = max(1 - progress / self.epsilon_fraction, 0)
        return self.epsilon_final + left * (self.epsilon_start - self.epsilon_final)
