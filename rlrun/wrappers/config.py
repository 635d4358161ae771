from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from rlrun.config.parsing.options import Bounds, Count, Fraction, NonNegative, Options, Positive
from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.protocols import Wrapper
from rlrun.core.records import EnvSpec
from rlrun.core.schedules import annealed
from rlrun.envs.config import EnvConfig

if TYPE_CHECKING:
    import torch

    from rlrun.wrappers.episodic import EpisodicNovelty


@dataclass(frozen=True, kw_only=True)
class WrapperConfig(Options, ABC):
    HAS_BONUS: ClassVar[bool] = True  # an actor-critic then has a second value head
    CAN_REPLICATE: ClassVar[bool] = False  # all that it learns passes through the reducer
    is_episodic = False  # whether it must see whole episodes, in the order of play

    @abstractmethod
    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper | None: ...

    def check(self, spec: EnvSpec) -> None:
        """Raise `UsageError` if this wrapper cannot work on the env."""

    def warnings(self) -> list[str]:
        return []

    def coef_at(self, progress: float) -> float | None:
        """The bonus's weight now, if that anneals."""
        return None

    def wrap_env(self, env: EnvConfig) -> EnvConfig:
        """The env as it is played, in training and after."""
        return env

    def history_bytes(self, spec: EnvSpec) -> int:
        return 0

    def network_bytes(self, spec: EnvSpec) -> int:
        return 0


@dataclass(frozen=True, kw_only=True)
class NoWrapperConfig(WrapperConfig):
    HAS_BONUS: ClassVar[bool] = False
    CAN_REPLICATE = True

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class BonusConfig(WrapperConfig):
    mode: Literal["add", "replace"] = "add"
    coef: NonNegative = 0.5
    coef_final_fraction: Fraction = 1.0
    gamma: Fraction = 0.99
    obs_key: str | None = None  # by default the first image, or else every vector
    normalize_bonus: bool = True
    scale_window: Count | None = None  # steps that the normalisation remembers; None is all
    across_episodes: bool = True  # an actor-critic's return of the bonus goes on after an ending

    def check(self, spec: EnvSpec) -> None:
        if self.obs_key is not None and self.obs_key not in spec.observation:
            raise UsageError(
                f"wrapper.obs_key={self.obs_key} is not part of the observation."
                f"{nearest_match(self.obs_key, spec.observation)}\nAllowed: {', '.join(spec.observation)}."
            )

    def warnings(self) -> list[str]:
        if self.mode == "add" or (self.coef, self.coef_final_fraction) == (type(self).coef, 1):
            return []
        return ["wrapper.coef has no effect with wrapper.mode=replace, where the bonus is the only reward."]

    def coef_at(self, progress: float) -> float | None:
        anneals = self.mode == "add" and self.coef_final_fraction < 1
        return annealed(self.coef, self.coef_final_fraction, progress) if anneals else None

    def observed_keys(self, spec: EnvSpec) -> list[str]:
        return [self.obs_key] if self.obs_key else spec.image_keys[:1] or spec.own_keys


@dataclass(frozen=True, kw_only=True)
class LearnedBonusConfig(BonusConfig):
    CAN_REPLICATE = True

    features: Count = 64
    lr: Positive = 1e-3
    batch_size: Count = 128
    normalize_obs: bool = True
    train_fraction: Fraction = 0.25  # of each rollout, drawn at random
    history: Count | None = None  # train on this many past transitions instead
    update_every: Count = 16  # steps, with a history

    def history_bytes(self, spec: EnvSpec) -> int:
        """At most: each transition's observation before and after."""
        return 2 * (self.history or 0) * sum(spec.observation[key].nbytes for key in self.observed_keys(spec))

    def network_bytes(self, spec: EnvSpec) -> int:
        """Roughly: the widest layers with their gradients and moments, and a batch's activations."""
        inputs = sum(spec.observation[key].size for key in self.observed_keys(spec))
        # A rollout's batch is no larger than the rollout, which is counted apart.
        rows = self.batch_size if self.history else min(self.batch_size, 4096)
        return 32 * self.features * (500 + inputs // 16) + 16 * rows * (inputs + self.features + 500)


@dataclass(frozen=True, kw_only=True)
class HashOptions(BonusConfig):
    CAN_REPLICATE = True

    hash: Literal["auto", "exact", "simhash", "histogram"] = "auto"
    hash_bits: Annotated[int, Bounds(1, 4096)] = 32
    radius: Positive | None = None  # tell observations apart by their distance, and not by a hash

    def check(self, spec: EnvSpec) -> None:
        super().check(spec)
        part = spec.observation[self.observed_keys(spec)[0]]
        if self.hash == "histogram" and (not part.is_image or part.one_hot or part.binary):
            raise UsageError(
                "wrapper.hash=histogram counts a picture's grey levels, and this bonus reads none. "
                "Use wrapper.hash=auto."
            )
        if self.hash == "exact" and self.radius:
            raise UsageError("wrapper.hash=exact leaves no room for a wrapper.radius. Set that to null.")

    def warnings(self) -> list[str]:
        is_unused = self.radius and self.hash_bits != type(self).hash_bits
        unused = ["wrapper.hash_bits has no effect beside a wrapper.radius. Set that to null."]
        return super().warnings() + (unused if is_unused else [])

    def first_visits(self, spec: EnvSpec, seed: int) -> EpisodicNovelty:
        if self.radius:
            from rlrun.wrappers.landmarks import Landmarks

            return Landmarks(self, self.radius, spec)
        from rlrun.wrappers.first_visit import FirstVisit

        return FirstVisit(self, spec, seed)


@dataclass(frozen=True, kw_only=True)
class EllipseOptions(LearnedBonusConfig):
    ridge: Annotated[float, Bounds(1e-6)] = 0.1  # any less, and rounding breaks the inverse

    def ellipses(self, spec: EnvSpec, seed: int, device: torch.device) -> EpisodicNovelty:
        from rlrun.wrappers.e3b import EllipticalNovelty

        return EllipticalNovelty(self, spec, seed, device)


@dataclass(frozen=True, kw_only=True)
class FirstVisitConfig(HashOptions):
    coef: NonNegative = 0.05
    across_episodes: bool = False
    is_episodic = True

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.bonus import BonusFromEnv

        return BonusFromEnv(self, spec, num_envs, self.first_visits(spec, seed))


@dataclass(frozen=True, kw_only=True)
class E3BConfig(EllipseOptions):
    coef: NonNegative = 0.05
    across_episodes: bool = False
    is_episodic = True

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.bonus import BonusFromEnv

        return BonusFromEnv(self, spec, num_envs, self.ellipses(spec, seed, device))


@dataclass(frozen=True, kw_only=True)
class LifelongConfig(HashOptions, EllipseOptions):
    """Novelty over the whole run, which is a model's error."""

    episodic: Literal["first_visit", "e3b"] | None = None  # it is multiplied by this

    @property
    def is_episodic(self) -> bool:  # type: ignore[override]
        return self.episodic is not None

    def build_episodic(self, spec: EnvSpec, seed: int, device: torch.device) -> EpisodicNovelty | None:
        if self.episodic == "e3b":
            return self.ellipses(spec, seed, device)
        return self.first_visits(spec, seed) if self.episodic else None


@dataclass(frozen=True, kw_only=True)
class RNDConfig(LifelongConfig):
    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.learned import LearnedBonus
        from rlrun.wrappers.rnd import RND

        return LearnedBonus(self, RND, spec, num_envs, seed, device)


@dataclass(frozen=True, kw_only=True)
class ICMConfig(LifelongConfig):
    features: Count = 32

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.icm import ICM
        from rlrun.wrappers.learned import LearnedBonus

        return LearnedBonus(self, ICM, spec, num_envs, seed, device)


@dataclass(frozen=True, kw_only=True)
class NovelDConfig(LifelongConfig):
    coef: NonNegative = 0.05
    across_episodes: bool = False
    episodic: Literal["first_visit", "e3b"] | None = "first_visit"
    alpha: Fraction = 0.5

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.noveld import NovelD
        from rlrun.wrappers.rnd import RND

        return NovelD(self, RND, spec, num_envs, seed, device)


@dataclass(frozen=True, kw_only=True)
class SMiRLConfig(BonusConfig):
    CAN_REPLICATE = True

    density: Literal["auto", "gaussian", "bernoulli"] = "auto"
    min_deviation: Positive = 0.01
    clip: Positive = 10.0
    augment_obs: bool = False

    def build(self, spec: EnvSpec, num_envs: int, seed: int, device: torch.device) -> Wrapper:
        from rlrun.wrappers.bonus import BonusFromEnv

        return BonusFromEnv(self, spec, num_envs)

    def check(self, spec: EnvSpec) -> None:
        super().check(spec)
        if spec.vectorized:
            raise UsageError("wrapper=smirl sits on each single env. Leave env.vectorized out.")
        if spec.team:
            raise UsageError(
                "wrapper=smirl fits a density to one agent's episode, and this env has a team. "
                "Use wrapper=rnd or wrapper=icm."
            )

    def wrap_env(self, env: EnvConfig) -> EnvConfig:
        from rlrun.wrappers.smirl import SMiRLEnvConfig

        return SMiRLEnvConfig(env=env, smirl=self)
