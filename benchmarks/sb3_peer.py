"""Trains Stable-Baselines3's PPO or SAC, and logs in rlrun's format.

`--settings zoo` is RL Zoo's Atari set-up, held constant. `--settings rlrun` gives it rlrun's network,
optimiser and hyper-parameters for take_cover. On Doom it plays `peer_doom.py`, with the same game,
actions and rewards.
"""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any

STARTED_AT = time.monotonic()


def make_envs(name: str, vector_env: str, seed: int, count: int) -> Any:
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

    options: dict[str, Any] = {
        "n_envs": count,
        "seed": seed * count,
        "vec_env_cls": DummyVecEnv if vector_env == "dummy" else SubprocVecEnv,
    }
    if name == "pong":
        return VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", **options), 4)
    if name == "sticky_pong":
        sticky = {"env_kwargs": {"repeat_action_probability": 0.25}}
        return VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", **sticky, **options), 4)
    if name == "cartpole":
        return make_vec_env("CartPole-v1", **options)
    if name == "half_cheetah":
        return make_vec_env("HalfCheetah-v5", **options)
    from peer_doom import TakeCover

    return make_vec_env({"take_cover": TakeCover, "rlruns_take_cover": "rlrun:TakeCover-v0"}[name], **options)


def zoo_settings(name: str) -> dict[str, Any]:
    return {
        "policy": "MlpPolicy" if name == "cartpole" else "CnnPolicy",
        "n_steps": 128,
        "n_epochs": 4,
        "batch_size": 256,
        "learning_rate": 2.5e-4,
        "clip_range": 0.1,
        "ent_coef": 0.01,
    }


def train(arguments: argparse.Namespace) -> None:
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.callbacks import BaseCallback

    arguments.folder.mkdir()
    episodes, metrics = (
        (arguments.folder / f"{log}.jsonl").open("w", buffering=1) for log in ("episodes", "metrics")
    )

    is_sac = arguments.algorithm == "sac"
    rows_every = 1000 if is_sac else 1  # SAC's rollout is one step

    class Logger(BaseCallback):
        def _on_step(self) -> bool:
            for info in self.locals["infos"]:
                if "episode" in info:
                    counters = {"deaths": info["deaths"]} if "deaths" in info else {}
                    row = {"step": self.num_timesteps, "return": info["episode"]["r"], "info": counters}
                    print(json.dumps(row), file=episodes)
            return True

        def _on_rollout_start(self) -> None:
            if self.num_timesteps and self.num_timesteps % rows_every == 0:
                print(
                    json.dumps({"step": self.num_timesteps, "seconds": time.monotonic() - STARTED_AT}),
                    file=metrics,
                )

        _on_training_end = _on_rollout_start

    envs = make_envs(arguments.env, arguments.vector_env, arguments.seed, count=1 if is_sac else 8)
    if is_sac:  # RL Zoo changes nothing else for MuJoCo
        settings = {"policy": "MlpPolicy", "learning_starts": 10_000}
    elif arguments.settings == "zoo":
        settings = zoo_settings(arguments.env)
    else:
        from sb3_matched import matched_settings

        settings = matched_settings(envs)
    model = (SAC if is_sac else PPO)(
        env=envs, seed=arguments.seed * envs.num_envs, device=arguments.device, **settings
    )
    model.learn(arguments.steps, Logger())
    envs.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--env",
        choices=["take_cover", "rlruns_take_cover", "pong", "sticky_pong", "cartpole", "half_cheetah"],
        required=True,
    )
    parser.add_argument("--algorithm", choices=["ppo", "sac"], default="ppo")
    parser.add_argument("--settings", choices=["zoo", "rlrun"], default="zoo")
    parser.add_argument("--vector-env", choices=["dummy", "subproc"], default="dummy")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads")
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, required=True)
    parsed = parser.parse_args()
    if parsed.vector_env == "subproc":
        # Without this, torch's idle threads would starve the peer's simulators.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if parsed.threads:
        os.environ["OMP_NUM_THREADS"] = parsed.threads
    train(parsed)
