"""Mends the simulators that do not quite keep to Gymnasium's interface."""

from typing import Any

import gymnasium

from rlrun.envs.gym.grids import as_minigrid

AnyEnv = gymnasium.Env[Any, Any]
_KEEP_THEIR_WORLD = "gymnasium.envs.box2d.bipedal_walker", "gymnasium.envs.box2d.car_racing"


def with_a_new_world_each_episode(env: AnyEnv) -> AnyEnv:
    """A used Box2D world solves its contacts in another order, so an episode would depend on earlier ones."""
    modules = {each.__module__ for each in type(env.unwrapped).__mro__}
    return _NewWorld(env) if modules.intersection(_KEEP_THEIR_WORLD) else env


class _NewWorld(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        bare: Any = self.env.unwrapped
        bare._destroy()
        bare.world = type(bare.world)(gravity=tuple(bare.world.gravity))
        return self.env.reset(seed=seed, options=options)


def with_minigrids_limit(env: AnyEnv, max_steps: int) -> AnyEnv:
    """MiniGrid counts steps itself, and would end an episode before a longer time limit around it."""
    return _LongerGrid(env, max_steps) if as_minigrid(env) else env


class _LongerGrid(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: AnyEnv, max_steps: int) -> None:
        super().__init__(env)
        self._max_steps = max_steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result, grid = self.env.reset(seed=seed, options=options), as_minigrid(self.env)
        grid.max_steps = max(grid.max_steps, self._max_steps)  # BabyAI sets it anew for each mission
        return result
