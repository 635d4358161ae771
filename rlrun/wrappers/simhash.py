"""A hash that near observations share. R is the number of rows, and D of the numbers that sum one up."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from rlrun.core.records import Array, ArraySpec
from rlrun.networks.normalizers import RunningMoments

_BLOCKS = 8  # at least, along an image's shorter side
_BINS = 32
# Finer among the dark levels, as the eye is.
_BIN_OF_LEVEL = (np.sqrt(np.arange(256) / 256) * _BINS).astype(np.int64)


class SimHash:
    """On which side of some random planes a summary of the observation lies (Tang et al., 2017).

    The planes lie around the mean. An image's summary has one scale for all its numbers, so that a flicker
    in a quiet corner does not count as news.
    """

    def __init__(
        self, part: ArraySpec, summary: Callable[[Array], Array], bits: int, rng: np.random.Generator
    ) -> None:
        self._summary, self._one_scale = summary, part.is_image
        size = summary(np.zeros((1, *part.shape), part.dtype)).shape[1]
        self.moments = RunningMoments((size,))
        self._normals = rng.normal(size=(size, bits)) / np.sqrt(size)  # [D, bits]
        # Planes through the mean alone could not tell a far place from a near one.
        self._offsets = rng.normal(size=bits)

    def fit(self, rows: Array) -> None:
        self.moments.update(torch.from_numpy(self._summary(rows)))

    def __call__(self, rows: Array) -> Array:
        """[R, bits] bool"""
        mean, variance = self.moments.mean.numpy(), self.moments.variance.numpy()
        std = np.sqrt((variance.mean() if self._one_scale else variance) + 1e-8)
        return (self._summary(rows) - mean) / std @ self._normals > self._offsets


def block_means(images: Array) -> Array:
    """[R, D]: what is where on the screen."""
    block = max(min(images.shape[1:3]) // _BLOCKS, 1)
    pixels = torch.from_numpy(np.ascontiguousarray(images)).permute(0, 3, 1, 2).float()
    return functional.avg_pool2d(pixels, block, ceil_mode=True).flatten(1).numpy()


def histograms(images: Array) -> Array:
    """[R, D]: the root of each grey level's share, by channel.

    In a first-person view, a small turn moves every pixel and leaves these alone. They tell places apart.
    """
    count, channels = len(images), images.shape[-1]
    bins = _BIN_OF_LEVEL[images[:, ::2, ::2].clip(0, 255).astype(np.uint8)].reshape(count, -1, channels)
    bins += _BINS * np.arange(count * channels).reshape(count, 1, channels)
    counts = np.bincount(bins.ravel(), minlength=count * channels * _BINS)
    return np.sqrt(counts.reshape(count, -1) / bins.shape[1])
