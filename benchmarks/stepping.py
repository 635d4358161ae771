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

from rlrun.core.machine import usable_cores
from rlrun.core.records import EpisodeStart
from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.config import EnvConfig
from rlrun.envs.doom.config import DoomConfig

NUM_ENVS = 8
Stepper = Callable[[np.ndarray], object]


@contextlib.contextmanager
def _our_batch(config: EnvConfig) -> Iterator[Stepper]:
    with SimulatorBatch(config, NUM_ENVS) as envs:
        envs.start({index: EpisodeStart(index) for index in range(NUM_ENVS)})

        def step(actions: np.ndarray) -> None:
            if ended := envs.step(actions[:, None]).ended:
                envs.start({index: EpisodeStart(index) for index in ended})

        yield step


def _race(ours: Stepper, peer: Stepper, num_actions: int, moves: int) -> dict[str, Any]:
    speeds: dict[str, list[int]] = {"rlrun": [], "peer": []}
    for repeat in range(3):
        for name, step in (("rlrun", ours), ("peer", peer)):
            actions = np.random.default_rng(repeat).integers(num_actions, size=(moves, NUM_ENVS))
            start = time.perf_counter()
            for action in actions:
                step(action)
            speeds[name].append(round(actions.size / (time.perf_counter() - start)))
    return {
        "times_the_peer": round(median(speeds["rlrun"]) / median(speeds["peer"]), 2),
        "steps_per_second": speeds,
    }


def stepping_atari() -> dict[str, Any]:
    """Pong at 84×84, against ale-py's AtariVectorEnv."""
    from ale_py.vector_env import AtariVectorEnv

    peer = AtariVectorEnv("pong", NUM_ENVS, num_threads=usable_cores(), repeat_action_probability=0.0)
    peer.reset(seed=0)
    with _our_batch(AtariConfig(game="pong", protocol="nature")) as ours:
        return _race(ours, peer.step, num_actions=6, moves=1000)


def stepping_doom() -> dict[str, Any]:
    """take_cover at 48×64, against EnvPool drawing 160×120 in grey."""
    # EnvPool's engines write into the current folder, last of all when the pool is freed.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return _race_envpool()


def _race_envpool() -> dict[str, Any]:
    import envpool

    scenario = Path(vizdoom.scenarios_path, "take_cover.cfg")
    fastest = "screen_resolution = RES_160X120\nscreen_format = GRAY8\nrender_screen_flashes = true\n"
    settings = Path("take_cover.cfg").absolute()
    settings.write_text(f"{scenario.read_text()}\n{fastest}")
    peer = envpool.make_gymnasium(
        "VizdoomCustom-v1",
        cfg_path=str(settings),
        wad_path=str(scenario.with_suffix(".wad")),
        num_envs=NUM_ENVS,
        num_threads=usable_cores(),
        img_height=48,
        img_width=64,
        stack_num=4,
        frame_skip=2,
        max_episode_steps=1000,
        use_combined_action=True,
    )
    observation, _ = peer.reset()
    assert observation.shape == (NUM_ENVS, 4, 48, 64), observation.shape
    with contextlib.closing(peer), _our_batch(DoomConfig(scenario="take_cover")) as ours:
        # EnvPool's action 0 presses nothing.
        return _race(ours, lambda action: peer.step(action + 1), num_actions=2, moves=1500)


ROWS = {row.__name__: row for row in (stepping_atari, stepping_doom)}
