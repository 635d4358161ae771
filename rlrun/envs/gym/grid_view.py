"""MiniGrid's view, worked out ten times as fast. MiniGrid spends most of a step copying and rotating a grid.

A row of the view is a bit mask, whose bit i stands for its column i. A test holds the views equal.
"""

import functools
from typing import Any

import gymnasium
import numpy as np

from rlrun.envs.gym.grids import as_minigrid

_VIEW_METHODS = "gen_obs", "gen_obs_grid", "get_view_exts"
_AHEAD = (1, 0), (0, 1), (-1, 0), (0, -1)  # for each direction


def quicken_view(env: gymnasium.Env[Any, Any]) -> None:
    """Any other env stays as it is, and so does a subclass that makes its own view."""
    if grid_env := as_minigrid(env):
        owners = (getattr(type(grid_env), name).__module__ for name in _VIEW_METHODS)
        if set(owners) == {"minigrid.minigrid_env"}:
            grid_env.gen_obs = functools.partial(_observation, grid_env)


def _observation(env: Any) -> dict[str, Any]:
    size, cells, width, height = env.agent_view_size, env.grid.grid, env.grid.width, env.grid.height
    x, y = map(int, env.agent_pos)
    wall, empty = _fixtures()
    image = bytearray(size * size * 3)  # what is not seen stays 0
    lit = (1 << size) - 1 if env.see_through_walls else 1 << size // 2
    for row, offsets in _rows_from_near_to_far(size, env.agent_dir):
        things = [
            cells[(y + dy) * width + x + dx] if 0 <= x + dx < width and 0 <= y + dy < height else wall
            for dx, dy in offsets
        ]
        seen = lit
        if not env.see_through_walls:
            clear = sum(1 << i for i, thing in enumerate(things) if not thing or thing.see_behind())
            seen, lit = _spread(lit, clear, size)
        if row == size - 1:
            things[size // 2] = env.carrying
        for column, thing in enumerate(things):
            if seen >> column & 1:
                start = 3 * (column * size + row)
                image[start : start + 3] = thing.encode() if thing else empty
        if not lit:
            break
    view = np.frombuffer(image, np.uint8).reshape(size, size, 3)
    return {"image": view, "direction": env.agent_dir, "mission": env.mission}


@functools.cache
def _fixtures() -> tuple[Any, tuple[int, int, int]]:
    """What lies beyond the grid, and the code of an empty cell."""
    from minigrid.core.constants import OBJECT_TO_IDX
    from minigrid.core.world_object import Wall

    return Wall(), (OBJECT_TO_IDX["empty"], 0, 0)


@functools.cache
def _rows_from_near_to_far(size: int, direction: int) -> list[tuple[int, list[tuple[int, int]]]]:
    """Each row's number, and where its cells lie from the agent."""
    dx, dy = _AHEAD[direction]
    sides = range(-(size // 2), size - size // 2)
    return [
        (size - 1 - ahead, [(ahead * dx - side * dy, ahead * dy + side * dx) for side in sides])
        for ahead in range(size)
    ]


@functools.lru_cache(2**16)
def _spread(lit: int, clear: int, size: int) -> tuple[int, int]:
    """Light passes sideways and onwards through clear cells. Gives this row's lit cells, and the next's."""
    while True:
        passing = lit & clear
        reached = (passing | passing << 1 | passing >> 1) & ((1 << size) - 1)
        if reached | lit == lit:
            return lit, reached
        lit |= reached
