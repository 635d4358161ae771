"""A replica's share of the envs and of the cores."""

from rlrun.config.parts import is_built_in, target_of
from rlrun.config.schema import Config
from rlrun.core.reducer import REDUCER
from rlrun.envs.batch.simulators import SimulatorBatch, default_workers
from rlrun.envs.batch.vector import VectorBatch
from rlrun.runners.config import ActorCriticConfig
from rlrun.system.affinity import one_core_each
from rlrun.system.machine import usable_cores


def own_core() -> list[int]:
    """Where each replica has one core, it shares that with its simulators, and they wake each other there."""
    rank, size = REDUCER.group.rank, REDUCER.group.size
    return one_core_each(size)[rank : rank + 1] if size > 1 else []


def own_envs(config: Config) -> SimulatorBatch | VectorBatch:
    count, workers = REDUCER.share(config.num_envs), config.workers
    if config.env.spec.tensors_on:
        from rlrun.envs.batch.tensor import TensorBatch

        # A replay, a bonus, other agents and a user's runner all read arrays.
        is_known = is_built_in("runner", target_of("runner", config.runner)) and config.agent.uses_policy
        is_plain = is_known and isinstance(config.runner, ActorCriticConfig)
        return TensorBatch(config.env, count, is_plain and target_of("wrapper", config.wrapper) == "none")
    if config.env.spec.vectorized:
        return VectorBatch(config.env, count)
    if workers is None:  # on the replica's one core, a worker could only add safety
        is_idle = (
            REDUCER.group.size >= usable_cores() and config.played_env.spec.sturdy and not config.overlap
        )
        workers = 0 if is_idle else default_workers(config.played_env)
    cores = own_core() * count if REDUCER.group.size > 1 else None
    return SimulatorBatch(
        config.played_env, count, workers=REDUCER.share(workers), timeout=config.env_timeout, cores=cores
    )
