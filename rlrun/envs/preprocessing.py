"""Frame shrinking, frame stacking and no-op starts, shared by the simulators."""

import math
from typing import Any

import numpy as np

from rlrun.core.records import Array

_MAX_BAND = 4  # rows


class AreaResize:
    """Shrinks uint8 [height, width] or [height, width, 3] frames by averaging over each pixel's area.

    The weights are whole numbers whose sums float32 holds exactly, so every machine and BLAS library
    gives the same pixels.
    """

    def __init__(self, source: tuple[int, int], target: tuple[int, int]) -> None:
        self._target = target
        # Each band of the target's rows reads a window of the source's, and the windows may overlap.
        period = target[0] // math.gcd(source[0], target[0])
        band = next(rows for rows in range(_MAX_BAND, 0, -1) if period % rows == 0)
        bands = target[0] // band
        self._step = step = source[0] // bands
        window = source[0] - step * (bands - 1)
        weights = _area_weights(source[0], target[0], min_block=target[0]).reshape(bands, band, -1)
        self._rows = np.array([each[:, step * place :][:, :window] for place, each in enumerate(weights)])
        # Wider blocks waste multiplications, but BLAS is slow on very thin matrices.
        self._columns = _area_weights(source[1], target[1], min_block=16).T.copy()
        self._total = np.float32(self._rows[0, 0].sum() * self._columns[:, 0].sum())

    def __call__(self, frame: Array) -> Array:
        if frame.ndim == 3:
            return np.stack([self(frame[:, :, channel]) for channel in range(frame.shape[2])], axis=-1)
        pixels, (bands, _, window) = frame.astype(np.float32, order="C"), self._rows.shape
        strides = self._step * pixels.strides[0], *pixels.strides
        rows = self._rows @ np.ndarray((bands, window, frame.shape[1]), np.float32, pixels, 0, strides)
        sums = rows.reshape(-1, self._columns.shape[0]) @ self._columns
        sums /= self._total
        sums += np.float32(0.5)
        return sums.astype(frame.dtype).reshape(self._target)


def _area_weights(source: int, target: int, min_block: int) -> Array:
    """[outputs, inputs]: how much each input pixel overlaps each output, for one repeating block."""
    common = math.gcd(source, target)
    inputs, outputs = source // common, target // common
    cells = np.arange(inputs * outputs)
    weights = np.zeros((outputs, inputs), np.float32)
    np.add.at(weights, (cells // inputs, cells // outputs), 1)
    repeats = next((n for n in range(1, common) if common % n == 0 and n * outputs >= min_block), common)
    return np.kron(np.eye(repeats, dtype=np.float32), weights)


class FrameStack:
    """The last few frames, oldest first. Each stack handed out is a new array.

    In memory a pixel's frames lie side by side, as networks read them. Dropping the oldest frame is then
    one shifted copy.
    """

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._frames: Array = np.empty(0, np.uint8)  # [pixels, depth, channels]; a vector is one pixel

    def reset(self, frame: Array) -> Array:
        pixels = math.prod(frame.shape[:2]) if frame.ndim > 1 else 1
        self._frames = np.repeat(frame.reshape(pixels, 1, -1), self._depth, axis=1)
        return self._stack(frame)

    def push(self, frame: Array) -> Array:
        (pixels, _, channels), numbers = self._frames.shape, self._frames.ravel()
        numbers[:-channels] = numbers[channels:]
        self._frames[:, -1] = frame.reshape(pixels, channels)
        return self._stack(frame)

    def _stack(self, frame: Array) -> Array:
        return self._frames.copy().swapaxes(0, 1).reshape(self._depth, *frame.shape)


def draw_noops(rng: np.random.Generator, options: dict[str, Any] | None, default_limit: int) -> int:
    """From 1 to the limit, which `reset(options={"max_noops": n})` may set; none if that is 0.

    It always takes one number from `rng`, so the rest of the episode's randomness ignores the limit.
    """
    limit = (options or {}).get("max_noops", default_limit)
    draw = rng.random()
    return 1 + int(draw * limit) if limit else 0
