"""Random shifts of images, which keep a network from learning single frames by heart (DrQ)."""

import numpy as np
import torch
from torch import Tensor

_GROUPS = 8  # of rows that move alike. A batch's rows are unrelated, and a copy for each would be slow.


def shifted(images: Tensor, most: int, rng: np.random.Generator) -> Tensor:
    """Normalised [R, height, width, channels] images, moved by up to `most` pixels along each side.

    Zeros come in at the edges, which after normalising are the background.
    """
    moved, (_, height, width, _) = torch.zeros_like(images), images.shape
    groups = zip(images.chunk(_GROUPS), moved.chunk(_GROUPS), strict=True)
    for source, destination in groups:
        down, right = rng.integers(-most, most + 1, 2).tolist()
        destination[:, _kept(down, height), _kept(right, width)] = source[
            :, _kept(-down, height), _kept(-right, width)
        ]
    return moved


def _kept(shift: int, side: int) -> slice:
    return slice(max(shift, 0), max(side + min(shift, 0), 0))
