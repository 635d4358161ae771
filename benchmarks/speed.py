"""Steps per second, start-up and memory. Contestants take turns, and each figure is a median."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from benchmarks.processes import (
    NO_EXTRAS,
    Run,
    checked_out,
    peak_bytes,
    peer_train,
    released_train,
    rlrun_train,
)
from benchmarks.progress import Progress

Contestant = Callable[[], contextlib.AbstractContextManager[Run]]

REPEATS = 5
LAST_RELEASE = "56059f5"
# The peer's settings, in rlrun's keys.
_EQUAL_BATCHES = "num_envs=8", "runner.rollout_steps=128", "runner.epochs=4", "runner.batch_size=256"
EQUAL_WORK = (
    *_EQUAL_BATCHES,
    "runner.optimizer=adam",
    "runner.lr=2.5e-4",
    "runner.clip=0.1",
    "runner.entropy_coef=0.01",
)


def ours(*words: str) -> Contestant:
    return functools.partial(rlrun_train, *words, *NO_EXTRAS)


def peer(env: str, steps: int, vector_env: str, device: str = "cpu") -> Contestant:
    words = f"--env={env}", f"--steps={steps}", f"--vector-env={vector_env}", f"--device={device}"
    return functools.partial(peer_train, *words)


def race(contestants: dict[str, Contestant], repeats: int = REPEATS) -> dict[str, list[int]]:
    speeds: dict[str, list[int]] = {name: [] for name in contestants}
    for _ in range(repeats):
        for name, contestant in contestants.items():
            with contestant() as run:
                speeds[name].append(round(run.steps_per_second()))
    return speeds


@functools.cache
def vector_env_trial(env: str, device: str) -> dict[str, int]:
    """The peer's steps per second with each of its vector envs."""
    steps = {"cartpole": 10_240, "take_cover": 4096, "pong": 3072, "sticky_pong": 3072}[env]
    speeds = race({kind: peer(env, steps, kind, device) for kind in ("dummy", "subproc")}, repeats=1)
    return {kind: speed for kind, (speed,) in speeds.items()}


def faster_vector_env(env: str, device: str = "cpu") -> str:
    trial = vector_env_trial(env, device)
    return max(trial, key=trial.__getitem__)


def _against_the_peer(env: str, steps: int, others: dict[str, Contestant]) -> dict[str, Any]:
    speeds = race({"peer": peer(env, steps, faster_vector_env(env)), **others})
    ratios = {name: round(median(speeds[name]) / median(speeds["peer"]), 2) for name in others}
    return {
        "times_the_peer": ratios,
        "steps_per_second": speeds,
        "vector_env_trial": vector_env_trial(env, "cpu"),
    }


def speed_take_cover() -> dict[str, Any]:
    """Steps per second on take_cover with the Nature network: the peer, equal work, and rlrun's optimiser."""
    words = "env=take_cover", "network=nature", "steps=6144"
    # The peer's strides miss the last rows and columns. By default rlrun pads them, for 39% more arithmetic.
    contestants = {
        "equal_work": ours(*words, *EQUAL_WORK, "env.revision=1"),
        "muon": ours(*words, *_EQUAL_BATCHES),
    }
    return _against_the_peer("take_cover", 6144, contestants)


def speed_icm() -> dict[str, Any]:
    """Steps per second on take_cover with ICM, against no wrapper."""
    speeds = race(
        {name: ours("env=take_cover", "steps=12288", f"wrapper={name}") for name in ("none", "icm")}
    )
    return {
        "icm_over_none": round(median(speeds["icm"]) / median(speeds["none"]), 2),
        "steps_per_second": speeds,
    }


def speed_pong() -> dict[str, Any]:
    """The same on Pong at 84×84."""
    words = "env=pong", "env.protocol=nature", "network=nature", "steps=3072"
    contestants = {"equal_work": ours(*words, *EQUAL_WORK), "muon": ours(*words, *_EQUAL_BATCHES)}
    return _against_the_peer("pong", 3072, contestants)


def speed_cartpole() -> dict[str, Any]:
    """Steps per second on CartPole, for equal work."""
    # Steps are so cheap here that a short run is over within one of a shared machine's slow spells.
    equal_work = ours("env=cartpole", "steps=81920", *EQUAL_WORK)
    return _against_the_peer("cartpole", 81_920, {"equal_work": equal_work})


def speed_against_release() -> dict[str, Any]:
    """Steps per second beside those of the commit that RELEASE names, each using the cores as it chooses."""
    commit = os.environ.get("RELEASE", LAST_RELEASE)
    at_once = "runner.learning_starts=256"
    sac = "runner=sac", at_once, "runner.updates_per_log=8"
    many_envs = "env.vectorized=true", "num_envs=1024", "runner.rollout_steps=32", "runner.batch_size=8192"
    tasks = {
        "take_cover_rnd": ("env=take_cover", "wrapper=rnd", "steps=16384"),
        "pong": ("env=pong", "steps=16384"),
        "atari100k": ("experiment=atari100k", at_once, "runner.updates_per_log=32", "steps=1792"),
        "sac_humanoid": ("env=Humanoid-v5", *sac, "steps=6144"),
        "sac_half_cheetah": ("env=HalfCheetah-v5", *sac, "steps=10240"),
        "cartpole": ("env=cartpole", "steps=81920"),
        "cartpole_vectorized": ("env=cartpole", *many_envs, "runner.epochs=1", "steps=655360"),
    }
    results: dict[str, Any] = {"release": commit}
    with checked_out(commit) as folder:
        for task, words in tasks.items():
            released = functools.partial(released_train, folder, *words, *NO_EXTRAS)
            speeds = race({"release": released, "now": ours(*words)})
            ratio = round(median(speeds["now"]) / median(speeds["release"]), 2)
            results[task] = {"times_the_release": ratio, "steps_per_second": speeds}
    return results


def whole_command() -> dict[str, Any]:
    """Seconds for all of `rlrun train env=take_cover wrapper=rnd`, beside the commit that RELEASE names."""

    def timed(start: Contestant) -> dict[str, float]:
        with start() as run:
            score = run.evaluation()["score"]["mean"]
            return {
                "seconds": round(run.seconds),
                "training": round(run.rows("metrics")[-1]["seconds"]),
                "deaths": score,
            }

    runs: dict[str, list[dict[str, float]]] = {"release": [], "now": []}
    with (
        checked_out(os.environ.get("RELEASE", LAST_RELEASE)) as folder,
        Progress("whole_command") as progress,
    ):
        for seed in range(3):
            words = "env=take_cover", "wrapper=rnd", f"seed={seed}"
            for name, train in (("release", functools.partial(released_train, folder)), ("now", rlrun_train)):
                runs[name].append(progress.once(f"{name} {seed}", timed, functools.partial(train, *words)))
    before, now = (median(run["seconds"] for run in each) for each in runs.values())
    return {"times_sooner": round(before / now, 2), "runs": runs}


def speed_peers_envs() -> dict[str, Any]:
    """The peer's steps per second on take_cover, with its own env and with rlrun's."""
    return {
        "steps_per_second": race(
            {env: peer(env, 4096, "dummy") for env in ("take_cover", "rlruns_take_cover")}
        )
    }


def footprint() -> dict[str, Any]:
    """On take_cover: peak memory, start-up time, and the gain from a second core (Linux)."""
    # The peer's other vector env imports torch in every worker, which costs memory and start-up time.
    contestants = {"rlrun": ours("env=take_cover", "steps=10240"), "peer": peer("take_cover", 3072, "dummy")}
    return {name: _footprint(contestant) for name, contestant in contestants.items()}


def _footprint(contestant: Contestant) -> dict[str, Any]:
    first_core, second_core, *_ = sorted(os.sched_getaffinity(0))
    one_core, two_cores, two_runs, shared, start_ups = [], [], [], [], []
    for _ in range(REPEATS):
        with _on_cores(first_core), contestant() as run:
            one_core.append(round(run.steps_per_second()))
        # A run on each core shows what a second core is worth on this machine, at this moment.
        with _on_cores(first_core), contestant() as run, _on_cores(second_core), contestant() as other:
            two_runs.append(round(run.steps_per_second() + other.steps_per_second()))
        with _on_cores(first_core, second_core), contestant() as run:
            two_cores.append(round(run.steps_per_second()))
            first, second, *_ = run.rows("metrics")
        with _on_cores(first_core, second_core), contestant() as run, contestant() as other:
            shared.append(round(run.steps_per_second() + other.steps_per_second()))
        # Until the first update is done, less the time of an update.
        start_ups.append(round(2 * first["seconds"] - second["seconds"], 1))
    # Apart, because reading the memory maps takes time.
    with _on_cores(first_core, second_core), contestant() as run:
        peak = peak_bytes(run)
    return {
        "speed_up": round(median(two_cores) / median(one_core), 2),
        "ceiling": round(median(two_runs) / median(one_core), 2),
        "steps_per_second": {
            "one_core": one_core,
            "two_cores": two_cores,
            "two_runs": two_runs,
            "two_runs_on_both": shared,
        },
        "start_up_seconds": start_ups,
        "peak_megabytes": round(peak / 1e6),
    }


@contextlib.contextmanager
def _on_cores(*cores: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


_SPEEDS = speed_take_cover, speed_icm, speed_pong, speed_cartpole, speed_against_release
ROWS = {row.__name__: row for row in (*_SPEEDS, speed_peers_envs, whole_command, footprint)}
