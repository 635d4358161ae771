"""What a video's panel says about the actions, as labelled bars."""

from dataclasses import dataclass

import numpy as np

from rlrun.core.planning import Plan
from rlrun.core.records import ActionSpec, Array

_MAX_VALUES_NAMED = 3


@dataclass(frozen=True)
class Bar:
    name: str
    start: float  # as shares of the panel's width
    end: float
    text: str
    chosen: bool


def action_name(actions: ActionSpec, action: Array) -> str:
    if actions.mixed:
        return " ".join(map(action_name, actions.halves, _split(actions, action)))
    if actions.continuous:
        values = [f"{value:.2f}" for value in action[:_MAX_VALUES_NAMED]]
        return " ".join(values) + " ..." * (len(action) > _MAX_VALUES_NAMED)
    names = [actions.names[option] for option in actions.chosen_options(action)[0]]
    return " ".join(name.rpartition(" ")[2] for name in names) if actions.choices else names[0]


def bars_of_plan(actions: ActionSpec, plan: Plan) -> tuple[str, list[Bar]]:
    """A title, and bars that run from the lowest value to the highest."""
    low, high = np.nanmin(plan.values), np.nanmax(plan.values)
    shares = (
        0.1 + 0.9 * (plan.values - low) / (high - low) if high - low > 1e-9 else np.ones(len(plan.values))
    )
    return "each action's value and visits", [
        Bar(
            action_name(actions, option),
            0,
            share if visits else 0,
            f"{value:.2f}  /  {visits}" if visits else "not tried",
            place == plan.chosen,
        )
        for place, (option, value, visits, share) in enumerate(
            zip(plan.options, plan.values, plan.visits, shares, strict=True)
        )
    ]


def bars_of_distribution(
    actions: ActionSpec, distribution: Array, action: Array | None
) -> tuple[str, list[Bar]]:
    """A title, and each option's probability, or a bar from the middle to each value that was drawn."""
    if actions.mixed:
        drawn = (None, None) if action is None else _split(actions, action)
        halves = map(
            bars_of_distribution, actions.halves, np.split(distribution, [actions.num_options]), drawn
        )
        return "probabilities, then values from -1 to 1", [bar for _, bars in halves for bar in bars]
    if not actions.continuous:
        chosen = [] if action is None else actions.chosen_options(action)[0].tolist()
        return "action probabilities", [
            Bar(name, 0, probability, f"{probability:.2f}", place in chosen)
            for place, (name, probability) in enumerate(zip(actions.names, distribution, strict=True))
        ]
    means, stds = np.split(distribution, 2)
    values = (means if action is None else action).clip(-1, 1)
    return "actions, from -1 to 1", [
        Bar(
            name,
            (1 + min(value, 0)) / 2,
            (1 + max(value, 0)) / 2,
            f"{value:+.2f} (mean {mean:+.2f}, sd {std:.2f})",
            action is not None,
        )
        for name, value, mean, std in zip(actions.names, values, means, stds, strict=True)
    ]


def _split(actions: ActionSpec, action: Array) -> tuple[Array, Array]:
    """A mixed action's choices, and its values."""
    count = len(actions.choices)
    return action[:count].astype(np.int64), action[count:]
