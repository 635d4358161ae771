"""Tells what moves in a game from what stands still, without learning by gradients.

R is the number of rows, N that of the sprites in all of them, P that of a window's pixels, and F that of a
frame's channels. A pixel's number counts through all R frames.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlrun.core.records import ArraySpec

RADIUS = 9  # of a window. A sprite has to stay inside it for a step.
WINDOW_PIXELS = (2 * RADIUS + 1) ** 2

_BELL = (1 / 6, 0.5, 1.0, 0.5, 1 / 6)
_POWER = 4  # of the contrast under the bell, so that a bright ball stays a peak beside a dull paddle
_FAINTEST_SPRITE = 12.0  # grey levels off the background, for a lone pixel
_RANKS_TO_A_LEVEL = 16
_LEAST_MOBILITY = 0.04  # a score's digits change more seldom than that


class Sprites(NamedTuple):
    row: Tensor  # [N]
    y: Tensor  # [N]
    x: Tensor  # [N]
    pixels: Tensor  # [N, P] numbers: the window around each. Beyond the frame's edge they repeat it.
    inside: Tensor  # [N, P] bool: within the frame
    owned: Tensor  # [N, P] bool: it moves, and no other sprite is nearer


class Scenery(nn.Module):
    """The background, and for each pixel how often what covers it has changed a step later."""

    background: Tensor  # uint8 [height, width, F]
    known: Tensor
    covered: Tensor  # [height, width]
    changed: Tensor  # [height, width]

    def __init__(self, part: ArraySpec) -> None:
        super().__init__()
        self._height, self._width, _ = part.shape
        self._channels = part.frame_channels
        size = self._height, self._width
        self.register_buffer("background", torch.zeros(*size, self._channels, dtype=torch.uint8))
        self.register_buffer("known", torch.tensor(False))
        self.register_buffer("covered", torch.ones(size))
        self.register_buffer("changed", torch.ones(size))

    def fit_background(self, images: Tensor) -> None:
        """Only once, because all that a model has learned is relative to it."""
        if not self.known:
            self.background.copy_(images[..., -self._channels :].cpu().median(0).values)
            self.known.fill_(True)

    def count_changes(self, images: Tensor, following: Tensor) -> None:
        newest = images[..., -self._channels :]
        covered = (newest != self.background).any(3)
        self.covered += covered.sum(0)
        self.changed += (covered & (newest != following).any(3)).sum(0)

    def find(self, images: Tensor, most: int) -> Sprites:
        """In the newest frame of uint8 [R, height, width, channels], the `most` strongest of each row."""
        area = self._height * self._width
        moving, contrast = self._moving_pixels(images)
        centres = self._peaks(moving, contrast, len(images) * area, most)
        pixels, inside = self._around(centres, RADIUS)

        offsets = torch.arange(-RADIUS, RADIUS + 1, device=images.device).square()
        distances = (offsets[:, None] + offsets).flatten()
        claims = distances * len(centres) + torch.arange(len(centres), device=images.device)[:, None]
        # No claim beats −1, so a pixel that does not move has no owner.
        weakest = len(centres) * (2 * RADIUS**2 + 1)
        best = claims.new_full((len(images) * area,), -1).index_fill_(0, moving, weakest)
        best.scatter_reduce_(0, pixels.flatten(), claims.where(inside, weakest).flatten(), "amin")
        row, y, x = centres // area, centres % area // self._width, centres % self._width
        return Sprites(row, y, x, pixels, inside, gathered(best, pixels) == claims)

    def _moving_pixels(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Their numbers, and how far each is off the background."""
        channels, area = self._channels, self._height * self._width
        differing = (images[..., -channels:] != self.background).flatten().nonzero()[:, 0]
        covered = (differing // channels).unique_consecutive()
        latest = gathered(images.flatten(0, 2), covered)[:, -2 * channels :].float()
        before, now = latest[:, :channels], latest[:, -channels:]
        mobile = (self.changed > _LEAST_MOBILITY * self.covered).flatten()
        moving = gathered(mobile, covered % area) | (before != now).any(1)
        contrast = (now - gathered(self.background.flatten(0, 1), covered % area)).abs_().amax(1)
        return covered[moving], contrast[moving]

    def _peaks(self, moving: Tensor, contrast: Tensor, size: int, most: int) -> Tensor:
        """The pixels at which the smoothed contrast is above that of their neighbours."""
        area, bell = self._height * self._width, contrast.new_tensor(_BELL)
        near, inside = self._around(moving, len(_BELL) // 2)
        contrasts = gathered(contrast.new_zeros(size).index_copy_(0, moving, contrast**_POWER), near)
        strength = ((contrasts * inside) @ bell.outer(bell).flatten()) ** (1 / _POWER)
        rank = (strength * _RANKS_TO_A_LEVEL).long() * area + moving % area  # no two of a row are equal
        ranks = gathered(rank.new_zeros(size).index_copy_(0, moving, rank), self._around(moving, 1)[0])
        is_peak = (ranks.amax(1) == rank) & (strength > _FAINTEST_SPRITE)
        peaks = moving[is_peak][rank[is_peak].argsort(descending=True, stable=True)]
        rows, order = (peaks // area).sort(stable=True)
        place_in_row = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
        return peaks[order][place_in_row < most]

    def _around(self, centres: Tensor, radius: int) -> tuple[Tensor, Tensor]:
        """For each, the pixels of a square, and which of them lie within the frame."""
        height, width = self._height, self._width
        offsets = torch.arange(-radius, radius + 1, device=centres.device)
        within = centres[:, None] % (height * width)
        y, x = within // width + offsets, within % width + offsets
        near_y, near_x = y.clamp(0, height - 1), x.clamp(0, width - 1)
        pixels = (centres[:, None] - within + near_y * width)[:, :, None] + near_x[:, None]
        return pixels.flatten(1), ((y == near_y)[:, :, None] & (x == near_x)[:, None]).flatten(1)


def gathered(table: Tensor, numbers: Tensor) -> Tensor:
    """`table[numbers]`, but quicker, and with a gradient that several threads sum in one order."""
    if not table.is_cpu:  # on a GPU it is plain indexing that keeps to one order
        return table[numbers]
    return table.index_select(0, numbers.flatten()).view(*numbers.shape, *table.shape[1:])


def add_at(table: Tensor, numbers: Tensor, values: Tensor) -> Tensor:
    """Adds [N, ...] values to the table's [N] rows in place, always in one order, so that a run repeats."""
    if table.is_cpu:
        return table.index_add_(0, numbers, values)
    return table.index_put_((numbers,), values, accumulate=True)
