"""Feeds a model held-out first frames and the real actions. R counts segments, L their steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rlrun.core.records import Array
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.model_states import ModelStates
from rlrun.runners.world.predicting import forecast

METRICS = "reward_accuracy", "frame_error", "changed_frame_error"
_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Moment:
    """The same step of R segments, simulated and real."""

    simulated: ModelStates
    real: ModelStates
    simulated_reward: Array  # [R]
    real_reward: Array  # [R]


def retrace(
    model: WorldModel, experience: Experience, first_transitions: Array, length: int
) -> Iterator[Moment]:
    """The start, and the moment after each of L steps. The model goes on where it foresees an end."""
    simulated = real = experience.states(first_transitions, model.config.past_actions)
    yield Moment(simulated, real, np.zeros(len(real)), np.zeros(len(real)))
    for time in range(length):
        transitions = first_transitions + time * experience.stride
        action, outcome = experience.actions(transitions), experience.outcomes(transitions)
        ahead = forecast(model, simulated, action)
        simulated, real = ahead.states, real.following(model.spec, action, outcome.parts, outcome.action_mask)
        yield Moment(simulated, real, ahead.reward, outcome.reward)


def score_segments(
    model: WorldModel, experience: Experience, first_transitions: Array, length: int, tolerance: float
) -> dict[str, float | None]:
    """`METRICS` after L steps, and under baseline/ those of a model that foresees no change and no reward."""
    frames, totals = [], []
    for start in range(0, len(first_transitions), _ROWS_AT_ONCE):
        moments = retrace(model, experience, first_transitions[start : start + _ROWS_AT_ONCE], length)
        first = last = next(moments)
        sums = np.zeros((3, len(first.real)))
        for last in moments:
            sums += last.simulated_reward, last.real_reward, np.abs(last.real_reward)
        frames.append([_newest(model, each) for each in (first.real, last.simulated, last.real)])
        totals.append(sums)
    before, simulated, real = np.concatenate(frames, 1)
    predicted_total, real_total, size = np.concatenate(totals, 1)

    changed, whole = real != before, experience.has_whole_rewards()
    scores: dict[str, float | None] = {}
    for prefix, frame, total in (("", simulated, predicted_total), ("baseline/", before, 0 * real_total)):
        right = total.round() == real_total if whole else abs(total - real_total) <= tolerance * size.mean()
        errors = np.abs(frame - real)
        values = (
            float(right.mean()),
            float(errors.mean()),
            float(errors[changed].mean()) if changed.any() else None,
        )
        scores |= {prefix + name: value for name, value in zip(METRICS, values, strict=True)}
    return scores


def _newest(model: WorldModel, states: ModelStates) -> Array:
    """Float [R, numbers]: the newest frame of every image, or the vectors if there is no image."""
    parts = model.spec.observation
    keys = model.spec.image_keys or list(parts)
    newest = (states.arrays[key][..., -parts[key].frame_channels :] for key in keys)
    return np.concatenate([each.reshape(len(each), -1) for each in newest], 1, dtype=np.float32)
