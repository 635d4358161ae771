"""Reads where the agent is: from the simulators that rlrun knows, or from the keys in `env.position`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from rlrun.core.errors import nearest_match
from rlrun.core.records import PositionSpec
from rlrun.envs.gym.grids import as_minigrid
from rlrun.envs.gym.interface import Misfit

# From a step's info to x, y and the room.
PositionReader = Callable[[Mapping[str, Any]], Sequence[float]]

_MOUNTAIN_CARS = tuple(f"gymnasium.envs.classic_control.{kind}mountain_car" for kind in ("", "continuous_"))
# From the bare env to its square's column and row.
_TOY_TEXT: dict[str, Callable[[Any], Sequence[int]]] = {
    "gymnasium.envs.toy_text.frozen_lake": lambda env: divmod(env.s, env.ncol)[::-1],
    "gymnasium.envs.toy_text.cliffwalking": lambda env: divmod(env.s, env.shape[1])[::-1],
    "gymnasium.envs.toy_text.taxi": lambda env: tuple(env.decode(env.s))[1::-1],
}


def known_position(env: gymnasium.Env[Any, Any]) -> PositionSpec | None:
    if as_minigrid(env) or type(env.unwrapped).__module__ in _TOY_TEXT:
        return PositionSpec(y_points_down=True)
    if type(env.unwrapped).__module__ in _MOUNTAIN_CARS:
        return PositionSpec(("position", "velocity"), (0.05, 0.005))
    own = getattr(env.unwrapped, "position_spec", None)  # rlrun's own envs
    return own if isinstance(own, PositionSpec) else None


def position_reader(env: Any, spec: PositionSpec) -> PositionReader:
    bare = env.unwrapped
    if spec.info_keys:
        return lambda info: _from_info(info, spec.info_keys)
    if as_minigrid(env):
        return lambda _: (*bare.agent_pos, 0)
    if square := _TOY_TEXT.get(type(bare).__module__):
        return lambda _: (*square(bare), 0)
    if type(bare).__module__ in _MOUNTAIN_CARS:
        return lambda _: (*bare.state, 0)
    return lambda _: bare.read_position()


def _from_info(info: Mapping[str, Any], keys: tuple[str, ...]) -> list[float]:
    numbers: list[float] = []
    for key in keys:
        value = np.asarray(_value_at(info, key))
        if value.dtype.kind not in "biuf":
            raise Misfit(f"env.position names {key}, which is {value.tolist()!r} in its info, and no number.")
        numbers += value.ravel().tolist()
    if len(numbers) not in (1, 2):
        raise Misfit(
            f"env.position=[{','.join(keys)}] gives {len(numbers)} numbers, and a map takes one or two. "
            f"Pick from an array by place, as in {keys[0]}.0."
        )
    return [*numbers, 0, 0][:3]


def _value_at(info: Mapping[str, Any], key: str) -> Any:
    """A dot leads into a dict or an array."""
    if key in info:
        return info[key]
    value: Any = info
    try:
        for name in key.split("."):
            value = value[name if isinstance(value, Mapping) else int(name)]
    except IndexError:
        raise Misfit(f"env.position names {key}, and that array has the shape {np.shape(value)}.") from None
    except (LookupError, TypeError, ValueError):
        names = list(map(str, info))
        raise Misfit(
            f"env.position names {key}, which is not in its info after a step.{nearest_match(key, names)}\n"
            f"It has: {', '.join(names) or 'nothing'}."
        ) from None
    return value
