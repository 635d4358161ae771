import math
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from rlrun.core.options import Bounds, Count, CountOrZero
from rlrun.networks.world.config import ModelConfig
from rlrun.runners.config import AnyRunnerConfig, DQNConfig, PPOConfig, RunnerConfig


@dataclass(frozen=True, kw_only=True)
class WorldModelConfig(AnyRunnerConfig):
    """Rounds of real play, fitting a model, and training the policy in it (Kaiser et al., 2020)."""

    IN_ROUNDS: ClassVar[bool] = True
    UINT8_IMAGES_ONLY: ClassVar[bool] = True  # it predicts whole grey levels

    rounds: Count = 10
    imagined_steps: CountOrZero = 50_000  # in each round
    imagined_envs: Count = 32
    rollout_length: Count = 50
    random_starts: bool = True
    first_from_beginning: bool = False
    hold_out_every: Annotated[int, Bounds(2)] = 10
    model: ModelConfig = field(default_factory=ModelConfig)
    policy: RunnerConfig = field(default_factory=PPOConfig)

    @property
    def learner(self) -> RunnerConfig:
        return self.policy

    def steps_per_rollout(self, steps: int, num_envs: int) -> int:
        return math.ceil(steps / self.rounds / num_envs)

    def warnings(self, steps: int) -> list[str]:
        if not isinstance(self.policy, DQNConfig) or self.imagined_steps >= self.policy.learning_starts:
            return []
        return [
            f"Each round's runner.imagined_steps={self.imagined_steps} end before "
            f"runner.policy.learning_starts={self.policy.learning_starts}, so the policy learns nothing."
        ]
