"""What a runner declares about itself. Each algorithm's own config is in its package."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from rlrun.config.parsing.options import Bounds, Count, Fraction, NonNegative, Options, Positive
from rlrun.core.errors import UsageError
from rlrun.core.protocols import Progress, Runner, Wrapper
from rlrun.core.records import EnvSpec, Metrics
from rlrun.core.schedules import annealed
from rlrun.networks.config import NetworkConfig

if TYPE_CHECKING:
    import torch

    from rlrun.envs.config import EnvConfig
    from rlrun.networks.policy import Policy

ADAM_EPS = 1e-5


@dataclass(frozen=True)
class RunnerParts:
    """What a runner is built from."""

    policy: Policy | None  # None if the agent learns none
    models: dict[str, Any]  # as `build_models` gave them
    wrapper: Wrapper | None
    num_envs: int
    seed: int
    display: Progress  # for the phases of a long update
    env: EnvConfig  # as it is played


@dataclass(frozen=True)
class Workload:
    """What a runner's need of memory depends on."""

    spec: EnvSpec
    num_envs: int
    rollout_steps: int
    steps: int  # in the whole run
    activations: int  # of the network for one sample; 0 if no policy learns
    keys: str = "runner"  # where the runner's keys are, for messages
    envs_key: str = "num_envs"

    @property
    def rollout_bytes(self) -> int:
        """Each step has its observation, the one that it led to, and perhaps the first in bfloat16."""
        per_agent = 4 * sum(part.nbytes for part in self.spec.observation.values()) + 100
        return self.rollout_steps * self.num_envs * self.spec.num_agents * per_agent


@dataclass(frozen=True, kw_only=True)
class AnyRunnerConfig(Options, ABC):
    """What `runner=` chooses: a learner, or a loop around one."""

    MODELS: ClassVar[tuple[str, ...]] = ()  # what it learns beside the policy, and evaluation can use
    READS_GLOBAL_STATE: ClassVar[bool] = False
    # Its updates are few and long: each shows its own progress, and ends with a checkpoint and an evaluation.
    IN_ROUNDS: ClassVar[bool] = False
    # Its agent is a `PolicyAgent`, and it can learn from rollouts that lag: see the key `overlap`.
    CAN_OVERLAP: ClassVar[bool] = False
    # All that it learns passes through the reducer, and it takes a share of each batch: see `replicas`.
    CAN_REPLICATE: ClassVar[bool] = False
    UINT8_IMAGES_ONLY: ClassVar[bool] = False  # the default of `env.uint8_images_only`
    # Counts that decide its time. With fewer steps than the default, their defaults shrink in proportion.
    SHRINK_WITH_STEPS: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def learner(self) -> RunnerConfig:
        """What trains the policy."""

    @abstractmethod
    def build_runner(self, parts: RunnerParts) -> Runner: ...

    @abstractmethod
    def steps_per_rollout(self, steps: int, num_envs: int) -> int:
        """Real ones, in each env, in a run of so many steps."""

    @abstractmethod
    def memory_needs(self, work: Workload) -> dict[str, int]:
        """Estimated bytes, by what takes them."""

    def build_models(self, spec: EnvSpec, seed: int, device: torch.device) -> dict[str, Any]:
        """A module for each of `MODELS`. It has `take_over(weights)`, for `init_from`."""
        return {}

    def check_env(self, spec: EnvSpec, label: str) -> None:
        """Raise `UsageError` if it cannot work on the env, with or without a policy."""

    def check_rollout(self, agents: int) -> None:
        """Raise `UsageError` if it cannot learn from rollouts of so many agents, in all envs together."""

    @property
    def rollouts_per_log(self) -> int:
        return 1

    def warnings(self, steps: int) -> list[str]:
        """For a run of so many real steps."""
        return []

    def keys_without_effect(self, network: NetworkConfig) -> dict[str, str]:
        """Those that other keys turn off, each with a reason such as "without runner.atoms"."""
        return {}


@dataclass(frozen=True, kw_only=True)
class RunnerConfig(AnyRunnerConfig):
    """Learns a policy from rollouts."""

    TRAINS_MEMORY: ClassVar[bool] = False

    gamma: Fraction = 0.99
    lr: Positive = 3e-4
    rollout_steps: Count = 128  # in each env, between updates
    updates_per_log: Count = 1

    @abstractmethod
    def build(self, policy: Any, wrapper: Wrapper | None, num_envs: int, seed: int) -> Runner:
        """`policy` is the one from `build_policy`."""

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        from rlrun.networks.actor_critic import ActorCriticPolicy

        return ActorCriticPolicy(network, spec, 1 + has_bonus, seed)

    def build_runner(self, parts: RunnerParts) -> Runner:
        return self.build(parts.policy, parts.wrapper, parts.num_envs, parts.seed)

    @property
    def learner(self) -> RunnerConfig:
        return self

    def steps_per_rollout(self, steps: int, num_envs: int) -> int:
        return self.rollout_steps

    @property
    def rollouts_per_log(self) -> int:
        return self.updates_per_log

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        """Raise `UsageError` if this runner cannot train the network on the env."""
        if network.memory and not self.TRAINS_MEMORY:
            raise UsageError(
                f"network.memory={network.memory} needs a runner that trains on sequences, and this one "
                "trains on single transitions. Use runner=ppo or runner=a2c."
            )

    def other_weights(self, spec: EnvSpec) -> int:
        """Roughly how many it trains beside those that `network` describes."""
        return 0

    def rows_per_batch(self, agents: int) -> int:
        """How many samples go through the network at once, with so many agents in all envs."""
        return agents * self.rollout_steps

    def memory_needs(self, work: Workload) -> dict[str, int]:
        rows = self.rows_per_batch(work.num_envs * work.spec.num_agents)
        return {
            f"the rollout ({work.envs_key} × {work.keys}.rollout_steps)": work.rollout_bytes,
            f"a minibatch ({work.keys}.batch_size)": 8 * work.activations * rows,
        }


@dataclass(frozen=True, kw_only=True)
class OptimizingConfig(RunnerConfig):
    LEARNER: ClassVar[type | None] = None  # a subclass of the built-in learner, to take its place

    optimizer: Literal["adam", "muon"] = "adam"
    lr_final_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.1
    max_grad_norm: Positive | None = 0.5

    def build_optimizer(self, policy: Policy, weight_decay: float = 0.0) -> torch.optim.Optimizer:
        from rlrun.networks.optimizer import MuonAdam

        matrices = policy.hidden_matrices() if self.optimizer == "muon" else []
        return MuonAdam(policy.parameters(), self.lr, muon=matrices, eps=ADAM_EPS, weight_decay=weight_decay)

    def lr_at(self, progress: float) -> float:
        return annealed(self.lr, self.lr_final_fraction, progress)


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(OptimizingConfig):
    TRAINS_MEMORY: ClassVar[bool] = True
    CAN_REPLICATE: ClassVar[bool] = True

    gae_lambda: Fraction = 0.95
    entropy_coef: NonNegative = 0.01
    entropy_final_fraction: Fraction = 1.0
    value_coef: NonNegative = 0.5

    def scheduled(self, progress: float) -> Metrics:
        """The keys that anneal, with their values now."""
        values = {"lr": self.lr_at(progress)}
        if self.entropy_final_fraction < 1:
            values["entropy_coef"] = annealed(self.entropy_coef, self.entropy_final_fraction, progress)
        return values
