from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from rlrun.agents.random import RandomAgent
from rlrun.core.options import Options
from rlrun.core.protocols import Agent
from rlrun.core.records import EnvSpec

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


@dataclass(frozen=True, kw_only=True)
class AgentConfig(Options, ABC):
    USES_POLICY: ClassVar[bool] = True  # if not, nothing is learned and the temperature has no effect

    @abstractmethod
    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent: ...


@dataclass(frozen=True, kw_only=True)
class PolicyAgentConfig(AgentConfig):
    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent:
        from rlrun.agents.policy import PolicyAgent

        assert policy is not None
        return PolicyAgent(policy, temp)


@dataclass(frozen=True, kw_only=True)
class RandomAgentConfig(AgentConfig):
    USES_POLICY: ClassVar[bool] = False

    def build(self, spec: EnvSpec, policy: Policy | None, temp: float) -> Agent:
        return RandomAgent(spec.actions)
