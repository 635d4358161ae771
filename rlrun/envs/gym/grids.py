"""MiniGrid's observations, whose cells hold the codes of categories and not brightness."""

import sys
from typing import Any

import gymnasium

# A cell's state is a door's, or under FullyObsWrapper the agent's direction.
_STATES = 4


def as_minigrid(env: gymnasium.Env[Any, Any]) -> Any:
    """The bare env if it is one of MiniGrid's, and otherwise None."""
    minigrid = sys.modules.get("minigrid")
    return (
        env.unwrapped if minigrid and isinstance(env.unwrapped, minigrid.minigrid_env.MiniGridEnv) else None
    )


def grid_categories(env: gymnasium.Env[Any, Any]) -> dict[tuple[int, ...], tuple[int, ...]]:
    """For each [height, width, channels] shape that is a grid: how many categories each channel has.

    The shape tells a grid from the pictures that MiniGrid's wrappers draw, which have many pixels a cell.
    """
    if not as_minigrid(env):
        return {}
    names = sys.modules["minigrid"].core.constants
    counts = len(names.OBJECT_TO_IDX), len(names.COLOR_TO_IDX), _STATES
    one_hot = len(names.OBJECT_TO_IDX) + len(names.COLOR_TO_IDX) + len(names.STATE_TO_IDX)
    view, width, height = map(env.get_wrapper_attr, ("agent_view_size", "width", "height"))
    # No categories are left to encode after OneHotPartialObsWrapper.
    return {(view, view, 3): counts, (width, height, 3): counts, (view, view, one_hot): ()}
