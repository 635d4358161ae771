"""The base of every env's config."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import gymnasium

from rlrun.config.parsing.literals import as_argument, texts_in
from rlrun.config.parsing.options import Bounds, Options, Positive, Role
from rlrun.core.errors import EnvError, RlrunError, UsageError, nearest_match
from rlrun.core.records import SCRIPTED, ActionSpec, ArraySpec, EnvSpec, PositionSpec
from rlrun.core.traits import REVISION, Reading, Traits
from rlrun.envs.gym.wrapping import NamedWrapper, WithResetOptions
from rlrun.envs.spaces.masks import MASK, MaskFromObservation, observes_a_mask
from rlrun.envs.spaces.observations import describe_env
from rlrun.envs.state.normalizing import keep_rewards_raw
from rlrun.system.surroundings import Surroundings

AnyEnv = gymnasium.Env[Any, Any]


@dataclass(frozen=True, kw_only=True)
class EnvConfig(Options, ABC):
    """Makes a Gymnasium env. A subclass needs `label` and `make`; the rest has defaults."""

    # Keys that evaluation and recording replace, each with the keys that do the job there.
    TRAINING_ONLY: ClassVar[dict[str, str]] = {}

    simulated: bool = False  # evaluate or record inside the run's world model
    wrappers: list[Any] = field(default_factory=list)  # innermost first
    sum_info: list[str] = field(default_factory=list)
    seeds: list[Annotated[int, Bounds(0, 2**31)]] = field(
        default_factory=list
    )  # from the first up to the second
    reset_options: dict[str, Any] = field(default_factory=dict)
    position: Annotated[list[str], Role.NO_BEARING] = field(default_factory=list)  # keys of its info
    cell_size: Annotated[list[Positive], Role.NO_BEARING] = field(default_factory=list)
    # On most envs these three change nothing, and older runs have them another way.
    revision: Annotated[int, Bounds(1, REVISION), Role.NO_BEARING] = REVISION
    uint8_images_only: Annotated[bool, Role.NO_BEARING] = False
    mask_from_observation: Annotated[bool, Role.NO_BEARING] = True
    pickled: Annotated[dict[str, str], Role.RESUME] = field(default_factory=dict)  # what `__main__` defined

    @property
    @abstractmethod
    def label(self) -> str:
        """A short name for folders and messages."""

    @abstractmethod
    def make(self, render: bool = False) -> AnyEnv:
        """Without `wrappers`. With `render`, the env's `render()` gives an RGB array."""

    def make_wrapped(self, render: bool = False) -> AnyEnv:
        """Inside its `wrappers`, and with a mask that it observes in its info."""
        env, wrappers = self.make(render), self.named_wrappers()
        wants_mask = self.mask_from_observation
        try:
            while True:
                # As far inside as it can be read, since a wrapper may flatten or stack it.
                if wants_mask and observes_a_mask(env):
                    env, wants_mask = MaskFromObservation(env), False
                if not wrappers:
                    break
                env = wrappers.pop(0).around(env)
            if self.revision > 1:
                keep_rewards_raw(env)
            return WithResetOptions(env, as_argument(self.reset_options)) if self.reset_options else env
        except BaseException:
            env.close()
            raise

    def make_vector(self, num_envs: int) -> gymnasium.vector.VectorEnv[Any, Any, Any]:
        """Its own vectorised form, in which it trains if its spec says `vectorized`."""
        raise NotImplementedError

    def named_wrappers(self) -> list[NamedWrapper]:
        return [NamedWrapper.read(entry, self.pickled) for entry in self.wrappers]

    def wrapped(self) -> EnvConfig:
        """A config whose `make` is this one's `make_wrapped`."""
        return _Wrapped(env=self)

    def with_traits(self, traits: Traits) -> Self:
        """The same env, which is then played as its traits call for. It is not described again."""
        other, reading = copy.copy(self), replace(self.spec.reading, scales=traits.scales)
        vars(other)["spec"] = replace(self.spec, traits=traits, reading=reading)
        return other

    def with_script(self, script: Callable[[], Any]) -> Self:
        """The same env, with a part of the observation in which a script proposes each action."""
        other, spec = copy.copy(self), self.spec
        parts = spec.observation | {SCRIPTED: ArraySpec(spec.actions.shape or (1,), critic_only=True)}
        vars(other)["spec"] = replace(spec, observation=parts, script=script, sturdy=False)
        return other

    @property
    def reading(self) -> Reading:
        return Reading(revision=self.revision, uint8_images_only=self.uint8_images_only)

    def describe(self) -> EnvSpec:
        with closing(self.make_wrapped()) as env:
            return self._spec_of(env)

    def _spec_of(self, env: AnyEnv) -> EnvSpec:
        spec = describe_env(env, self.reading)
        if self.mask_from_observation and MASK in spec.observation and not _reads_a_mask(env):
            misfit = (
                f"The observation '{MASK}' does not fit the actions, {env.action_space}, and is not obeyed."
            )
            spec = replace(spec, warnings=(*spec.warnings, misfit))
        return replace(spec, mask_in_observation=self.mask_from_observation and observes_a_mask(env))

    @cached_property
    def spec(self) -> EnvSpec:
        _ = self._files_named  # before the env can write to any
        try:
            with Surroundings():
                spec = self.describe()
        except RlrunError:
            raise
        except (Exception, SystemExit) as error:
            raise EnvError.from_exception(self.label) from error
        for name in self.sum_info:
            if spec.counters is not None and name not in spec.counters:
                raise UsageError(
                    f"env.sum_info names {name}, which {self.label} does not count."
                    f"{nearest_match(name, spec.counters)}\nAllowed: {', '.join(spec.counters)}."
                )
        summed = (*spec.summed_counters, *self.sum_info)
        if self.seeds and not (len(self.seeds) == 2 and self.seeds[0] < self.seeds[1]):
            raise UsageError(
                f"env.seeds={self.seeds} must be [LOW,HIGH]: the seeds from LOW up to, and without, HIGH."
            )
        seeds = range(*self.seeds) if self.seeds else spec.seeds
        return replace(spec, summed_counters=summed, position=self._position_in(spec), seeds=seeds)

    def _position_in(self, spec: EnvSpec) -> PositionSpec | None:
        position, keys, sizes = spec.position, self.position, self.cell_size
        if max(len(keys), len(sizes)) > 2:
            raise UsageError(
                "A map has two axes, so env.position and env.cell_size each take one or two values."
            )
        if spec.team or spec.vectorized:
            if keys or sizes:
                raise UsageError("env.position and env.cell_size go with neither a team nor env.vectorized.")
            return None
        if keys:
            position = PositionSpec((keys[0], keys[1] if keys[1:] else ""), info_keys=tuple(keys))
        if sizes and not position:
            raise UsageError(
                f"env.cell_size needs a position. Name keys of {self.label}'s info in env.position."
            )
        return replace(position, cell_size=(sizes[0], sizes[-1])) if position and sizes else position

    @property
    def family(self) -> str:
        """Which blocks in configs/tuned/ hold its learning defaults."""
        images = [self.spec.observation[key] for key in self.spec.image_keys]
        if any(part.one_hot for part in images):
            return "grids"
        return "pixels" if images else "vectors"

    @property
    def subfamily(self) -> str | None:
        """Its blocks go over those of its family."""
        if self.spec.has_goals:
            return "goals"
        return self.spec.physics if self.family == "vectors" else None

    def pinned_values(self) -> dict[str, Any]:
        """For a new run: keys whose meaning could drift, spelled out. It may import what they name."""
        return {"wrappers": [wrapper.as_entry() for wrapper in self.named_wrappers()]}

    def evaluation_defaults(self) -> dict[str, Any]:
        """The `eval` keys that belong to its protocol."""
        return {}

    def parameters(self) -> dict[str, inspect.Parameter]:
        """Those of the constructor that `env.kwargs` goes to."""
        return {}

    def modules(self) -> list[str]:
        """Where its simulator comes from, for the run's record."""
        return []

    def data_files(self) -> list[Path]:
        """What it reads beside its code, for the run's record. A file that it has written to is no data."""
        return [path for path, stamp in self._files_named.items() if _stamp_of(path) == stamp]

    @cached_property
    def _files_named(self) -> dict[Path, int | None]:
        """By its arguments, each with the time of its last change."""
        texts = texts_in([getattr(self, "kwargs", {}), self.reset_options, self.wrappers])
        stamps = {(path := Path(text).absolute()): _stamp_of(path) for text in texts}
        # A known simulator needs no trust, so its arguments must not lead to a read.
        return {path: stamp for path, stamp in stamps.items() if stamp and self.foreign_code()}

    def with_global_state(self) -> EnvConfig:
        """A team's env then adds it to each observation. A lone agent's observation is all there is."""
        return self

    def without_frames(self, metric: str) -> EnvConfig | None:
        """A quicker form for an agent that does not look, in which an episode has the same `score.metric`."""
        return None

    def warnings(self) -> list[str]:
        return []

    def foreign_code(self) -> str | None:
        """What making it would run from outside rlrun and its dependencies. Must not run it to find out."""
        foreign = (wrapper for wrapper in self.named_wrappers() if wrapper.is_foreign())
        return next((f"env.wrappers=[{wrapper.target}]" for wrapper in foreign), None)


def _stamp_of(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return path.stat().st_mtime_ns if path.is_file() else None
    return None


def _reads_a_mask(env: AnyEnv) -> bool:
    return isinstance(env, MaskFromObservation) or (
        isinstance(env, gymnasium.Wrapper) and _reads_a_mask(env.env)
    )


def with_action_names(spec: EnvSpec, named: ActionSpec) -> EnvSpec:
    """Unless a wrapper has changed the actions."""
    same = replace(spec.actions, names=named.names) == named and spec.num_actions == len(named.names)
    return replace(spec, actions=named) if same else spec


@dataclass(frozen=True, kw_only=True)
class _Wrapped(EnvConfig):
    env: EnvConfig

    @property
    def label(self) -> str:
        return self.env.label

    def make(self, render: bool = False) -> AnyEnv:
        return self.env.make_wrapped(render)

    def describe(self) -> EnvSpec:
        return self.env.spec
