"""Random shifts of images, which keep a network from learning single frames by heart (DrQ)."""

import math

import numpy as np
import torch
from torch import Tensor

from rlrun.core.records import Array
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.precision import IN_BFLOAT16

_GROUP = 8  # rows that move alike. A batch's rows are unrelated, and a copy for each would be slow.


def draw_shifts(shape: tuple[int, ...], rows: int, most: int, rng: np.random.Generator) -> Array:
    """[*shape, groups, 2]: up to `most` pixels down and right, for each group of a batch's rows."""
    return rng.integers(-most, most + 1, (*shape, math.ceil(rows / _GROUP), 2))


def shifted(images: Tensor, normalizer: Normalizer, shifts: Tensor) -> Tensor:
    """[R, height, width, channels] images, normalised, and moved by [groups, 2] `shifts`.

    Zeros come in at the edges, and look like an empty background.
    """
    return (_by_group if images.is_cpu else _all_at_once)(images, normalizer, shifts)


def _all_at_once(images: Tensor, normalizer: Normalizer, shifts: Tensor) -> Tensor:
    """For a GPU, which would have to be asked for the shifts."""
    image, row, column = (torch.arange(size, device=images.device) for size in images.shape[:3])
    down, right = shifts[image // _GROUP].unbind(1)
    source_rows = row[:, None] - down[:, None, None]  # [R, height, 1]
    source_columns = column - right[:, None, None]  # [R, 1, width]
    rows, columns = source_rows.clamp(0, len(row) - 1), source_columns.clamp(0, len(column) - 1)
    inside = (rows == source_rows) & (columns == source_columns)
    return normalizer(images)[image[:, None, None], rows, columns] * inside[..., None]


def _by_group(images: Tensor, normalizer: Normalizer, shifts: Tensor) -> Tensor:
    """Each group is normalised as it is moved, while it is in the cache."""
    scale, offset, (_, height, width, _) = normalizer.scale, normalizer.offset, images.shape
    moved = torch.empty_like(images, dtype=torch.bfloat16 if IN_BFLOAT16.get() else torch.float32)
    groups = zip(images.split(_GROUP), moved.split(_GROUP), shifts.tolist(), strict=True)
    for source, destination, (down, right) in groups:
        rows, columns = _kept(-down, height), _kept(-right, width)
        window = source[:, rows, columns].to(torch.float32, copy=True)
        torch.addcmul(offset[rows, columns], window, scale, out=window)
        destination[:, _kept(down, height), _kept(right, width)] = window
        destination[:, _left_empty(down)] = 0
        destination[:, :, _left_empty(right)] = 0
    return moved


def _kept(shift: int, side: int) -> slice:
    return slice(max(shift, 0), max(side + min(shift, 0), 0))


def _left_empty(shift: int) -> slice:
    return slice(shift, None) if shift < 0 else slice(shift)
