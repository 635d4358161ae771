"""What is particular about a user's vector env, and a single env made from one."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rlrun.core.arrays import is_tensor, on_host, placed_like
from rlrun.envs.spaces.nested import assembled, leaves, part_at

AnyVectorEnv = VectorEnv[Any, Any, Any]


def first_array(observation: Any, envs: AnyVectorEnv) -> Any:
    return part_at(observation, next(leaves(envs.single_observation_space))[0])


def autoreset_mode(envs: AnyVectorEnv, gives_tensors: bool) -> AutoresetMode:
    """One that names none follows Gymnasium's default, or with tensors that of the GPU simulators."""
    usual = AutoresetMode.SAME_STEP if gives_tensors else AutoresetMode.NEXT_STEP
    return AutoresetMode(envs.metadata.get("autoreset_mode", usual))


def final_observations(info: Mapping[str, Any]) -> Any:
    """By Gymnasium's key or by its former one. None if the env does not say how its episodes ended."""
    return info.get("final_obs", info.get("final_observation"))


def hosted(value: Any) -> Any:
    """With arrays in place of its tensors."""
    if isinstance(value, Mapping):
        return {key: hosted(each) for key, each in value.items()}
    return tuple(map(hosted, value)) if isinstance(value, tuple) else on_host(value)


def row_of(info: Mapping[str, Any], index: int) -> dict[str, Any]:
    """A vector env's info has an array for each key, and under `_key` which envs gave it."""
    return {
        key: row_of(value, index) if isinstance(value, Mapping) else value[index]
        for key, value in info.items()
        if not key.startswith("_") and (isinstance(value, Mapping) or np.ndim(value))
        if f"_{key}" not in info or info[f"_{key}"][index]
    }


class BatchOfOne(gymnasium.Env[Any, Any]):
    """Stands in for the single form of an env that has only a vectorised one."""

    def __init__(self, make: Callable[..., AnyVectorEnv], **kwargs: Any) -> None:
        self.envs = envs = make(num_envs=1, **kwargs)
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        self.metadata, self.render_mode = envs.metadata, kwargs.get("render_mode")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.envs.reset(seed=seed and seed % 2**30, options=options)
        self._place = first_array(observation, self.envs)
        self._mode = autoreset_mode(self.envs, is_tensor(self._place))
        self._observation = self._only_row(observation)
        return self._observation, row_of(hosted(info), 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rows = {path: np.array([part_at(action, path)]) for path, _ in leaves(self.action_space)}
        rows = {path: placed_like(each, self._place) for path, each in rows.items()}
        observation, *outcome, info = hosted(self.envs.step(assembled(self.action_space, rows)))
        reward, terminated, truncated = (np.ravel(each)[0].item() for each in outcome)
        if not (self._mode == AutoresetMode.SAME_STEP and (terminated or truncated)):
            self._observation = self._only_row(observation)
        elif (final := final_observations(info)) is not None:
            is_listed = getattr(final, "dtype", None) == np.dtype(object)
            self._observation = final[0] if is_listed else self._only_row(final)
            info = info.get("final_info", info)
        return self._observation, reward, bool(terminated), bool(truncated), row_of(info, 0)

    def render(self) -> Any:
        frames = self.envs.render()
        return None if frames is None else on_host(frames[0])

    def close(self) -> None:
        self.envs.close()

    def _only_row(self, observation: Any) -> Any:
        space = self.observation_space
        rows = {path: np.array(on_host(part_at(observation, path)[0])) for path, _ in leaves(space)}
        return assembled(space, rows)
