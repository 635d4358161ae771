from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from rlrun.config.parsing.options import Bounds, Count, Fraction, NonNegative, Positive
from rlrun.core.errors import UsageError
from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.runners.config import Workload
from rlrun.runners.replay_config import ReplayConfig

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class SACConfig(ReplayConfig):
    """The general defaults are the paper's. configs/tuned/sac.yaml has the quicker ones."""

    rollout_steps: Count = 1
    updates_per_log: Count = 1000
    lr_final_fraction: Fraction = 1.0
    max_grad_norm: Positive | None = None
    replay_size: Count = 1_000_000
    replay_ratio: Positive = 256.0
    batch_size: Count = 256
    n_step: Count = 1
    critic_hidden: list[Count] = field(default_factory=lambda: [256, 256])
    atoms: Annotated[int, Bounds(2, 1000)] | None = None  # the critics predict a distribution over so many
    tau: Annotated[float, Bounds(0, 1, above=True)] = 0.005
    clipped_double_q: bool = True  # the lower of the two critics counts, and otherwise their mean
    actor_every: Count = 1  # steps of the critics
    initial_temperature: Positive = 1.0
    target_entropy: Annotated[float, Bounds(-20, 0.69)] = -1.0  # for each dimension; at most a uniform's
    target_entropy_drop: NonNegative = 0.0  # over the schedule
    normalize_rewards: bool = False

    def __post_init__(self) -> None:
        if self.atoms and not self.normalize_rewards:
            raise UsageError(
                "runner.atoms needs runner.normalize_rewards=true, which keeps the returns within the atoms. "
                "For critics that predict the mean alone, set runner.atoms=null."
            )

    def target_entropy_at(self, progress: float) -> float:
        return self.target_entropy - self.target_entropy_drop * progress

    def other_weights(self, spec: EnvSpec) -> int:
        inputs = spec.num_actions + sum(part.size for part in spec.observation.values() if not part.is_image)
        return 2 * sum(map(math.prod, itertools.pairwise([inputs, *self.critic_hidden, self.atoms or 1])))

    def built_in_learner(self) -> type:
        from rlrun.runners.sac.learner import SAC

        return SAC

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        from rlrun.runners.sac.network import SACNetwork

        return SACNetwork(self, network, spec, seed)

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        super().check(spec, network)
        if spec.actions.mixed or not spec.actions.continuous:
            raise UsageError(
                "runner=sac needs continuous (Box) actions, and this env's are discrete, or partly so. "
                "Use runner=ppo, or for discrete ones runner=dqn."
            )
        if not spec.actions.bounded:
            raise UsageError(
                "runner=sac squashes its actions between their bounds, and this env's Box lacks some. "
                "Give it finite ones, or use runner=ppo."
            )

    def memory_needs(self, work: Workload) -> dict[str, int]:
        critics = NetworkConfig(hidden=self.critic_hidden).estimate_floats(replace(work.spec, observation={}))
        weights, activations = (2 * each * bool(work.activations) for each in critics)
        size = 32 * weights + 8 * (activations + work.activations) * self.batch_size
        return super().memory_needs(work) | {f"the critics ({work.keys}.critic_hidden)": size}
