"""U Vᵀ of a matrix U S Vᵀ: every singular value above 0.15% of its norm is moved to within 30% of 1."""

import functools
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.core.reducer import REDUCER, Group

# Each Newton-Schulz iteration maps a singular value x to a x + b x³ + c x⁵.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
# x (slope + Σ weight / (x² + shift)) is a least-squares fit to all five, over log x from 1e-4 to 1.
_SLOPE, _FRACTIONS = 1.094, ((7.5e-3, 1.43e-5), (0.1243, 5.74e-3))
_TINY = 1e-24
_ROUNDING_PER_COLUMN = 2e-10  # the most that it lowers an eigenvalue of the Gram matrix, whose trace is 1
_WORTH_SHARING = 256 * 256  # numbers
_ALONE = Group()


def by_iterations(matrices: Tensor) -> Tensor:
    """Of [..., rows, columns] matrices, by products alone, which suits a GPU and bfloat16.

    For a long matrix, the iterations run on its small Gram matrix, and touch the long side only twice.
    For one that is nearly square, it is cheaper to apply each iteration at once.
    """
    *_, rows, columns = matrices.shape
    if rows > columns:
        return by_iterations(matrices.mT).mT
    a, b = _diagonals(rows, matrices.dtype, matrices.device)
    # In bfloat16, rounding gives the Gram matrix negative eigenvalues, which five iterations would blow up.
    on_the_gram = (2, 3) if matrices.dtype is torch.bfloat16 else (_ITERATIONS,)
    for turn, iterations in enumerate(on_the_gram if columns > 1.5 * rows else (1,) * _ITERATIONS):
        gram = matrices @ matrices.mT
        product: Any = None
        if not turn:  # to a norm of 1, whose square is the trace
            scale = (gram.diagonal(0, -2, -1).sum(-1)[..., None, None] + _TINY) ** -0.5
            gram *= scale * scale
        for remaining in range(iterations - 1, -1, -1):
            factor = (gram @ (gram * _C).add_(b)).add_(a)
            product = factor if product is None else factor @ product
            if remaining:
                gram = factor @ gram @ factor
        matrices = (product if turn else scale * product) @ matrices
    return matrices


@functools.cache
def _diagonals(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """a I and b I."""
    return (torch.tensor([_A, _B])[:, None, None] * torch.eye(size)).to(device, dtype)


def by_inverses(tensor: Tensor) -> Tensor:
    """Of a float32 [rows, columns] matrix on the CPU, where it takes a third to two thirds of the time.

    Replicas all have the same matrix. Of a large one, each takes some of the columns and of the inverses.
    """
    from scipy.linalg import blas

    if tensor.shape[0] > tensor.shape[1]:
        return by_inverses(tensor.T).T
    group = REDUCER.group if REDUCER.group.shares_memory and tensor.numel() >= _WORTH_SHARING else _ALONE
    whole = tensor.numpy().T  # LAPACK reads columns, and only one triangle of what is symmetric
    own = slice(group.rank * len(whole) // group.size, (group.rank + 1) * len(whole) // group.size)
    gram = _summed(blas.ssyrk(1, whole[own], trans=True, lower=True), group)
    squared_norm, identity = float(gram.trace()) + _TINY, _identity(len(gram))
    gram /= squared_norm
    factor = _SLOPE / group.size * identity
    for weight, shift in _FRACTIONS[group.rank :: group.size]:
        factor += weight * _inverse(gram + max(shift, _ROUNDING_PER_COLUMN * len(whole)) * identity)
    result = blas.ssymm(squared_norm**-0.5, _summed(factor, group), whole[own], side=1, lower=True)
    if group.size > 1:
        result, part = np.zeros(whole.shape, np.float32, "F"), result
        result[own] = part
    return torch.from_numpy(_summed(result, group).T)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """From the lower triangle of a positive definite matrix to that of its inverse."""
    from scipy.linalg import blas, lapack

    cholesky, _ = lapack.spotrf(matrix, lower=True, overwrite_a=True, clean=False)
    if len(matrix) > 256:  # below, LAPACK's own routine is the slower
        return lapack.spotri(cholesky, lower=True, overwrite_c=True)[0]
    return blas.ssyrk(1, blas.strsm(1, cholesky, _identity(len(matrix)), lower=True), trans=True, lower=True)


def _summed(array: np.ndarray, group: Group) -> np.ndarray:
    if group.size > 1:
        group.sum_in_place(torch.from_numpy(array.T).view(-1))
    return array


@functools.cache
def _identity(size: int) -> np.ndarray:
    return np.eye(size, dtype=np.float32, order="F")


def one_thread() -> AbstractContextManager[object]:
    """For `by_inverses`. More threads would spin on other replicas' cores, and change the rounding."""
    return _libraries().limit(limits=1)


@functools.cache
def _libraries() -> Any:
    """Imported late, since only a run that learns with Muon should wait for it."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
