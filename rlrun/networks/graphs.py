"""Replays a function's CUDA kernels as one graph. A small network's take less time than launching them.

A replay runs none of the function's Python. So the function must get all that changes as an argument, or from
tensors that change in place, and must read nothing back.
"""

import contextlib
import functools
import gc
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from rlrun.networks.policy import Policy

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Scalar = float | Tensor  # a float that is passed to a graphed function arrives as a tensor

# With "0", the same kernels are launched one by one.
GRAPHS_VARIABLE = "RLRUN_CUDA_GRAPHS"
_DEVICE_TYPE = "cuda"
# The first call makes an optimiser's moments, and a shape that is seldom seen would not repay its capture.
_CALLS_BEFORE_CAPTURE = 3
_MOST_GRAPHS = 16  # for one function

# Graphs share cuBLAS's workspace, which torch frees with any one of them. In a pool that they all share, it
# stays valid. They then overwrite each other's outputs, so a replay holds the lock until it has copied those.
_live_graphs: weakref.WeakSet[torch.cuda.CUDAGraph] = weakref.WeakSet()
_lock = threading.Lock()
_capture_stream = functools.cache(lambda device: torch.cuda.Stream(device))


def can_be_graphed(policy: Policy, *others: object) -> bool:
    """A user's encoder or subclass may run any Python."""
    is_ours = all(type(each).__module__.startswith("rlrun.") for each in (policy, *others))
    return policy.device.type == _DEVICE_TYPE and is_ours and not policy.encoder.own


def graphed(
    function: Callable[Arguments, Result], policy: Policy, *others: object
) -> Callable[Arguments, Result]:
    """`function` as it is, unless the objects that it works on allow a graph."""
    return _Graphed(function, policy.device) if can_be_graphed(policy, *others) else function


class _Graphed:
    """A call gives the same bits before and after its capture, so a resumed run may capture elsewhere."""

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function, self._device = function, device
        self._most = 0 if os.environ.get(GRAPHS_VARIABLE) == "0" else _MOST_GRAPHS
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _Graph] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        leaves = tree_leaves((arguments, keywords))
        key = tuple(map(_kind_of, leaves))
        if key not in self._graphs:
            if any(isinstance(each, Tensor) and each.is_cpu for each in leaves):  # a mask, which sets shapes
                return self._detached(arguments, keywords)
            self._calls[key] += 1
            with torch.inference_mode(False):
                own = tree_map(self._own_copy, (arguments, keywords))
            if self._calls[key] <= _CALLS_BEFORE_CAPTURE or len(self._graphs) >= self._most:
                return self._detached(*own)
            self._graphs[key] = _Graph(lambda: self._detached(*own), tree_leaves(own), self._device)
        return self._graphs[key].replay(leaves)

    def _detached(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Autograd's nodes are tied to a stream, and must not live on into a capture."""
        return tree_map_only(Tensor, Tensor.detach, self._function(*arguments, **keywords))

    def _own_copy(self, leaf: Any) -> Any:
        """Laid out alike in every call, because a library picks its kernel by that."""
        if isinstance(leaf, float):
            return torch.full((), leaf, device=self._device)
        return leaf.clone(memory_format=torch.contiguous_format) if isinstance(leaf, Tensor) else leaf


def _kind_of(leaf: Any) -> Hashable:
    """What all calls that share a graph have in common."""
    if isinstance(leaf, Tensor):
        return leaf.shape, leaf.dtype, leaf.is_cpu
    return float if isinstance(leaf, float) else leaf


class _Graph:
    def __init__(self, call: Callable[[], Any], inputs: list[Any], device: torch.device) -> None:
        self._inputs, self._graph = inputs, torch.cuda.CUDAGraph()
        has_grad = torch.is_grad_enabled()
        # Tensors that torch made for a capture in inference mode could not be used outside it.
        with _lock, torch.cuda.device(device), torch.inference_mode(False), torch.set_grad_enabled(has_grad):
            other = next(iter(_live_graphs), None)
            pool = other.pool() if other else None
            # "relaxed" lets the other thread of an overlapped run go on meanwhile.
            with _no_collections(), torch.cuda.graph(self._graph, pool, _capture_stream(device), "relaxed"):
                self._outputs = call()
            _live_graphs.add(self._graph)

    def replay(self, leaves: list[Any]) -> Any:
        for own, given in zip(self._inputs, leaves, strict=True):
            if isinstance(given, Tensor):
                own.copy_(given)
            elif isinstance(given, float):
                own.fill_(given)
        with _lock:
            self._graph.replay()
            return tree_map_only(Tensor, Tensor.clone, self._outputs)


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """To free an earlier run's graph would spoil the capture."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
