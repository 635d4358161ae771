"""Keeps each frame once. An observation is then the numbers of its K frames, oldest first."""

import numpy as np

from rlrun.core.records import Array, ArraySpec
from rlrun.core.ring_buffers import RingBuffer


class FrameStore:
    """Frames are shared only where they are seen to be equal, so any env's observations come back exactly.

    A vector, or an image that is no stack, is one frame.
    """

    def __init__(self, part: ArraySpec, capacity: int, kind: type[RingBuffer] = RingBuffer) -> None:
        self._part = part
        self._channels = part.frame_channels
        self.ring = kind(capacity, (*part.shape[:-1], self._channels), part.dtype)

    def add(self, seen: Array, reached: Array, follows: Array, earlier: RingBuffer) -> Array:
        """From [T, R, ...] observations and where they led, to their [2, T, R, K] numbers.

        Where [T, R] `follows`, a step begins where the one before it led. `earlier` has those numbers.
        """
        if not self._part.is_image:  # two for each transition keep this ring in step with the others
            both = np.stack([seen, reached], 1)
            numbers = self.ring.append(both.reshape(-1, *self._part.shape))
            return numbers.reshape(*both.shape[:3], 1).swapaxes(0, 1)
        before, after = numbers = np.empty((2, *follows.shape, self._part.frames), np.int64)
        for time, anew in enumerate(~follows):
            before[time] = after[time - 1] if time else earlier.at(earlier.count - 1)
            if anew.any():
                before[time, anew] = self._add_stacks(seen[time, anew])
            after[time] = self._add_following(reached[time], seen[time], before[time])
        return numbers

    def _add_stacks(self, observations: Array) -> Array:
        """[R, ...] observations to [R, K] numbers. An episode's first stack often repeats one frame."""
        frames = np.stack(np.split(observations, self._part.frames, -1), 1)
        new = np.ones(frames.shape[:2], bool)
        new[:, 1:] = (frames[:, 1:] != frames[:, :-1]).any(tuple(range(2, frames.ndim)))
        return self.ring.append(frames[new])[new.cumsum() - 1].reshape(new.shape)

    def _add_following(self, observations: Array, earlier: Array, earlier_numbers: Array) -> Array:
        """As `_add_stacks`, for observations that each come one step after one that is stored."""
        channels = self._channels
        slid = (observations[..., :-channels] == earlier[..., channels:]).all(tuple(range(1, earlier.ndim)))
        numbers = np.roll(earlier_numbers, -1, axis=1)
        numbers[slid, -1] = self.ring.append(observations[..., -channels:][slid])
        if not slid.all():
            numbers[~slid] = self._add_stacks(observations[~slid])
        return numbers

    def read(self, numbers: Array, last_channels: int = 0) -> Array:
        """[*rows, K] numbers to [*rows, ...] observations, or to just their last channels."""
        wanted = range(self._part.frames)[-last_channels // self._channels :]
        frames = [self.ring.at(numbers[..., frame]) for frame in wanted]
        return (frames[0] if len(frames) == 1 else _joined(frames))[..., -last_channels:]


def _joined(frames: list[Array]) -> Array:
    if len(frames) == 4 and frames[0].shape[-1] == 1 and frames[0].dtype == np.uint8:
        # The usual stack. Packing a pixel's four bytes as one word is quicker than copying each.
        words = frames[3].astype("<u4")
        for frame in frames[2::-1]:
            words <<= 8
            words |= frame
        return words.view(np.uint8)
    return np.concatenate(frames, -1)
