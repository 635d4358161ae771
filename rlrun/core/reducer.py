"""Every gradient and running statistic passes through `REDUCER`, so that replicas cannot drift apart.

A replica is a process that plays a share of the envs. All replicas must make the same calls in the same
order, so no call may depend on what one of them has seen. Today a run has one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from rlrun.core.records import Array

if TYPE_CHECKING:
    from torch import Tensor

Numbers = TypeVar("Numbers")  # a number, an array or a tensor


class Reducer:
    def sum(self, own: Numbers) -> Numbers:
        return own

    def max(self, own: Numbers) -> Numbers:
        return own

    def concatenate(self, own: Array) -> Array:
        return own

    def average(self, gradients: list[Tensor]) -> None:
        """In place."""


REDUCER = Reducer()
