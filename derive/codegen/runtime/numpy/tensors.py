"""Sums, products and look-ups for which NumPy's plain way is slow, or adds term after term."""

from typing import Any

import numpy as np

from derive.codegen.runtime.numpy.arrays import _BLOCK, _ONES
from derive.codegen.runtime.shared.conversion import Array

_RUN = 32


def _as_numbers(entries: Array) -> Array:
    """With labels as -1.0 and +1.0."""
    if entries.dtype.kind == "b":
        entries = entries.view(np.int8) - (~entries).view(np.int8)
    return np.asarray(entries, np.float64)


def _sum(terms: Array, axis: int) -> Any:
    """For short rows, a product with ones is several times quicker than a sum."""
    is_short = terms.ndim == 2 and axis == 1 and terms.shape[1] <= len(_ONES)
    return terms @ _ONES[: terms.shape[1]] if is_short else np.add.reduce(terms, axis)


def _sum_of_others(weights: Any, axis: int) -> Any:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    if weights.shape[axis] > 32 and (others := _sum(weights, axis) - 1).min() > 0.25:
        return others
    top = np.floor(weights)
    ties = _sum(top, axis) - 1
    return ties + _sum(np.subtract(weights, top, top), axis)


def _overwritten(rows: Any, positions: Any, entries: Any) -> Any:
    """`rows`, a new array, with one entry of each row replaced."""
    rows = rows if rows.flags.forc else rows.copy()
    rows.ravel("K")[_flat_places(rows, positions)] = entries
    return rows


def _picked(rows: Any, positions: Any) -> Any:
    """One entry of each row."""
    rows = rows if rows.flags.forc else rows.copy()
    return rows.ravel("K")[_flat_places(rows, positions)]


def _is_large_slice(array: Array) -> bool:
    """Whether reshaping may copy it, and a sweep takes it in several blocks."""
    return array.size > 8 * _BLOCK and not array.flags.c_contiguous


def _flat_places(rows: Array, positions: Array) -> Any:
    """One index into memory is twice as quick as a pair."""
    down, across = (rows.shape[1], 1) if rows.flags.c_contiguous else (1, len(rows))
    return np.arange(0, down * len(rows), down) + (positions * across).astype(np.intp)


def _matmul(left: Any, right: Any) -> Any:
    if left.shape[-2] == right.shape[-1] == 1 and left.ndim > 2:
        return np.einsum("...ab,...bc->...ac", left, right)  # quicker for many short rows
    return left @ right


def _dot_in_runs(left: Array, right: Array) -> Any:
    """left.T @ right. A matrix product adds term after term, so its error grows with their number.

    It is given short runs of them, and those are added in pairs.
    """
    shape = left.shape[1:] + right.shape[1:]
    run = max(_RUN, min(shape)) if len(shape) > 1 else _RUN
    runs, left_over = divmod(len(left), run)
    if runs < 2:
        return left.T @ right
    whole = runs * run
    first, second = left[:whole].reshape(runs, run, -1), right[:whole].reshape(runs, run, -1)
    sums = first.swapaxes(1, 2) @ second
    while len(sums) > 1:
        half = len(sums) // 2
        sums[:half] += sums[-half:]
        sums = sums[:-half]
    total = sums.reshape(shape)
    return total + left[whole:].T @ right[whole:] if left_over else total.copy()


def _search(ascending: Any, values: Any, side: Any) -> Any:
    order = np.argsort(values)  # a search in order stays in the cache
    places = np.empty(len(values), np.intp)
    places[order] = np.searchsorted(ascending, values[order], side)
    return places
