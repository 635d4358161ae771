from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from rlrun.config.parsing.options import Bounds, Count, CountOrZero, Role
from rlrun.core.errors import UsageError
from rlrun.core.protocols import Runner
from rlrun.core.records import EnvSpec
from rlrun.core.seeding import derive_seed
from rlrun.networks.config import NetworkConfig
from rlrun.networks.world.config import ModelConfig
from rlrun.replay.storage import Storage
from rlrun.runners.config import AnyRunnerConfig, RunnerConfig, RunnerParts, Workload
from rlrun.runners.ppo.config import PPOConfig

if TYPE_CHECKING:
    import torch

WORLD_MODEL = "world_model"


@dataclass(frozen=True, kw_only=True)
class WorldModelConfig(AnyRunnerConfig):
    """Rounds of real play, fitting a model, and training the policy in it (Kaiser et al., 2020)."""

    MODELS: ClassVar[tuple[str, ...]] = (WORLD_MODEL,)
    IN_ROUNDS: ClassVar[bool] = True
    UINT8_IMAGES_ONLY: ClassVar[bool] = True  # it predicts whole grey levels
    SHRINK_WITH_STEPS: ClassVar[tuple[str, ...]] = ("rounds",)

    rounds: Count = 10
    imagined_steps: CountOrZero = 50_000  # in each round
    imagined_envs: Count = 32
    rollout_length: Annotated[Count, Role.PLAY] = 50
    rollout_fraction: Annotated[float, Bounds(0, 1, above=True)] = 1.0  # of that, while the policy learns
    random_starts: Annotated[bool, Role.PLAY] = True
    first_from_beginning: Annotated[bool, Role.PLAY] = False
    hold_out_every: Annotated[int, Bounds(2)] = 10
    model: ModelConfig = field(default_factory=ModelConfig)
    policy: RunnerConfig = field(default_factory=PPOConfig)

    @property
    def learner(self) -> RunnerConfig:
        return self.policy

    def steps_per_rollout(self, steps: int, num_envs: int) -> int:
        return math.ceil(steps / self.rounds / num_envs)

    def build_models(self, spec: EnvSpec, seed: int, device: torch.device) -> dict[str, Any]:
        from rlrun.networks.world.model import WorldModel

        return {WORLD_MODEL: WorldModel(self.model, spec, derive_seed(seed, "world model"), device)}

    def build_runner(self, parts: RunnerParts) -> Runner:
        from rlrun.runners.world.runner import WorldModelRunner

        return WorldModelRunner(self, parts)

    def check_env(self, spec: EnvSpec, label: str) -> None:
        if spec.vectorized:
            raise UsageError("runner=world_model learns from whole episodes. Leave env.vectorized out.")
        if getattr(self.policy, "hindsight", 0):
            raise UsageError(
                "A world model does not imagine goals faithfully. Set runner.policy.hindsight=0."
            )
        if spec.team:
            raise UsageError(
                f"runner=world_model predicts what one agent sees, and {label} has a team. Use runner=mappo."
            )
        if any(spec.observation[key].floats or spec.observation[key].one_hot for key in spec.image_keys):
            raise UsageError(
                "runner=world_model predicts uint8 pictures, and no float images or grids. "
                "env.uint8_images_only=true reads those as vectors."
            )

    def memory_needs(self, work: Workload) -> dict[str, int]:
        spec, envs = work.spec, self.imagined_envs
        imagined = replace(work, num_envs=envs, rollout_steps=self.policy.rollout_steps)
        return self.policy.memory_needs(
            replace(imagined, keys="runner.policy", envs_key="runner.imagined_envs")
        ) | {
            "a round's real steps (steps / runner.rounds)": 2 * work.rollout_bytes,
            "the real episodes (steps)": 2 * work.steps * Storage.bytes_per_transition(spec),
            "imagined rollouts (runner.rollout_length)": 16 * envs * self.rollout_length * spec.num_actions,
            "the world model (runner.model.*)": self.model.estimate_bytes(spec),
        }

    def keys_without_effect(self, network: NetworkConfig) -> dict[str, str]:
        return {
            f"policy.{key}": reason.replace("runner.", "runner.policy.")
            for key, reason in self.policy.keys_without_effect(network).items()
        }

    def warnings(self, steps: int) -> list[str]:
        if self.imagined_steps >= (needed := getattr(self.policy, "learning_starts", 0)):
            return []
        return [
            f"Each round's runner.imagined_steps={self.imagined_steps} end before "
            f"runner.policy.learning_starts={needed}, so the policy learns nothing."
        ]
