"""Every config key, with its type, its bounds and its general default."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from rlrun.agents.config import AgentConfig, PlanningConfig, ScriptedAgentConfig
from rlrun.config.parsing.options import (
    Bounds,
    Count,
    CountOrZero,
    Fraction,
    NonNegative,
    Options,
    Positive,
    Role,
)
from rlrun.core.records import Info
from rlrun.core.traits import Traits
from rlrun.envs.config import EnvConfig
from rlrun.networks.config import NetworkConfig
from rlrun.runners.config import AnyRunnerConfig
from rlrun.wrappers.config import WrapperConfig

_LOWER_IS_BETTER = ("info/deaths", "info/hits", "info/fireball")


@dataclass(frozen=True, kw_only=True)
class ScoreConfig(Options):
    DERIVED_FROM: ClassVar[dict[str, str]] = {"goal": "metric"}

    metric: str = "return"
    goal: Literal["max", "min"] | None = None  # None follows the metric
    temp: NonNegative | None = None  # None takes the first of `eval.temps`
    noops: CountOrZero | None = None  # None takes the first of `eval.noops`
    target: Annotated[float | None, Role.RESUME] = None  # training ends once recent episodes reach it
    window: Annotated[Count, Role.RESUME] = 24  # how many episodes count as recent

    def __post_init__(self) -> None:
        if self.goal is None:
            object.__setattr__(self, "goal", "min" if self.metric in _LOWER_IS_BETTER else "max")

    @property
    def label(self) -> str:
        return self.metric.removeprefix("info/")

    def of_episode(self, total_return: float, info: Info) -> float | None:
        return total_return if self.metric == "return" else info.get(self.label)

    def missing_from(self, info: Info) -> str:
        present = (
            ", ".join(f"info/{name}" for name, value in info.items() if value is not None) or "no numbers"
        )
        return f"score.metric={self.metric} is not in an episode's last info, which has {present}."


@dataclass(frozen=True, kw_only=True)
class EvalConfig(Options):
    temps: Annotated[list[NonNegative], Role.NO_BEARING] = field(default_factory=lambda: [0.5, 0.0, 1.0])
    noops: Annotated[list[CountOrZero], Role.NO_BEARING] = field(default_factory=lambda: [8, 0])
    env: dict[str, Any] = field(default_factory=dict)  # keys of `env` that differ in evaluations and videos
    epsilon: Fraction = 0.0  # the chance that a policy's choice is made at random instead
    episodes: CountOrZero = 16
    max_steps: Count = 27_000
    num_envs: Annotated[Count, Role.NO_BEARING] = 16
    seed: CountOrZero = 0
    every: Annotated[CountOrZero | None, Role.NO_BEARING] = None
    # For `eval-model`:
    ratios: Annotated[list[Positive], Role.NO_BEARING] = field(default_factory=lambda: [0.25, 1.0])
    stretches: Annotated[Count, Role.NO_BEARING] = 256
    reward_tolerance: Annotated[NonNegative, Role.NO_BEARING] = 0.05


@dataclass(frozen=True, kw_only=True)
class RecordConfig(Options):
    episodes: CountOrZero = 1
    max_steps: Count = 5000
    every: CountOrZero | None = None
    format: Literal["mp4", "png"] = "mp4"
    details: bool = False
    bonus: bool = True  # a trace of it under the frame, if the run has one
    imagined: bool = False  # a second video, of what a planner thought of
    imagined_every: Count = 10  # steps
    stretches: CountOrZero = 6  # in the video of `eval-model`
    temp: NonNegative | None = None  # None takes the score's
    noops: CountOrZero | None = None  # None takes the score's


@dataclass(frozen=True, kw_only=True)
class WandbConfig(Options):
    project: str | None = None  # None sends nothing
    entity: str | None = None
    mode: Literal["online", "offline"] | None = None  # None follows WANDB_MODE


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    DERIVED_FROM: ClassVar[dict[str, str]] = {"schedule_steps": "steps"}

    steps: Annotated[Count, Role.RESUME] = 100_000
    schedule_steps: Count | None = None  # None is `steps`; an extended run keeps its first `steps` here
    minutes: Positive | None = None  # training ends after them, and schedules follow the clock
    seed: CountOrZero = 0
    num_envs: Count = 8
    overlap: bool | None = None  # learn from one rollout while the next is played
    replicas: Annotated[Count | None, Role.NO_BEARING] = None  # processes that share the envs and the batches
    precision: Annotated[Literal["auto", "float32", "bfloat16"], Role.RESUME] = "auto"  # while learning
    device: Annotated[str, Role.INCIDENTAL] = "auto"
    threads: Annotated[Annotated[int, Bounds(1, 512)] | None, Role.INCIDENTAL] = None
    workers: Annotated[CountOrZero | None, Role.INCIDENTAL] = None
    env_timeout: Annotated[Positive, Role.INCIDENTAL] = 30.0
    run_dir: Annotated[Path | None, Role.INCIDENTAL] = None
    init_from: Path | None = None
    name: Annotated[str | None, Role.INCIDENTAL] = None
    tags: Annotated[list[str], Role.INCIDENTAL] = field(default_factory=list)
    checkpoint_every: Annotated[Count, Role.RESUME | Role.NO_BEARING] = 50_000
    checkpoint_keep: Annotated[Count, Role.RESUME | Role.NO_BEARING] = 3
    max_minutes: Annotated[Positive | None, Role.RESUME | Role.NO_BEARING] = None

    env: Annotated[EnvConfig, Role.PLAY]
    wrapper: WrapperConfig
    runner: AnyRunnerConfig
    agent: Annotated[AgentConfig, Role.PLAY]
    network: NetworkConfig
    score: Annotated[ScoreConfig, Role.PLAY] = field(default_factory=ScoreConfig)
    eval: Annotated[EvalConfig, Role.RESUME | Role.PLAY] = field(default_factory=EvalConfig)
    record: Annotated[RecordConfig, Role.INCIDENTAL] = field(default_factory=RecordConfig)
    wandb: Annotated[WandbConfig, Role.RESUME | Role.NO_BEARING] = field(default_factory=WandbConfig)

    @cached_property
    def played_env(self) -> EnvConfig:
        """The env with whatever the wrapper puts on it, and the global state if the runner reads it."""
        env = self.env.with_global_state() if self.runner.READS_GLOBAL_STATE else self.env
        env = self.wrapper.wrap_env(env.wrapped())
        return env.with_script(self.agent.make_script) if isinstance(self.agent, ScriptedAgentConfig) else env

    def with_traits(self, traits: Traits) -> "Config":
        return replace(self, env=self.env.with_traits(traits))

    @property
    def scored_setting(self) -> dict[str, Any]:
        """The `eval` keys that evaluate only the temperature and the no-ops that the score is taken at."""
        temp, noops = self.score.temp, self.score.noops
        return {
            "temps": self.eval.temps[:1] if temp is None else [temp],
            "noops": self.eval.noops[:1] if noops is None else [noops],
        }

    @property
    def is_baseline(self) -> bool:
        """Whether the agent owes nothing to training."""
        return not (self.agent.uses_policy or self.plans_in_learned_model or self.env.simulated)

    @property
    def plans(self) -> bool:
        return isinstance(self.agent, PlanningConfig)

    @property
    def eval_envs(self) -> int:
        """At most, in all: two cells may be played at once."""
        return min(1 if self.plans else self.eval.num_envs, 2 * self.eval.episodes)

    @property
    def plans_in_learned_model(self) -> bool:
        return isinstance(self.agent, PlanningConfig) and self.agent.model == "learned"

    @property
    def rollout_steps(self) -> int:
        return self.runner.steps_per_rollout(self.schedule_steps or self.steps, self.num_envs)

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.rollout_steps

    @property
    def steps_per_log(self) -> int:
        return self.steps_per_update * self.runner.rollouts_per_log

    @property
    def final_step(self) -> int:
        """`steps`, rounded up to a whole rollout."""
        return -(-self.steps // self.steps_per_update) * self.steps_per_update

    def is_due(self, step: int, every: int | None) -> bool:
        """Whether the log row that ends at `step` crossed a multiple of `every`."""
        per_log = self.steps_per_log
        return bool(every and step and step // every > (step - 1) // per_log * per_log // every)
