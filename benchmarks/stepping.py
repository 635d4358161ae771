"""The simulators alone, on random actions, against the fastest batched ones that exist."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import vizdoom

from rlrun.core.seeding import EpisodeSeeds
from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.config import EnvConfig
from rlrun.envs.doom.config import DoomConfig
from rlrun.system.machine import usable_cores

NUM_ENVS = 8
# Threads and batch size. EnvPool's threads wait for the engines, so more of them than cores can pay.
_ENVPOOL_SETTINGS = (2, 8), (8, 8), (4, 4), (8, 4), (8, 2)
Stepper = Callable[[np.ndarray], object]


@contextlib.contextmanager
def _our_batch(config: EnvConfig) -> Iterator[Stepper]:
    with SimulatorBatch(config, NUM_ENVS) as envs:
        envs.seeds = EpisodeSeeds(0, envs.spec, [0] * NUM_ENVS)
        envs.start(envs.seeds.take(range(NUM_ENVS)))
        yield lambda actions: envs.step(actions[:, None])


def _race(ours: Stepper, peers: dict[str, Stepper], num_actions: int, moves: int) -> dict[str, Any]:
    """The ratio is to the fastest of the peers."""
    contestants = {"rlrun": ours, **peers}
    speeds: dict[str, list[int]] = {name: [] for name in contestants}
    for repeat in range(3):
        seconds = dict.fromkeys(contestants, 0.0)
        actions = np.random.default_rng(repeat).integers(num_actions, size=(moves, NUM_ENVS))
        # In short slices, so that a shared machine's slow spells fall on all alike.
        for piece in np.array_split(actions, 10):
            for name, step in contestants.items():
                start = time.perf_counter()
                for action in piece:
                    step(action)
                seconds[name] += time.perf_counter() - start
        for name, spent in seconds.items():
            speeds[name].append(round(actions.size / spent))
    fastest = max(median(speeds[name]) for name in peers)
    return {"times_the_peer": round(median(speeds["rlrun"]) / fastest, 2), "steps_per_second": speeds}


def stepping_atari() -> dict[str, Any]:
    """Pong at 84×84, against ale-py's AtariVectorEnv."""
    from ale_py.vector_env import AtariVectorEnv

    peer = AtariVectorEnv("pong", NUM_ENVS, num_threads=usable_cores(), repeat_action_probability=0.0)
    peer.reset(seed=0)
    with _our_batch(AtariConfig(game="pong", protocol="nature")) as ours:
        return _race(ours, {"peer": peer.step}, num_actions=6, moves=1000)


def stepping_doom() -> dict[str, Any]:
    """take_cover at 48×64, against EnvPool drawing 160×120 in grey."""
    # EnvPool's engines write into the current folder, last of all when the pool is freed.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        peers = {
            f"{threads} threads, batches of {batch_size}": _envpool(threads, batch_size)
            for threads, batch_size in _ENVPOOL_SETTINGS
        }
        try:
            with _our_batch(DoomConfig(scenario="take_cover")) as ours:
                return _race(ours, peers, num_actions=2, moves=750)
        finally:
            peers.clear()


def _envpool(threads: int, batch_size: int) -> Stepper:
    import envpool

    scenario = Path(vizdoom.scenarios_path, "take_cover.cfg")
    fastest = "screen_resolution = RES_160X120\nscreen_format = GRAY8\nrender_screen_flashes = true\n"
    settings = Path("take_cover.cfg").absolute()
    settings.write_text(f"{scenario.read_text()}\n{fastest}")
    pool = envpool.make_gymnasium(
        "VizdoomCustom-v1",
        cfg_path=str(settings),
        wad_path=str(scenario.with_suffix(".wad")),
        num_envs=NUM_ENVS,
        batch_size=batch_size,
        num_threads=threads,
        img_height=48,
        img_width=64,
        stack_num=4,
        frame_skip=2,
        max_episode_steps=1000,
        use_combined_action=True,
    )
    pool.async_reset()
    observation, *_, info = pool.recv()
    assert observation.shape == (batch_size, 4, 48, 64), observation.shape

    def step(actions: np.ndarray) -> None:
        nonlocal info
        for batch in actions.reshape(-1, batch_size):
            pool.send(batch + 1, info["env_id"])  # EnvPool's action 0 presses nothing
            *_, info = pool.recv()

    return step


ROWS = {row.__name__: row for row in (stepping_atari, stepping_doom)}
