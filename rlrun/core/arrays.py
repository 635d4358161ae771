"""For code that serves NumPy's arrays and torch's tensors alike. It does not import torch."""

import sys
from typing import Any

import numpy as np

from rlrun.core.records import Array


def library_of(array: Any) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def on_host(array: Any) -> Array:
    return array.detach().cpu().numpy() if is_tensor(array) else array


def placed_like(array: Any, other: Any) -> Any:
    """As it is beside an array. Beside a tensor, a tensor on that device, with floats in float32."""
    if isinstance(other, np.ndarray) or not isinstance(array, np.ndarray):
        return array
    values = array.astype(np.float32) if array.dtype.kind == "f" else array
    return library_of(other).from_numpy(values).to(other.device)
