"""From a scenario's buttons to discrete actions, so that every runner can play them."""

from typing import Any, NamedTuple

import numpy as np
import vizdoom
from gymnasium import spaces
from vizdoom import Button

from rlrun.core.records import ActionSpec, Array
from rlrun.envs.spaces.actions import check_action

# Buttons that cancel or exclude one another share a choice, named by the first of them.
_RIVALS = {
    "MOVE_RIGHT": "MOVE_LEFT",
    "MOVE_BACKWARD": "MOVE_FORWARD",
    "MOVE_DOWN": "MOVE_UP",
    "TURN_RIGHT": "TURN_LEFT",
    "LOOK_DOWN": "LOOK_UP",
    "TURN_LEFT_RIGHT_DELTA": "TURN_LEFT",
    "LOOK_UP_DOWN_DELTA": "LOOK_UP",
    "MOVE_LEFT_RIGHT_DELTA": "MOVE_LEFT",
    "MOVE_FORWARD_BACKWARD_DELTA": "MOVE_FORWARD",
    "MOVE_UP_DOWN_DELTA": "MOVE_UP",
}


class _Press(NamedTuple):
    name: str
    place: int  # among the scenario's buttons
    value: float


class Controls:
    """One press a step, or with `combined` one press or none in each group of rival buttons.

    A delta button offers each of its values in both directions.
    """

    def __init__(
        self, buttons: list[Button], combined: bool, turn_degrees: list[float], move_speeds: list[float]
    ) -> None:
        self._buttons, self._combined = buttons, combined
        groups: dict[str, list[_Press]] = {}
        for place, button in enumerate(buttons):
            group = groups.setdefault(
                _group_of(button) if combined else "", [_Press("none", place, 0)] * combined
            )
            if vizdoom.is_binary_button(button):
                group.append(_Press(button.name, place, 1))
            else:
                steps = move_speeds if button.name.startswith("MOVE") else turn_degrees
                values = sorted({sign * step for step in steps for sign in (-1, 1)})
                group += [
                    _Press(f"{button.name.removesuffix('_DELTA')}{each:+g}", place, each) for each in values
                ]
        self._choices = list(groups.values())
        presses, sizes = (
            [press for choice in self._choices for press in choice],
            list(map(len, self._choices)),
        )
        self.spec = ActionSpec(tuple(press.name for press in presses), tuple(sizes) if combined else ())
        self.space: spaces.Space[Any] = spaces.MultiDiscrete(sizes) if combined else spaces.Discrete(sizes[0])
        self._needs_ammo = np.array([press.name == "ATTACK" for press in presses])

    def values(self, action: Any = None) -> list[float]:
        """One for each button, as the engine takes them. Without an action, nothing is pressed."""
        values = [0.0] * len(self._buttons)
        if action is not None:
            for choice, option in zip(self._choices, action if self._combined else [action], strict=True):
                check_action(option, len(choice))
                values[choice[option].place] += choice[option].value
        return values

    def mask(self, has_ammo: bool) -> Array:
        return (~self._needs_ammo | has_ammo).astype(np.int8)


def _group_of(button: Button) -> str:
    is_weapon = button.name.startswith("SELECT") and "WEAPON" in button.name
    return "WEAPON" if is_weapon else _RIVALS.get(button.name, button.name)
