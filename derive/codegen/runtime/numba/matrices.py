"""Factors of square matrices, for kernels. Each takes a stack, flattened to one dimension.

A routine that can refuse its matrix returns a tuple, whose last item says whether all is well.
"""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.compiling import _routine

_EPSILON = 2.0**-52


@_routine
def _stacked(array: Any, rows: int, count: int) -> Any:
    return array.reshape((count, rows, array.size // (count * rows)))


@_routine
def _matrices(matrix: Any) -> Any:
    rows = matrix.shape[-1]
    return _stacked(matrix, rows, matrix.size // rows**2)


@_routine
def _symmetric(matrix: Any, given: Any = None) -> Any:
    """It may miss by half the digits of the precision that it was `given` in."""
    share = (
        _EPSILON**0.5 if given is None else max(_EPSILON, 2.0 ** (9 - 8 * given.itemsize)) ** 0.5
    )
    for one in _matrices(matrix):
        for i in range(len(one)):
            for j in range(i):
                scale = abs(one[i, j]) + math.sqrt(abs(one[i, i])) * math.sqrt(abs(one[j, j]))
                if not abs(one[i, j] - one[j, i]) <= share * scale:
                    return (False,)
    return (True,)


@_routine
def _definite_factor(matrix: Any) -> Any:
    """Cholesky's. A pivot that is no larger than the rounding in it counts as zero."""
    stack = _matrices(matrix)
    lower, rows = np.empty_like(stack), stack.shape[1]
    for k in range(len(stack)):
        try:
            lower[k] = np.linalg.cholesky(stack[k])
        except Exception:
            return lower, False
        for i in range(rows):
            if not lower[k, i, i] ** 2 > 2 * rows * _EPSILON * stack[k, i, i]:
                return lower, False
    return lower, True


@_routine
def _log_diagonals(stack: Any) -> Any:
    totals = np.zeros(len(stack))
    for k in range(len(stack)):
        for i in range(stack.shape[1]):
            totals[k] += np.log(abs(stack[k, i, i]))
    return totals


@_routine
def _definite_log_determinant(factor: Any) -> Any:
    return 2 * _log_diagonals(factor[0])


@_routine
def _substitute(triangle: Any, columns: Any, forwards: bool, unit: bool) -> None:
    """Solves in place. Going forwards it reads the lower half, and otherwise the upper."""
    rows, width = columns.shape
    for turn in range(rows):
        i = turn if forwards else rows - 1 - turn
        for j in range(i) if forwards else range(i + 1, rows):
            weight = triangle[i, j]
            for c in range(width):
                columns[i, c] -= weight * columns[j, c]
        for c in range(0 if unit else width):
            columns[i, c] /= triangle[i, i]


@_routine
def _definite_solution(factor: Any, right: Any) -> Any:
    lower = factor[0]
    columns = _stacked(right.copy(), lower.shape[1], len(lower))
    for k in range(len(lower)):
        _substitute(lower[k], columns[k], True, False)
        _substitute(lower[k].T, columns[k], False, False)
    return columns


@_routine
def _definite_inverse(factor: Any) -> Any:
    inverse = np.empty_like(factor[0])
    for k in range(len(inverse)):
        half = np.linalg.inv(factor[0][k])
        inverse[k] = half.T @ half
    return inverse


@_routine
def _general_factors(matrix: Any) -> Any:
    """Both factors in one array, and for each row the one that it was swapped with."""
    stack = _matrices(matrix.copy())
    rows = stack.shape[1]
    swaps = np.empty((len(stack), rows), np.int64)
    for k in range(len(stack)):
        both = stack[k]
        for i in range(rows):
            swaps[k, i] = i + np.argmax(np.abs(both[i:, i]))
            _swap(both, i, swaps[k, i])
            for below in range(i + 1, rows if both[i, i] else 0):
                both[below, i] = weight = both[below, i] / both[i, i]
                for j in range(i + 1, rows):
                    both[below, j] -= weight * both[i, j]
    return stack, swaps, True


@_routine
def _swap(array: Any, first: int, second: int) -> None:
    for j in range(array.shape[1]):
        array[first, j], array[second, j] = array[second, j], array[first, j]


@_routine
def _nonsingular(factors: Any) -> Any:
    """A pivot that is no larger than the rounding in it counts as zero."""
    holds = True
    for both in factors[0]:
        for i in range(len(both)):
            cancelled = 0.0
            for j in range(i):
                cancelled += abs(both[i, j] * both[j, i])
            holds &= abs(both[i, i]) > 4 * len(both) * _EPSILON * cancelled
    return factors[0], factors[1], holds


@_routine
def _general_log_determinant(factors: Any) -> Any:
    """Of the determinant's absolute value."""
    return _log_diagonals(factors[0])


@_routine
def _general_sign(factors: Any) -> Any:
    stack, swaps, _ = factors
    signs = np.ones(len(stack))
    for k in range(len(stack)):
        for i in range(stack.shape[1]):
            signs[k] *= np.sign(stack[k, i, i]) * (1 if swaps[k, i] == i else -1)
    return signs


@_routine
def _general_solution(factors: Any, right: Any, transposed: bool = False) -> Any:
    stack, swaps, _ = factors
    rows = stack.shape[1]
    columns = _stacked(right.copy(), rows, len(stack))
    for k in range(len(stack)):
        if transposed:
            _substitute(stack[k].T, columns[k], True, False)
            _substitute(stack[k].T, columns[k], False, True)
            for i in range(rows - 1, -1, -1):
                _swap(columns[k], i, swaps[k, i])
        else:
            for i in range(rows):
                _swap(columns[k], i, swaps[k, i])
            _substitute(stack[k], columns[k], True, True)
            _substitute(stack[k], columns[k], False, False)
    return columns


@_routine
def _general_inverse(factors: Any) -> Any:
    identity = np.zeros_like(factors[0])
    for i in range(identity.shape[1]):
        identity[:, i, i] = 1.0
    return _general_solution(factors, identity)
