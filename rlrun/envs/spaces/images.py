"""Which Boxes are images, and how each is laid out as [height, width, channels]."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from rlrun.core.records import Array, ArraySpec
from rlrun.envs.spaces.bounds import real_bounds

MIN_IMAGE_SIDE = 16  # a smaller array is no picture
_MAX_CHANNELS = 64
_WIDEST_RANGE = 2**17  # of grey levels, in which a picture of 16 bits fits


@dataclass(frozen=True)
class ImageLayout:
    axes: str  # of frames, height, width and channels
    shape: tuple[int, int, int]
    frames: int = 1

    def write(self, image: Array, target: Array) -> None:
        if self.axes in ("hw", "hwc"):
            target[:] = image.reshape(target.shape)
        elif self.axes == "chw" and image.strides[0] == image.itemsize and image.ndim == 3:
            target[:] = image.transpose(1, 2, 0)  # it lies in memory as the target does
        elif self.axes == "fhwc":
            frames = image.reshape(self.frames, *target.shape[:2], -1)
            np.concatenate(list(frames), axis=-1, out=target, casting="unsafe")
        else:
            # Several times quicker than one transposed copy, whose inner loop would be a few bytes long.
            for channel, plane in enumerate(image.reshape(target.shape[2], *target.shape[:2])):
                target[:, :, channel] = plane

    def of(self, image: Array) -> Array:
        self.write(image, target := np.empty(self.shape, image.dtype))
        return target

    def spec(self, *, binary: bool = False, floats: bool = False, one_hot: bool = False) -> ArraySpec:
        return ArraySpec(self.shape, self.frames, binary=binary or one_hot, floats=floats, one_hot=one_hot)


def image_layout(space: spaces.Box, stacked: bool, revision: int) -> ImageLayout | None:
    """With `stacked`, the first axis counts frames."""
    match space.shape:
        # Without bounds or channels, it is more likely a table of features than a picture.
        case (height, width) if min(height, width) >= MIN_IMAGE_SIDE and _bounded(space, revision).all():
            return ImageLayout("hw", (height, width, 1))
        case (first, height, width) if min(height, width) >= MIN_IMAGE_SIDE and (
            stacked or _has_channels_first(first, height, width, revision)
        ):
            return ImageLayout("chw", (height, width, first), frames=first if stacked else 1)
        case (height, width, channels) if min(height, width) >= MIN_IMAGE_SIDE:
            return ImageLayout("hwc", (height, width, channels))
        case (_, height, width, _) if min(height, width) >= MIN_IMAGE_SIDE:
            return channels_last(space.shape)
    return None


def _has_channels_first(first: int, middle: int, last: int, revision: int) -> bool:
    """A map is more often square than not. Otherwise the channels are the fewest."""
    if revision > 1 and (first == middle) != (middle == last):
        return middle == last
    return first <= min(last, _MAX_CHANNELS)


def channels_last(shape: tuple[int, ...]) -> ImageLayout:
    """Of [height, width, channels], or of a stack of those."""
    *stack, height, width, channels = shape
    frames = stack[0] if stack else 1
    return ImageLayout("fhwc" if stack else "hwc", (height, width, frames * channels), frames)


def fits_uint8(space: spaces.Box) -> bool:
    whole = not np.issubdtype(space.dtype, np.floating)
    return bool(whole and space.low.min() >= 0 and space.high.max() <= 255)


def grey_level_map(space: spaces.Box, revision: int) -> tuple[Array, Array]:
    """An offset and a factor that take the bounds to 0 and 255. Without both bounds, 0 and 1 go there."""
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    usable = _bounded(space, revision) & (high > low)
    low, high = np.where(usable, low, 0), np.where(usable, high, 1)
    return low.astype(np.float32), (255 / (high - low)).astype(np.float32)


def _bounded(space: spaces.Box, revision: int) -> Array:
    has_low, has_high = real_bounds(space, revision)
    is_narrow = space.high.astype(np.float64) / 2 - space.low / 2 <= _WIDEST_RANGE / 2
    return has_low & has_high & (is_narrow | (revision == 1))
