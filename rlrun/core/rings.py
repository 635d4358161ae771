"""The released names of `rlrun.core.ring_buffers`."""

from rlrun.core.ring_buffers import GrowingRingBuffer, RingBuffer

Ring, GrowingRing = RingBuffer, GrowingRingBuffer
