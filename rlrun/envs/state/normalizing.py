"""Wrappers that keep running statistics, as Gymnasium's NormalizeObservation and NormalizeReward do."""

import re
from typing import Any

import gymnasium
import numpy as np

from rlrun.envs.state.attributes import layers_of

Statistics = dict[str, list[Any]]  # by where they are kept: the mean and the variance


def keep_rewards_raw(env: Any) -> None:
    """Takes out a reward normaliser and any clip around it. Scores are raw, and learners scale rewards."""
    layers = [each for each in layers_of(env) if isinstance(each, gymnasium.Wrapper)]
    is_normalised = False
    for layer in reversed(layers):
        moments = _moments_in(layer)
        of_rewards = [each for name, each in moments.items() if _is_of_rewards(name, layer)]
        is_normalised |= bool(of_rewards)
        if 0 < len(of_rewards) < len(moments):  # its step() normalises observations too, and must stay
            for each in of_rewards:
                each.update = lambda *_, **__: None
        elif of_rewards or (is_normalised and _clips(layer)):
            vars(layer).update(step=layer.env.step, reward=lambda reward: reward)


def _clips(layer: Any) -> bool:
    if not isinstance(layer, gymnasium.RewardWrapper):
        return False
    small, large, larger = (layer.reward(each) for each in (1e-3, 1e6, 1e9))
    return bool(small == 1e-3 and large == larger)


def statistics_of(env: Any) -> Statistics:
    return {
        place: [np.asarray(each.mean).tolist(), np.asarray(each.var).tolist()]
        for place, each in _running_moments(env).items()
    }


def pooled(copies: list[Statistics]) -> Statistics:
    """Over copies that have each seen about as many observations."""
    whole = {}
    for place in copies[0]:
        means, variances = np.array([each[place] for each in copies]).swapaxes(0, 1)
        whole[place] = [means.mean(0).tolist(), (variances.mean(0) + means.var(0)).tolist()]
    return whole


def freeze(env: Any, statistics: Statistics) -> None:
    """From now on the env normalises its observations as it did at the end of training."""
    for place, each in _running_moments(env).items():
        if place in statistics and np.shape(each.mean) in ((), np.shape(statistics[place][0])):
            each.mean, each.var = map(np.array, statistics[place])
            # One that updates itself inline gives each new observation no weight beside this many.
            each.update, each.count = lambda *_, **__: None, 1e18


def _running_moments(env: Any) -> dict[str, Any]:
    found = [
        (name, value)
        for layer in layers_of(env)
        for name, value in _moments_in(layer).items()
        if not _is_of_rewards(name, layer)
    ]
    return {f"{number}.{name}": value for number, (name, value) in enumerate(found)}


def _moments_in(layer: Any) -> dict[str, Any]:
    """Known by the fields of Gymnasium's RunningMeanStd, which home-made normalisers have too."""
    candidates = vars(layer) | ({type(layer).__name__: layer} if isinstance(layer, gymnasium.Wrapper) else {})
    return {
        name: value
        for name, value in candidates.items()
        if {"mean", "var", "count"} <= getattr(value, "__dict__", {}).keys() and name != "env"
    }


def _is_of_rewards(name: str, layer: Any) -> bool:
    if isinstance(layer, gymnasium.RewardWrapper | gymnasium.ObservationWrapper):
        return isinstance(layer, gymnasium.RewardWrapper)
    return bool(re.search(r"(^|_)ret(_|$)|return|rew", name, re.IGNORECASE))
