"""Chooses how a run uses the machine: its replicas, its threads and its precision."""

from dataclasses import replace

from rlrun.config.parts import is_built_in, target_of
from rlrun.config.schema import Config
from rlrun.core.errors import UsageError
from rlrun.core.reducer import REDUCER
from rlrun.system.machine import has_a_gpu, has_bfloat16

# Past this, more threads only cost a network of these sizes time.
_MOST_DEFAULT_THREADS = 8
# With a smaller share, a replica spends its time on calls that each of them has to make.
_LEAST_ENVS, _LEAST_ROWS = 2, 32
# Multiply-adds in a batch's forward pass, below which converting to bfloat16 costs more than it saves.
_LEAST_WORK_FOR_BFLOAT16 = 8_000_000


def with_engine(config: Config, cores: int) -> Config:
    if config.overlap and not config.runner.CAN_OVERLAP:
        raise UsageError(
            f"overlap=true lets older weights play during an update, and runner="
            f"{target_of('runner', config.runner)} needs the newest. Leave overlap out."
        )
    launched = REDUCER.group.size  # by torchrun
    replicas = config.replicas or (launched if launched > 1 else _default_replicas(config, cores))
    if replicas > 1 and (obstacle := _obstacle(config, replicas)):
        raise UsageError(f"replicas={replicas} cannot be used: {obstacle}.")
    # With overlap, the simulators need the other half.
    own_cores = cores // replicas // (1 + bool(config.overlap)) or 1
    threads = min(own_cores, _MOST_DEFAULT_THREADS) if config.env.spec.image_keys else 1
    precision = config.precision
    if precision == "auto":
        precision = (
            "bfloat16" if _is_on_the_cpu(config) and has_bfloat16() and _is_large(config) else "float32"
        )
    return replace(
        config,
        overlap=bool(config.overlap),
        replicas=replicas,
        threads=config.threads or threads,
        precision=precision,
    )


def _default_replicas(config: Config, cores: int) -> int:
    """A given `threads` says that one process is meant. A user's parts may keep state that would drift."""
    parts = {group: getattr(config, group) for group in ("runner", "wrapper")}
    is_known = all(is_built_in(group, target_of(group, part)) for group, part in parts.items())
    spec, most = config.env.spec, min(cores, config.num_envs // _LEAST_ENVS)
    if config.threads or config.network.encoder or not (is_known and _is_on_the_cpu(config)):
        return 1
    if spec.cheap or not spec.image_keys:  # then it is the updates that they must speed up
        most = min(most, _rows_per_batch(config) // _LEAST_ROWS) if _is_large(config) else 1
    return next((count for count in range(most, 1, -1) if not _obstacle(config, count)), 1)


def _obstacle(config: Config, replicas: int) -> str | None:
    if not config.agent.uses_policy:
        return "they share out a policy's training, and this agent has none"
    for group in ("runner", "wrapper"):
        if not (part := getattr(config, group)).CAN_REPLICATE:
            return f"{group}={target_of(group, part)} learns in one process"
    if config.overlap:
        return "each of them collects and learns in turns. Leave overlap out"
    if config.env.spec.vectorized and config.rollout_steps == 1:
        return "one of them might spend a whole rollout on resets. Raise runner.rollout_steps"
    length = min(getattr(config.runner, "sequence_length", 0), config.rollout_steps)
    if config.network.memory and _rows_per_batch(config) < replicas * length:
        return "each needs a whole sequence of every batch. Lower runner.sequence_length"
    sizes = {"num_envs": config.num_envs, "runner.batch_size": getattr(config.runner, "batch_size", 0)}
    uneven = [f"{key}={size}" for key, size in sizes.items() if size % replicas]
    return f"each takes an equal share, and {uneven[0]} does not divide by {replicas}" if uneven else None


def _is_on_the_cpu(config: Config) -> bool:
    return config.device == "cpu" or (config.device == "auto" and not has_a_gpu())


def _is_large(config: Config) -> bool:
    """Whether a built-in network's arithmetic outweighs the calls around it."""
    spec, runner = config.played_env.spec, config.runner
    if config.network.encoder or runner.MODELS or not config.agent.uses_policy:
        return False
    encoders = replace(config.network, memory=None)
    weights = encoders.estimate_floats(spec)[0] + runner.learner.other_weights(spec)
    return weights * _rows_per_batch(config) >= _LEAST_WORK_FOR_BFLOAT16


def _rows_per_batch(config: Config) -> int:
    return config.runner.learner.rows_per_batch(config.num_envs * config.env.spec.num_agents)
