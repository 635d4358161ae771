"""Densities over D independent components, fitted one sample at a time."""

import math

import numpy as np

from rlrun.core.records import Array


class Gaussian:
    def __init__(self, size: int, min_deviation: float) -> None:
        self._min_deviation = min_deviation
        self._count = 0
        self._mean, self._squares = np.zeros((2, size))

    def add(self, sample: Array) -> None:
        self._count += 1
        offset = sample - self._mean
        self._mean += offset / self._count
        self._squares += offset * (sample - self._mean)

    def mean_log_likelihood(self, sample: Array) -> float:
        deviation = self._deviation() + self._min_deviation
        surprise = np.square((sample - self._mean) / deviation) / 2 + np.log(deviation)
        return -float(surprise.mean()) - math.log(math.tau) / 2

    def parameters(self) -> Array:
        """[2 D]: the means, then the deviations."""
        return np.concatenate([self._mean, self._deviation()])

    def _deviation(self) -> Array:
        return np.sqrt(self._squares / max(self._count, 1))


class Bernoulli:
    """Counts start from half a 0 and half a 1, so that nothing is ever impossible."""

    def __init__(self, size: int) -> None:
        self._count = 1
        self._ones = np.full(size, 0.5)

    def add(self, sample: Array) -> None:
        if sample.min() < 0 or sample.max() > 1:
            raise ValueError("wrapper.density=bernoulli needs observations from 0 to 1. Use gaussian.")
        self._count += 1
        self._ones += sample

    def mean_log_likelihood(self, sample: Array) -> float:
        probability = self.parameters()
        return float((sample * np.log(probability) + (1 - sample) * np.log1p(-probability)).mean())

    def parameters(self) -> Array:
        """[D]: the probability of a 1."""
        return self._ones / self._count
