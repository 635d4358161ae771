"""Puts the mask of an env that has `action_masks()` where other envs have theirs."""

from typing import Any

import gymnasium

from rlrun.envs.config import AnyEnv


def with_mask_in_info(env: AnyEnv) -> AnyEnv:
    return _MaskInInfo(env) if env.has_wrapper_attr("action_masks") else env


class _MaskInInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    def action_masks(self) -> Any:
        return self.env.get_wrapper_attr("action_masks")()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {**info, "action_mask": self.action_masks()}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, {**info, "action_mask": self.action_masks()}
