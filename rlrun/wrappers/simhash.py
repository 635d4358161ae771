"""A hash that near observations share. R is the number of rows, and D of the numbers that sum one up."""

import numpy as np
import torch
from torch.nn import functional

from rlrun.core.records import Array, ArraySpec
from rlrun.networks.normalizers import RunningMoments

_BLOCKS = 8  # at least, along an image's shorter side
_BINS = 32
# Finer among the dark levels, as the eye is.
_BIN_OF_LEVEL = (np.sqrt(np.arange(256) / 256) * _BINS).astype(np.int64)


class Summary:
    """An observation as D numbers, and their moments over the run."""

    def __init__(self, part: ArraySpec, by_histogram: bool) -> None:
        self._of = histograms if by_histogram else block_means if part.is_image else np.asarray
        self._one_scale = part.is_image
        self.size = self(np.zeros((1, *part.shape), part.dtype)).shape[1]
        self.moments = RunningMoments((self.size,))

    def __call__(self, rows: Array) -> Array:
        """[R, D]"""
        return self._of(rows)

    def fit(self, rows: Array) -> None:
        self.moments.update(torch.from_numpy(self(rows)))

    def std(self) -> Array:
        """An image has one for all its numbers, so that a flicker in a quiet corner is no news."""
        variance = self.moments.variance.numpy()
        return np.sqrt((variance.mean() if self._one_scale else variance) + 1e-8)


class SimHash:
    """On which side of some random planes around the mean a summary lies (Tang et al., 2017)."""

    def __init__(self, summary: Summary, bits: int, rng: np.random.Generator) -> None:
        self.summary = summary
        self._normals = rng.normal(size=(summary.size, bits)) / np.sqrt(summary.size)  # [D, bits]
        # Planes through the mean alone could not tell a far place from a near one.
        self._offsets = rng.normal(size=bits)

    def __call__(self, rows: Array) -> Array:
        """[R, bits] bool"""
        summary = self.summary
        return (summary(rows) - summary.moments.mean.numpy()) / summary.std() @ self._normals > self._offsets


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
