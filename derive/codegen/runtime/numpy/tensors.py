"""The few things that each array library does in its own way, in NumPy."""

from typing import Any

import numpy as np

from derive.codegen.runtime.numpy.arrays import Array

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


def _positions(length: int, start: int = 0) -> Any:
    return np.arange(start, start + length, dtype=np.float64)


def _filled(shape: Any, value: float) -> Any:
    return np.full(shape, value)


def _permuted(array: Any, *order: int) -> Any:
    return array.transpose(order)


def _sum(terms: Any, axis: int, weight: float = 1.0) -> Any:
    return np.add.reduce(terms if weight == 1 else terms * weight, axis)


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
