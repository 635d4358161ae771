"""Wrappers that keep running statistics, as Gymnasium's NormalizeObservation and NormalizeReward do."""

from typing import Any

import gymnasium
import numpy as np

from rlrun.envs.attributes import layers_of

Statistics = dict[str, list[Any]]  # by where they are kept: the mean and the variance


def keep_rewards_raw(env: Any) -> None:
    """Takes out a reward normaliser and any clip around it. Scores are raw, and learners scale rewards."""
    layers = [each for each in layers_of(env) if isinstance(each, gymnasium.Wrapper)]
    is_normalised = False
    for layer in reversed(layers):
        is_normalised |= (is_normaliser := "return_rms" in vars(layer))
        if is_normaliser or (is_normalised and _clips(layer)):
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
        if place in statistics and np.shape(statistics[place][0]) == np.shape(each.mean):
            each.mean, each.var = map(np.array, statistics[place])
            each.update = lambda *_, **__: None


def _running_moments(env: Any) -> dict[str, Any]:
    """Known by the fields of Gymnasium's RunningMeanStd, which home-made normalisers have too."""
    found = [
        (name, value)
        for layer in layers_of(env)
        for name, value in vars(layer).items()
        if {"mean", "var", "count"} <= getattr(value, "__dict__", {}).keys() and name != "return_rms"
    ]
    return {f"{number}.{name}": value for number, (name, value) in enumerate(found)}
