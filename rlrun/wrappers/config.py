from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.options import Count, Fraction, NonNegative, Options, Positive
from rlrun.core.protocols import Wrapper
from rlrun.core.records import EnvSpec

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, kw_only=True)
class WrapperConfig(Options, ABC):
    HAS_BONUS: ClassVar[bool] = True  # the policy then has a second value head

    @abstractmethod
    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper | None: ...

    def check(self, spec: EnvSpec) -> None:
        """Raise `UsageError` if this wrapper cannot work on the env."""


@dataclass(frozen=True, kw_only=True)
class NoWrapperConfig(WrapperConfig):
    HAS_BONUS: ClassVar[bool] = False

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class RNDConfig(WrapperConfig):
    mode: Literal["add", "replace"] = "add"
    coef: NonNegative = 0.5
    gamma: Fraction = 0.99
    obs_key: str | None = None  # by default the first image, or else every vector
    features: Count = 64
    lr: Positive = 1e-3
    batch_size: Count = 128
    train_fraction: Fraction = 0.25  # of each rollout, drawn at random

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.rnd import RND

        return RND(self, spec, num_envs, seed, device)

    def check(self, spec: EnvSpec) -> None:
        if self.obs_key is not None and self.obs_key not in spec.observation:
            raise UsageError(
                f"wrapper.obs_key={self.obs_key} is not part of the observation."
                f"{nearest_match(self.obs_key, spec.observation)}\nAllowed: {', '.join(spec.observation)}."
            )

    def observed_keys(self, spec: EnvSpec) -> list[str]:
        return [self.obs_key] if self.obs_key else spec.image_keys[:1] or list(spec.observation)
