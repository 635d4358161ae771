"""Every gradient and running statistic passes through `REDUCER`, so that replicas cannot drift apart.

A replica is a process that plays a share of the envs. All replicas must make the same calls in the same
order, so no call may depend on what one of them has seen. Each gets the same bits back.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rlrun.core.records import Array
from rlrun.core.seeding import derive_rng

if TYPE_CHECKING:
    from torch import Tensor

Value = TypeVar("Value")


class Group:
    """The replicas of a run, as one of them reaches the others. This one is alone."""

    rank, size = 0, 1
    shares_memory = False  # a sum then costs less than a product of matrices

    def exchange(self, own: Value) -> list[Value]:
        """Every replica's, in the order of their ranks."""
        return [own]

    def announce(self, message: Any) -> Any:
        """The leader's message. The leader need not wait for the others."""
        return self.exchange(message)[0]

    def sum_in_place(self, numbers: Tensor) -> None:
        """Of a long float32 vector."""


class Reducer(threading.local):
    group = Group()

    @contextlib.contextmanager
    def over(self, group: Group) -> Iterator[None]:
        earlier, self.group = self.group, group
        try:
            yield
        finally:
            self.group = earlier

    def alone(self) -> contextlib.AbstractContextManager[None]:
        """For what the leader does while the others wait."""
        return self.over(Group())

    def share(self, total: int) -> int:
        """This replica's part of a batch or a buffer."""
        return -(-total // self.group.size)

    def own_rng(self, seed: int, *names: str) -> np.random.Generator:
        return derive_rng(seed, *names, *[self.group.rank] * bool(self.group.rank))

    def sum(self, own: Any) -> Any:
        """Of a number, an array or a tensor."""
        if self.group.size == 1:
            return own
        if hasattr(own, "new_tensor"):
            return own.new_tensor(sum(self.group.exchange(own.numpy(force=True))))
        return sum(self.group.exchange(own))

    def max(self, own: Any) -> Any:
        return max(self.group.exchange(own))

    def concatenate(self, own: Array, axis: int = 0) -> Array:
        return np.concatenate(self.group.exchange(own), axis)

    def average_gradients(self, weights: list[Tensor]) -> None:
        """A weight that only some replicas have used gets its gradient in all of them."""
        if self.group.size == 1:
            return
        import torch

        weights = [each for each in weights if each.requires_grad]
        unused = [each.grad is None for each in weights]
        grads = [torch.zeros_like(each) if each.grad is None else each.grad for each in weights]
        # Each is laid out like its weight, and is read in the order of its memory, which needs no copy.
        pieces = [each.as_strided([each.numel()], [1]) for each in grads]
        flat = torch.cat([*pieces, grads[0].new_tensor(unused)])
        self.group.sum_in_place(flat)
        flat.div_(self.group.size)
        shares, offset = flat[-len(grads) :].tolist() if any(unused) else [0] * len(grads), 0
        for weight, grad, share in zip(weights, grads, shares, strict=True):
            is_used = share < 1 - 0.5 / self.group.size
            weight.grad = flat.as_strided(grad.shape, grad.stride(), offset) if is_used else None
            offset += grad.numel()

    def follow_the_leader(self, tensors: list[Tensor]) -> None:
        """In place. For statistics that a user's module keeps by itself."""
        if self.group.size > 1 and tensors:
            for own, leaders in zip(
                tensors, self.group.exchange([each.cpu() for each in tensors])[0], strict=True
            ):
                own.copy_(leaders)


REDUCER = Reducer()
