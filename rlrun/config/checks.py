"""Completes a config, and refuses one that cannot work, before any folder or simulator exists."""

import logging
import re
from dataclasses import replace

from rlrun.agents.config import PlanningConfig, ScriptedAgentConfig
from rlrun.config.devices import check_device_name
from rlrun.config.engine import with_engine
from rlrun.config.parts import agent_name
from rlrun.config.schema import Config
from rlrun.config.structuring import to_tree
from rlrun.core.errors import UsageError, nearest_match
from rlrun.envs.batch.simulators import default_workers
from rlrun.runners.config import Workload
from rlrun.runners.world.config import WORLD_MODEL
from rlrun.system.machine import address_space_limit, usable_cores, usable_memory
from rlrun.system.secrets import secrets_in

logger = logging.getLogger(__name__)

_PROCESS_BYTES = 350_000_000
_PROCESS_ADDRESS_BYTES = 1_000_000_000
_THREAD_ADDRESS_BYTES = 80_000_000
_WORKER_BYTES = 50_000_000


def completed(config: Config, cores: int | None = None) -> Config:
    """Check the keys against one another and against the env, and fill in those that follow others."""
    spec = config.env.spec
    check_device_name(config.device)
    for name in ("temps", "noops"):
        if not getattr(config.eval, name):
            raise UsageError(f"eval.{name} is empty. Give at least one value, or skip with eval.episodes=0.")
    if config.eval.epsilon and spec.actions.continuous:
        raise UsageError(
            "eval.epsilon picks among options, and this env has continuous actions. Use eval.temps."
        )
    _check_score_metric(config)
    _check_planning(config)
    if isinstance(config.agent, ScriptedAgentConfig):
        config.agent.code()
        if spec.vectorized or config.env.simulated:
            raise UsageError(
                "A script needs the env's own observations. Leave env.vectorized and env.simulated out."
            )
    _check_learned_model(config)
    config.runner.check_env(spec, config.env.label)
    config.wrapper.check(spec)
    if config.wrapper.is_episodic and WORLD_MODEL in config.runner.MODELS:
        raise UsageError(
            "Novelty within an episode needs whole episodes, and a world model imagines short pieces. "
            "Use wrapper=rnd or wrapper=icm, with wrapper.episodic=null."
        )
    config.network.check(config.played_env.spec)
    if config.agent.uses_policy:
        config.runner.learner.check(spec, config.network)
        config.runner.check_rollout(config.num_envs * spec.num_agents)

    score = config.score
    return replace(
        with_engine(config, cores or usable_cores()),
        score=replace(
            score,
            temp=config.eval.temps[0] if score.temp is None else score.temp,
            noops=config.eval.noops[0] if score.noops is None else score.noops,
        ),
    )


def _check_score_metric(config: Config) -> None:
    metric, counters = config.score.metric, config.env.spec.counters
    known = ["return", *(f"info/{name}" for name in counters or ())]
    if metric not in known and not (counters is None and re.fullmatch(r"info/.+", metric)):
        allowed = ", ".join(known if counters is not None else [*known, "info/NAME"])
        raise UsageError(
            f"score.metric={metric} is not allowed.{nearest_match(metric, known)}\nAllowed: {allowed}."
        )


def _check_planning(config: Config) -> None:
    agent = config.agent
    if config.plans and config.env.spec.team:
        raise UsageError(
            f"A planner searches over one agent's actions, and {config.env.label} has a team. "
            "Use agent=policy or agent=random."
        )
    reseeds = isinstance(agent, PlanningConfig) and agent.reseed and agent.model == "real"
    if reseeds and (reason := config.env.spec.why_no_reseeding):
        raise UsageError(f"agent.reseed=true cannot hide the future of {config.env.label}: {reason}.")


def _check_learned_model(config: Config) -> None:
    uses = {"agent.model=learned": config.plans_in_learned_model, "env.simulated=true": config.env.simulated}
    for words, used in uses.items():
        if used and WORLD_MODEL not in config.runner.MODELS:
            raise UsageError(f"{words} needs a run that was trained with runner=world_model.")
    if config.env.simulated and config.plans and not config.plans_in_learned_model:
        raise UsageError("The real simulator cannot be put into a simulated state. Add agent.model=learned.")


def warn_about_env(config: Config) -> None:
    for warning in (*config.env.warnings(), *config.played_env.spec.warnings):
        logger.warning(warning)


def warn_about_secrets(config: Config) -> None:
    for name in secrets_in(to_tree(config)):
        logger.warning(
            f"The run's config and checkpoints hold {name}, which a resume needs. "
            f"To share them safely, give it as '{name}=${{oc.env:NAME}}'."
        )


def warn_about_training(config: Config) -> None:
    warn_about_env(config)
    warn_about_secrets(config)
    if not config.agent.uses_policy:
        logger.info(f"The agent {agent_name(config.agent)} has no policy to train, so it only plays.")
    else:
        for warning in (
            *config.runner.warnings(config.final_step),
            *config.wrapper.warnings(),
            *config.network.warnings(config.played_env.spec),
        ):
            logger.warning(warning)


def check_memory(config: Config, training: bool) -> None:
    needs = memory_needs(config, training)
    _check_fit(needs, usable_memory(), "there are")
    if limit := address_space_limit():
        own = {name: size for name, size in needs.items() if not name.startswith("simulators")}
        own["Python with torch (replicas)"] = _PROCESS_ADDRESS_BYTES
        own["the threads' stacks and heaps (threads)"] = ((config.threads or 1) - 1) * _THREAD_ADDRESS_BYTES
        _check_fit(own, limit, "`ulimit -v` allows")


def _check_fit(needs: dict[str, int], available: int, source: str) -> None:
    if (total := sum(needs.values())) > available:
        largest = max(needs, key=needs.__getitem__)
        raise UsageError(
            f"This needs about {total / 1e9:,.1f} GB of memory, and {source} {available / 1e9:,.1f} GB. "
            f"The largest part is {largest}, at {needs[largest] / 1e9:,.1f} GB."
        )


def memory_needs(config: Config, training: bool) -> dict[str, int]:
    """Estimated bytes, by what takes them."""
    spec = config.played_env.spec
    observation = spec.num_agents * sum(part.nbytes for part in spec.observation.values())
    weights, activations = config.network.estimate_floats(spec) if config.agent.uses_policy else (0, 0)
    copies = config.agent.copies + 1 if isinstance(config.agent, PlanningConfig) else 0
    envs = (
        config.eval_envs + copies * (not config.plans_in_learned_model) + (config.num_envs if training else 0)
    )
    keys = "agent.batch_size" if copies else "eval.num_envs"
    workers = default_workers(config.env) if config.workers is None else config.workers
    replicas = (config.replicas or 1) if training else 1
    needs = {
        "Python with torch (replicas)": _PROCESS_BYTES * replicas,
        f"simulators (num_envs, {keys}, workers)": envs * (spec.memory_bytes + 3 * observation + 5000)
        + min(workers, envs) * _WORKER_BYTES,
        # Weights, gradients and two moments, and a checkpoint's copy of them.
        "the network (network.hidden, network.channels)": 4 * weights * (8 * replicas if training else 4),
    }
    if isinstance(config.agent, PlanningConfig):
        search = config.agent.estimate_bytes(spec) + 8 * activations * copies
        needs["the search (agent.rollouts, agent.horizon, agent.candidates)"] = search
    return needs | _training_needs(config, activations) if training else needs


def _training_needs(config: Config, activations: int) -> dict[str, int]:
    spec, wrapper = config.played_env.spec, config.wrapper
    work = Workload(spec, config.num_envs, config.rollout_steps, config.final_step, activations)
    return config.runner.memory_needs(work) | {
        "the wrapper's history (wrapper.history)": wrapper.history_bytes(spec),
        "the wrapper's networks (wrapper.features, wrapper.batch_size)": wrapper.network_bytes(spec),
    }
