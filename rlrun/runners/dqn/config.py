from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from rlrun.config.parsing.options import Bounds, Count, CountOrZero, Fraction, NonNegative, Positive
from rlrun.core.errors import UsageError
from rlrun.core.records import EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.runners.replay_config import ReplayConfig

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class DQNConfig(ReplayConfig):
    rollout_steps: Count = 4
    updates_per_log: Count = 32
    max_grad_norm: Positive | None = 10.0
    double_q: bool = True
    target_every: Count = 1000
    tau: Annotated[float, Bounds(0, 1, above=True)] | None = None  # the target is then a moving average
    epsilon_start: Fraction = 1.0
    epsilon_final: Fraction = 0.02
    epsilon_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.2  # of the schedule, spent falling
    temperature: NonNegative = 0.0  # of the softmax that takes the place of the target's max
    munchausen: Fraction = 0.0  # the weight of the action's own log-probability in the target
    # For learning from little data:
    atoms: Annotated[int, Bounds(2, 1000)] | None = None  # it predicts a distribution over so many returns
    largest_return: Positive = 10.0  # the last atom, and negated the first
    prioritization: Fraction = 0.0  # the exponent of an error; 0 draws evenly
    image_shift: Annotated[int, Bounds(0, 1000)] = 0  # pixels
    resets: CountOrZero = 0  # they cut the schedule into equal cycles
    reset_keep: Fraction = 0.5  # of the convolutions' weights
    first_n_step: Annotated[int, Bounds(1, 1000)] | None = None  # at the start of each cycle
    first_gamma: Fraction | None = None
    anneal_fraction: Annotated[float, Bounds(0, 1, above=True)] = 0.25  # of a cycle, until n_step and gamma

    def built_in_learner(self) -> type:
        from rlrun.runners.dqn.learner import DQN

        return DQN

    def build_policy(self, network: NetworkConfig, spec: EnvSpec, has_bonus: bool, seed: int) -> Policy:
        from rlrun.runners.dqn.categorical import CategoricalQNetwork
        from rlrun.runners.dqn.network import QNetwork

        return (CategoricalQNetwork if self.atoms else QNetwork)(self, network, spec, seed)

    def check(self, spec: EnvSpec, network: NetworkConfig) -> None:
        super().check(spec, network)
        if spec.actions.continuous:
            raise UsageError(
                "runner=dqn picks the best of a list of actions, and this env's are continuous (Box), "
                "or partly so. Use runner=sac, runner=ppo or runner=a2c."
            )
        if self.munchausen and not self.temperature:
            raise UsageError(
                "runner.munchausen needs a runner.temperature above 0, such as 0.1. "
                "For the target's plain max, set runner.munchausen=0 too."
            )
        if self.first_gamma not in (None, self.gamma) and 1 in (self.first_gamma, self.gamma):
            raise UsageError(
                "1 − γ anneals geometrically, which cannot start or end at 0. Keep runner.gamma and "
                "runner.first_gamma below 1, or set runner.first_gamma=null."
            )
        if self.image_shift and not spec.image_keys:
            raise UsageError("runner.image_shift moves images, and this env shows none. Set it to 0.")

    def keys_without_effect(self, network: NetworkConfig) -> dict[str, str]:
        keys = (
            ("target_every", self.tau, "with runner.tau"),
            ("largest_return", not self.atoms, "without runner.atoms"),
            ("reset_keep", not (network.channels or network.encoder), "on dense layers, which start anew"),
            ("reset_keep", not self.resets, "without runner.resets"),
            ("anneal_fraction", not self.anneals, "without runner.first_n_step or runner.first_gamma"),
        )
        return {key: reason for key, is_off, reason in keys if is_off}

    def epsilon_at(self, progress: float) -> float:
        left = max(1 - progress / self.epsilon_fraction, 0)
        return self.epsilon_final + left * (self.epsilon_start - self.epsilon_final)

    @property
    def anneals(self) -> bool:
        return (self.first_n_step, self.first_gamma) != (None, None)

    def resets_by(self, progress: float) -> int:
        return min(int(progress * (self.resets + 1)), self.resets)

    def cycle_progress(self, progress: float) -> float:
        return progress * (self.resets + 1) - self.resets_by(progress)

    def horizon_at(self, progress: float) -> tuple[int, float]:
        """n and γ. In each cycle, n and 1 − γ move geometrically from their first values."""
        done = min(self.cycle_progress(progress) / self.anneal_fraction, 1)
        n_step = round((self.first_n_step or self.n_step) ** (1 - done) * self.n_step**done)
        if self.first_gamma is None:
            return n_step, self.gamma
        return n_step, 1 - (1 - self.first_gamma) ** (1 - done) * (1 - self.gamma) ** done
