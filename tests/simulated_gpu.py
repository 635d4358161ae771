"""A device that computes on the CPU, and is as strict as a GPU: tensors do not mix, and transfers count."""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
DEVICE, CPU = torch.device("meta"), torch.device("cpu")
_INDEXING = (
    aten.index,
    aten.index_put_,
    aten.index_put,
    aten._index_put_impl_,
)  # their indices may be anywhere
_READING = aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.nonzero, aten.masked_select, aten.equal


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        assert values.dtype != torch.float64, "Apple's GPUs have no float64"
        with torch.inference_mode(False):
            tensor = cls._make_wrapper_subclass(
                cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
            )
        tensor.values_on_host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise AssertionError(f"{function} is called outside SimulatedGpu")

    def tolist(self):
        return self.cpu().tolist()


def _mapped(function, value):
    """Over the tensors in it. torch's own pytrees take several times as long as a small operation."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return type(value)([_mapped(function, each) for each in value])
    if isinstance(value, dict):
        return {key: _mapped(function, each) for key, each in value.items()}
    return value


class SimulatedGpu(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False  # its guard imports the compiler, which takes seconds

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, kind = dict(kwargs or {}), function.overloadpacket
        tensors = []
        _mapped(tensors.append, (args, kwargs))
        there = [each for each in tensors if isinstance(each, OnDevice)]
        if not there and kwargs.get("device") != DEVICE:
            return function(*args, **kwargs)
        with self:  # such as `to`, which inference mode leaves whole
            if (result := function.decompose(*args, **kwargs)) is not NotImplemented:
                return result

        stays = kwargs.get("device") in (None, DEVICE) and (
            kind != aten.copy_ or isinstance(args[0], OnDevice)
        )
        by_mask = kind in _INDEXING and any(
            isinstance(each, OnDevice) and each.dtype == torch.bool for each in args[1]
        )
        if not stays or kind in _READING or by_mask:
            self.counts["reads"] += 1
        elif kind in (aten._to_copy, aten.copy_):
            self.counts["writes"] += len(there) < len(tensors)
        elif kind not in _INDEXING or not isinstance(args[0], OnDevice):
            assert all(isinstance(each, OnDevice) or not each.ndim for each in tensors), (
                f"{function} mixes devices"
            )

        given = {id(each.values_on_host): each for each in there}
        args, kwargs = _mapped(lambda each: getattr(each, "values_on_host", each), (args, kwargs))
        result = function(*args, **kwargs | ({"device": CPU} if "device" in kwargs else {}))
        if not stays:
            return result
        return _mapped(
            lambda each: (
                given[id(each)] if id(each) in given and function._schema.is_mutable else OnDevice(each)
            ),
            result,
        )
