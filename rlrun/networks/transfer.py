"""Moves several arrays between the host and a GPU in one transfer, which costs no more than moving one."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.core.records import Array

_ALIGNMENT = 16  # bytes


def to_device(arrays: Sequence[Array | Tensor], device: torch.device) -> list[Tensor]:
    tensors = [
        each if isinstance(each, Tensor) else torch.from_numpy(np.ascontiguousarray(each)) for each in arrays
    ]
    if device.type == "cpu" or not all(each.is_cpu for each in tensors):
        return [each.to(device) for each in tensors]
    *starts, size = itertools.accumulate(
        (-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in tensors), initial=0
    )

    def laid_out(block: Tensor) -> list[Tensor]:
        pairs = zip(starts, tensors, strict=True)
        return [block[start : start + each.nbytes].view(each.dtype).view(each.shape) for start, each in pairs]

    # torch keeps pinned blocks for the next call, and reuses none before its copy is done.
    pinned = device.type == "cuda"
    staged = torch.empty(size, dtype=torch.uint8, pin_memory=pinned)
    for place, each in zip(laid_out(staged), tensors, strict=True):
        place.copy_(each)
    return laid_out(staged.to(device, non_blocking=pinned))


def brought_to(place: Any, tensors: Sequence[Tensor]) -> list[Any]:
    """Float32 [R, ·] tensors, as arrays if `place` is one, and otherwise on its device."""
    if isinstance(place, Tensor) and not place.is_cpu:
        return [each.to(place.device) for each in tensors]
    if not tensors[0].is_cpu:
        tensors = torch.cat(list(tensors), 1).cpu().split([each.shape[1] for each in tensors], 1)
    return [*tensors] if isinstance(place, Tensor) else [each.numpy() for each in tensors]
