"""The few things that each array library does in its own way, in NumPy."""

from typing import Any

import numpy as np

from derive.codegen.runtime.torch.host.arrays import _ONES, Array

_RUN = 32


def _wide(value: Any) -> Any:
    return np.asarray(value, np.float64)[()]


def _as_numbers(entries: Array) -> Array:
    """In float64, with labels as -1.0 and +1.0."""
    if entries.dtype != bool:
        return entries.astype(np.float64, copy=False)
    signs = entries.view(np.int8)
    return (signs + signs - 1).astype(np.float64)


def _as_indices(positions: Any) -> Any:
    return np.asarray(positions, np.intp)


def _counting(length: int) -> Any:
    return np.arange(length)


def _positions(length: int, start: int = 0) -> Any:
    return np.arange(start, start + length, dtype=np.float64)


def _filled(shape: Any, value: float) -> Any:
    return np.full(shape, value)


def _permuted(array: Any, *order: int) -> Any:
    return array.transpose(order)


def _row_sums(terms: Array, axis: int) -> Any:
    """For short rows, a product with ones is several times quicker than a sum."""
    is_short = terms.ndim == 2 and axis == 1 and terms.shape[1] <= len(_ONES)
    return terms @ _ONES[: terms.shape[1]] if is_short else np.add.reduce(terms, axis)


def _sum(terms: Any, axis: int, weight: float = 1.0) -> Any:
    return _row_sums(terms if weight == 1 else terms * weight, axis)


def _sum_of_others(weights: Any, axis: int) -> Any:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    if weights.shape[axis] > 32 and (others := _row_sums(weights, axis) - 1).min() > 0.25:
        return others
    top = np.floor(weights)
    ties = _row_sums(top, axis) - 1
    return ties + _row_sums(np.subtract(weights, top, top), axis)


def _overwritten(rows: Any, positions: Any, entries: Any) -> Any:
    """`rows`, a new array, with one entry of each row replaced."""
    rows = rows if rows.flags.forc else rows.copy()
    rows.ravel("K")[_flat_places(rows, positions)] = entries
    return rows


def _picked(rows: Any, positions: Any) -> Any:
    """One entry of each row."""
    rows = rows if rows.flags.forc else rows.copy()
    return rows.ravel("K")[_flat_places(rows, positions)]


def _flat_places(rows: Array, positions: Array) -> Any:
    """One index into memory is twice as quick as a pair."""
    down, across = (rows.shape[1], 1) if rows.flags.c_contiguous else (1, len(rows))
    return np.arange(0, down * len(rows), down) + (positions * across).astype(np.intp)


def _largest(terms: Any, axis: int) -> Any:
    return np.maximum.reduce(terms, axis)


def _dot(left: Any, right: Any) -> Any:
    return left @ right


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


def _scattered(values: Any, positions: Any, length: int) -> Any:
    """The sum of the rows that belong at each position."""
    if values.ndim == 1:
        return np.bincount(_as_indices(positions), values, length)
    total = np.zeros((length, *values.shape[1:]))
    np.add.at(total, _as_indices(positions), values)
    return total


def _argsort(keys: Any) -> Any:
    return np.argsort(keys)


def _search(ascending: Any, values: Any, side: Any) -> Any:
    order = np.argsort(values)  # a search in order stays in the cache
    places = np.empty(len(values), np.intp)
    places[order] = np.searchsorted(ascending, values[order], side)
    return places


def _cumulative_max(values: Any) -> Any:
    return np.maximum.accumulate(values)


def _decayed_sums(terms: Any, decay: Any) -> Any:
    """In place, terms[k] += decay[k] * terms[k - 1] for each k in turn, but added in pairs."""
    if len(terms) > 1:
        terms[1::2] += decay[1::2] * terms[:-1:2]
        _decayed_sums(terms[1::2], decay[1::2] * decay[:-1:2])
        terms[2::2] += decay[2::2] * terms[1:-1:2]
    return terms
