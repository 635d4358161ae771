"""Finds the config class that a group's `_target_` names.

Built-in parts go by short names, so that stored runs outlive any move of a module. Anything else
is `module.Class`, a subclass of the group's base.
"""

import importlib
from typing import Any

from rlrun.agents.config import AgentConfig, ScriptedAgentConfig
from rlrun.config.parsing.options import Options
from rlrun.core.errors import UsageError, nearest_match
from rlrun.envs.config import EnvConfig
from rlrun.runners.config import AnyRunnerConfig, RunnerConfig
from rlrun.system.user_code import import_user_module, split_reference
from rlrun.wrappers.config import WrapperConfig

TARGET = "_target_"
LEARNER = "runner.policy"  # the one part within a part
DEFAULT_LEARNER = "ppo"

BASES: dict[str, type[Options]] = {
    "env": EnvConfig,
    "wrapper": WrapperConfig,
    "runner": AnyRunnerConfig,
    "agent": AgentConfig,
}
BUILT_IN = {
    "env": {
        "doom": "rlrun.envs.doom.config.DoomConfig",
        "atari": "rlrun.envs.atari.config.AtariConfig",
        "gym": "rlrun.envs.gym.config.GymConfig",
        "pettingzoo": "rlrun.envs.teams.config.PettingZooConfig",
    },
    "wrapper": {
        "none": "rlrun.wrappers.config.NoWrapperConfig",
        "rnd": "rlrun.wrappers.config.RNDConfig",
        "icm": "rlrun.wrappers.config.ICMConfig",
        "noveld": "rlrun.wrappers.config.NovelDConfig",
        "e3b": "rlrun.wrappers.config.E3BConfig",
        "first_visit": "rlrun.wrappers.config.FirstVisitConfig",
        "smirl": "rlrun.wrappers.config.SMiRLConfig",
    },
    "runner": {
        "ppo": "rlrun.runners.ppo.config.PPOConfig",
        "a2c": "rlrun.runners.a2c.config.A2CConfig",
        "dqn": "rlrun.runners.dqn.config.DQNConfig",
        "sac": "rlrun.runners.sac.config.SACConfig",
        "mappo": "rlrun.runners.ppo.config.MAPPOConfig",
        "world_model": "rlrun.runners.world.config.WorldModelConfig",
    },
    "agent": {
        "policy": "rlrun.agents.config.PolicyAgentConfig",
        "random": "rlrun.agents.config.RandomAgentConfig",
        "scripted": "rlrun.agents.config.ScriptedAgentConfig",
        "planner": "rlrun.agents.config.RolloutPlannerConfig",
        "mcts": "rlrun.agents.config.TreeSearchConfig",
    },
}


def _built_in(key: str) -> dict[str, str]:
    if key == LEARNER:
        return {name: path for name, path in BUILT_IN["runner"].items() if name != "world_model"}
    return BUILT_IN[key]


def is_built_in(group: str, target: object) -> bool:
    return isinstance(target, str) and target in _built_in(group)


def targets_in(tree: dict[str, Any]) -> dict[str, Any]:
    """By the part's key: a group, or `LEARNER`."""
    targets = {group: tree[group].get(TARGET) for group in BASES if isinstance(tree.get(group), dict)}
    if "runner" in targets and isinstance(learner := tree["runner"].get("policy"), dict):
        targets[LEARNER] = learner.get(TARGET, DEFAULT_LEARNER)
    return targets


def part_class(group: str, target: object) -> type[Options]:
    if is_built_in(group, target):
        module, _, name = _built_in(group)[str(target)].rpartition(".")
        return getattr(importlib.import_module(module), name)
    module, _, name = str(target).rpartition(".")
    if not module or module.startswith("."):
        problem = "is missing" if target is None else f"is {target}"
        raise UsageError(
            f"{group}.{TARGET} {problem}.{nearest_match(str(target), _built_in(group))}\n"
            f"Allowed: {', '.join(_built_in(group))}, or your own module.Class."
        )
    found = getattr(import_user_module(module, f"{group}.{TARGET}={target}"), name, None)
    base = RunnerConfig if group == LEARNER else BASES[group]
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{group}.{TARGET}={target} is not a subclass of {base.__module__}.{base.__name__}.")
    return found


def target_of(group: str, part: Options) -> str:
    path = f"{type(part).__module__}.{type(part).__name__}"
    return next((name for name, known in _built_in(group).items() if known == path), path)


def agent_name(agent: AgentConfig) -> str:
    """A script goes by the name of its function or class."""
    return (
        split_reference(agent.script)[1]
        if isinstance(agent, ScriptedAgentConfig)
        else target_of("agent", agent)
    )


def lineage(group: str, target: object) -> list[str]:
    """The built-in parts that a part is made from, the most general first, and itself if it is one."""
    paths = [f"{each.__module__}.{each.__name__}" for each in part_class(group, target).__mro__[::-1]]
    return [name for path in paths for name, known in _built_in(group).items() if known == path]
