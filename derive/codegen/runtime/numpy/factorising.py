"""LAPACK's factorisations, for one matrix of a stack at a time. Each array target has these."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack


def _rounding_of(array: Any) -> float:
    return float(np.finfo(array.dtype if array.dtype.kind == "f" else float).eps)


def _for_each_matrix(function: Callable[..., Any], matrix: Any, *others: Any) -> Any:
    """`function` gives a tuple of arrays, and so does this."""
    if matrix.ndim == 2:
        return function(matrix, *others)
    each = (_for_each_matrix(function, *parts) for parts in zip(matrix, *others, strict=True))
    return tuple(map(np.stack, zip(*each, strict=True)))


def _cholesky(matrix: Any) -> Any:
    """The lower factor, which holds NaN where there is none."""

    def factor(one: Any) -> Any:
        upper, failure = lapack.dpotrf(one.T)  # the transpose is in LAPACK's own order
        return (upper.T * np.nan if failure else upper.T,)

    return _for_each_matrix(factor, matrix)[0]


def _cholesky_solve(lower: Any, right: Any) -> Any:
    return _for_each_matrix(lambda one, b: lapack.dpotrs(one.T, b)[:1], lower, right)[0]


def _definite_inverse(lower: Any) -> Any:
    def invert(one: Any) -> Any:
        inverse = lapack.dpotri(one.T)[0].T  # only its lower half
        np.fill_diagonal(inverse, inverse.diagonal() / 2)
        inverse += inverse.T
        return (inverse,)

    return _for_each_matrix(invert, lower)[0]


def _lu(matrix: Any) -> Any:
    """Both factors in one array, and for each row the one that it was swapped with."""
    return _for_each_matrix(lambda one: lapack.dgetrf(one)[:2], matrix)


def _lu_solve(factors: Any, right: Any, transposed: bool) -> Any:
    def solve(both: Any, swaps: Any, columns: Any) -> Any:
        return lapack.dgetrs(both, swaps, columns, trans=transposed)[:1]

    return _for_each_matrix(solve, *factors, right)[0]
