"""`precision`: learning may run its encoders, and Muon its large products, in bfloat16.

Weights, heads and statistics stay in float32. So does acting, and with it every score.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

IN_BFLOAT16 = ContextVar("IN_BFLOAT16", default=False)


@contextlib.contextmanager
def learning_in(precision: str) -> Iterator[None]:
    token = IN_BFLOAT16.set(precision == "bfloat16")
    try:
        yield
    finally:
        IN_BFLOAT16.reset(token)


def at_the_runs_precision(layers: Callable[[Any], Tensor], inputs: Any, device: torch.device) -> Tensor:
    """The layers' float32 output."""
    if not IN_BFLOAT16.get() or torch.is_inference_mode_enabled():
        return layers(inputs)
    with torch.autocast(device.type, torch.bfloat16):
        return layers(inputs).float()
