"""Shares the cores between an update and the rollout that is played meanwhile.

Left to the scheduler, a worker often queues behind the learner, and all envs wait for it on an idle core.
"""

from rlrun.core.protocols import EnvBatch
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.system.affinity import one_core_each, pin_thread


class CoreSplit:
    """It does nothing unless there is a worker for every core, and the learner's threads leave some over."""

    def __init__(self, envs: EnvBatch, threads: int) -> None:
        self._workers = envs.workers if isinstance(envs, SimulatorBatch) else []
        self._cores = cores = one_core_each(len(self._workers))
        self._for_collecting, self._for_learning = cores[:-threads], cores[-threads:]

    def pin_the_learner(self) -> None:
        """Call it in the learner's thread."""
        if self._for_collecting:
            pin_thread(self._for_learning)

    def make_room(self) -> None:
        """Keep the actor's thread and the workers off the learner's cores."""
        if self._for_collecting:
            pin_thread(self._for_collecting)
            for worker in self._workers:
                worker.pin(self._for_collecting)

    def spread_the_workers(self) -> None:
        if self._for_collecting:
            self.free_the_actor()
            for worker, core in zip(self._workers, self._cores, strict=True):
                worker.pin([core])

    def free_the_actor(self) -> None:
        if self._for_collecting:
            pin_thread(self._cores)
