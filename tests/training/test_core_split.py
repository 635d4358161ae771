"""An update has a core to itself, and the simulators take it when the update is done."""

import os
import threading
import time

import psutil
import pytest

from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.runners.ppo.learner import PPO
from rlrun.system.affinity import pin_process
from tests.helpers import NO_EXTRAS


@pytest.fixture
def two_cores():
    if not hasattr(os, "sched_getaffinity"):
        pytest.skip("only Linux pins")
    own = os.sched_getaffinity(0)
    cores = sorted(own | os.sched_getaffinity(os.getppid()))[:2]
    if len(cores) < 2:
        pytest.skip("it needs two cores")
    os.sched_setaffinity(0, cores)
    yield cores
    pin_process(os.getpid(), own)  # torch's new threads would spin on another test's core


def cores_of(worker):
    """Of all its threads, and its engines'."""
    process = psutil.Process(worker._process.pid)
    assert process.children()
    threads = (thread for each in (process, *process.children(recursive=True)) for thread in each.threads())
    return set().union(*(os.sched_getaffinity(thread.id) for thread in threads))


@pytest.mark.parametrize("threads", [1, 2])
def test_the_cores_follow_the_update(cli, monkeypatch, two_cores, threads):
    learner, steps, may_end, step = [], [], threading.Event(), SimulatorBatch.step

    def update(self, rollout, progress):
        learner.append(os.sched_getaffinity(0))
        assert may_end.wait(20)
        return {}

    def watched_step(self, *given):
        steps.append((os.sched_getaffinity(0), *map(cores_of, self.workers)))
        if len(steps) > 18:  # the first update runs from step 17 on
            may_end.set()
            time.sleep(0.02)
        return step(self, *given)

    monkeypatch.setattr(PPO, "update", update)
    monkeypatch.setattr(SimulatorBatch, "step", watched_step)
    words = "num_envs=2", "workers=2", "runner.rollout_steps=16", "steps=64", f"threads={threads}"
    cli("train", "env=take_cover", "overlap=true", *words, *NO_EXTRAS)

    both, (first, second) = set(two_cores), ({core} for core in two_cores)
    if threads == 1:
        assert (learner, steps[17], steps[-1]) == ([second] * 2, (first,) * 3, (both, first, second))
    else:
        assert (learner, steps[17], steps[-1]) == ([both] * 2, (both,) * 3, (both,) * 3)
    assert os.sched_getaffinity(0) == both
