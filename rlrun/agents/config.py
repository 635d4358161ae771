from __future__ import annotations

import dis
import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from rlrun.agents.imagination import Rules
from rlrun.agents.planner import Planner
from rlrun.agents.random import RandomAgent
from rlrun.agents.scripted import Script, ScriptedAgent
from rlrun.config.parsing.literals import arguments_for
from rlrun.config.parsing.options import Count, CountOrZero, Fraction, NonNegative, Options, Role
from rlrun.core.errors import UsageError
from rlrun.core.planning import Model
from rlrun.core.protocols import Agent
from rlrun.core.records import EnvSpec
from rlrun.system.pickled import module_named
from rlrun.system.user_code import attribute_of, split_reference

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class AgentConfig(Options, ABC):
    @property
    def uses_policy(self) -> bool:
        """Whether `build` reads its policy. If not, nothing is learned and the temperature has no effect."""
        names = [*inspect.signature(self.build).parameters]
        read = (each.argval for each in dis.get_instructions(inspect.unwrap(type(self).build)))
        return len(names) < 3 or any(
            each == names[1] or (type(each) is tuple and names[1] in each) for each in read
        )

    @abstractmethod
    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent: ...


@dataclass(frozen=True, kw_only=True)
class PolicyAgentConfig(AgentConfig):
    @property
    def uses_policy(self) -> bool:
        return True

    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent:
        from rlrun.agents.policy import PolicyAgent

        assert policy is not None
        return PolicyAgent(policy, temp)


@dataclass(frozen=True, kw_only=True)
class RandomAgentConfig(AgentConfig):
    @property
    def uses_policy(self) -> bool:
        return False

    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent:
        return RandomAgent(spec.actions)


@dataclass(frozen=True, kw_only=True)
class ScriptedAgentConfig(AgentConfig):
    script: str = ""  # `my_file.py:name` or `my_module:name`
    kwargs: dict[str, Any] = field(default_factory=dict)
    pickled: Annotated[dict[str, str], Role.RESUME] = field(default_factory=dict)  # what `__main__` defined

    @property
    def uses_policy(self) -> bool:
        return False

    def code(self) -> Any:
        """Imports it."""
        (source, name), named_by = split_reference(self.script), f"agent={self.script}"
        if not (source and name):
            raise UsageError(
                f"{named_by} must name a function or a class, as in agent=my_file.py:my_function."
            )
        code = attribute_of(module_named(source, named_by, self.pickled), name, named_by)
        if inspect.isclass(code) and not hasattr(code, "act"):
            raise UsageError(f"{named_by} is a class without a method act(observation).")
        return code

    def make_script(self) -> Script:
        return Script(split_reference(self.script)[1], code := self.code(), arguments_for(code, self.kwargs))

    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent:
        return ScriptedAgent(spec.actions)


@dataclass(frozen=True, kw_only=True)
class PlanningConfig(AgentConfig):
    """A search on top of another agent. `build` gives that other agent."""

    base: Literal["policy", "random"] = "policy"
    model: Literal["real", "learned"] = "real"
    copy_by: Literal["auto", "snapshot", "replay"] = "auto"
    reseed: bool = False
    rollouts: Count = 64
    horizon: CountOrZero = 16
    discount: Fraction = 1.0
    replan_every: Count = 1
    candidates: Count = 8  # where the actions are not one Discrete
    batch_size: Count = 16

    @property
    def uses_policy(self) -> bool:
        return self.base == "policy"

    @property
    def copies(self) -> int:
        return min(self.batch_size, self.rollouts)

    def estimate_bytes(self, spec: EnvSpec) -> int:
        """Roughly, for one search: its rollouts, the actions of those in play, and its candidates."""
        per_action = 200 + 8 * spec.num_actions
        return 24 * self.rollouts + per_action * (
            self.copies * (self.horizon + self.replan_every) + self.candidates
        )

    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent:
        return (PolicyAgentConfig() if self.uses_policy else RandomAgentConfig()).build(spec, policy, temp)

    @abstractmethod
    def build_planner(self, model: Model, base: Agent, rng: np.random.Generator) -> Planner:
        """For one episode."""

    def rules(self, model: Model, base: Agent) -> Rules:
        clip_rewards = self.uses_policy and model.spec.clip_rewards
        return Rules(model, base, self.discount, self.replan_every, clip_rewards)


@dataclass(frozen=True, kw_only=True)
class RolloutPlannerConfig(PlanningConfig):
    uniform_first_action: bool = True
    uct_const: NonNegative = 0.0

    def build_planner(self, model: Model, base: Agent, rng: np.random.Generator) -> Planner:
        from rlrun.agents.rollouts import RolloutPlanner

        return RolloutPlanner(self, self.rules(model, base), rng)


@dataclass(frozen=True, kw_only=True)
class TreeSearchConfig(PlanningConfig):
    discount: Fraction = 0.98
    batch_size: Count = 8
    policy_horizon: CountOrZero = 0  # takes the place of `horizon` on top of a policy
    exploration: NonNegative = 1.25
    optimism: Fraction = 0.5

    def estimate_bytes(self, spec: EnvSpec) -> int:
        """Each rollout also leaves a node, with a copy of the game's state."""
        state = 3000 + sum(part.nbytes for part in spec.observation.values())
        per_node = (
            state + 8 * max(self.horizon, self.policy_horizon) + 100 * max(spec.num_actions, self.candidates)
        )
        return super().estimate_bytes(spec) + self.rollouts * per_node

    def build_planner(self, model: Model, base: Agent, rng: np.random.Generator) -> Planner:
        from rlrun.agents.mcts import TreeSearch

        return TreeSearch(self, self.rules(model, base), rng)
