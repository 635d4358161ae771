"""Continuous control and Box2D, on the defaults and scored without noise."""

from typing import Any

from benchmarks.progress import run_seeds
from benchmarks.scores import SEEDS, timed_score


def _on_each(row: str, envs: tuple[str, ...], *words: str) -> dict[str, Any]:
    def of(env: str, seed: int) -> dict[str, Any]:
        return timed_score(f"env={env}", *words, f"seed={seed}", "eval.temps=0")

    return {"runs": run_seeds(row, dict.fromkeys(envs, SEEDS), of)}


def learn_landers() -> dict[str, Any]:
    """PPO on LunarLander, and on its continuous form, which it was not tuned on."""
    return _on_each("learn_landers", ("LunarLander-v3", "LunarLanderContinuous-v3"))


def learn_bipedal_walker() -> dict[str, Any]:
    """PPO on BipedalWalker."""
    return _on_each("learn_bipedal_walker", ("BipedalWalker-v3",))


def learn_mujoco() -> dict[str, Any]:
    """PPO on Hopper and Walker2d, and on HalfCheetah, which it was not tuned on."""
    return _on_each("learn_mujoco", ("Hopper-v5", "Walker2d-v5", "HalfCheetah-v5"))


def learn_sac() -> dict[str, Any]:
    """SAC on Pendulum."""
    return _on_each("learn_sac", ("pendulum",), "runner=sac", "steps=16k")


def learn_sac_hopper() -> dict[str, Any]:
    """SAC on Hopper."""
    return _on_each("learn_sac_hopper", ("Hopper-v5",), "runner=sac")


def learn_sac_walker() -> dict[str, Any]:
    """SAC on Walker2d."""
    return _on_each("learn_sac_walker", ("Walker2d-v5",), "runner=sac")


def learn_sac_ant() -> dict[str, Any]:
    """SAC on Ant."""
    return _on_each("learn_sac_ant", ("Ant-v5",), "runner=sac")


def learn_sac_half_cheetah() -> dict[str, Any]:
    """SAC on HalfCheetah."""
    return _on_each("learn_sac_half_cheetah", ("HalfCheetah-v5",), "runner=sac")


def learn_plain_sac() -> dict[str, Any]:
    """One seed of SAC with the paper's settings, to set beside its published curve."""
    return {"runs": [timed_score("experiment=plain_sac", "env=HalfCheetah-v5", "seed=0", "eval.temps=0")]}


def learn_hindsight() -> dict[str, Any]:
    """SAC on FetchReach. It needs gymnasium-robotics, and a MuJoCo that works with it."""
    words = "runner=sac", "steps=8k", "score.metric=info/is_success", "eval.episodes=100"
    return _on_each("learn_hindsight", ("FetchReach-v4",), *words)


ROWS = {name: row for name, row in globals().items() if name.startswith("learn_")}
