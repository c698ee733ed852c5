"""Sums, products and look-ups along the dimensions of an array."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import (
    _as_indices,
    _as_written,
    _counting,
    _floats,
    _kind,
    _where,
    _xp,
)


def _as_numbers(entries: Any) -> Any:
    """With labels as -1.0 and +1.0."""
    return _signs(entries) if _kind(entries) == "b" else _floats(entries)


def _signs(labels: Any) -> Any:
    return 2 * _floats(labels) - 1


def _positions(length: int, start: int = 0) -> Any:
    return _floats(_counting(length)) + start


def _filled(shape: Any, value: float) -> Any:
    return _xp.broadcast_to(_floats(value), shape)


def _sum(terms: Any, axis: int) -> Any:
    return terms.sum(axis)


def _sum_of_others(weights: Any, axis: int) -> Any:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    top = _xp.floor(weights)
    return _as_written(_sum(top, axis) - 1) + _sum(weights - top, axis)


def _largest(terms: Any, axis: int) -> Any:
    return _xp.amax(terms, axis)


def _overwritten(rows: Any, positions: Any, entries: Any) -> Any:
    """`rows`, a new array, with one entry of each row replaced."""
    return _where(positions[:, None] == _positions(rows.shape[1])[None], entries[:, None], rows)


def _overwritten_in_stack(rows: Any, positions: Any, entries: Any) -> Any:
    flat = rows.reshape(-1, rows.shape[-1]), positions.reshape(-1), entries.reshape(-1)
    return _overwritten(*flat).reshape(rows.shape)


class _Rows:
    """For a sweep: an array with its first dimensions as one, of which no copy is made whole."""

    def __init__(self, array: Any, count: int) -> None:
        self.array, self.leading = array, array.shape[:count]

    def __getitem__(self, block: slice) -> Any:
        places, indices = _counting(math.prod(self.leading))[block], list[Any]()
        for length in reversed(self.leading):
            places, indices = places // length, [places % length, *indices]
        return self.array[tuple(indices)]


def _as_rows(array: Any, count: int) -> Any:
    """With its first `count` dimensions as one."""
    if _is_large_slice(array) and math.prod(array.shape[:count]) > 64 and array.ndim > count:
        return _Rows(array, count)
    return array.reshape(-1, *array.shape[count:])


def _is_large_slice(array: Any) -> bool:
    """Whether reshaping may copy it, and a sweep takes it in several blocks."""
    return False


def _picked(rows: Any, positions: Any) -> Any:
    """One entry of each row."""
    return _xp.take_along_axis(rows, _as_indices(positions)[:, None], 1)[:, 0]


def _matmul(left: Any, right: Any) -> Any:
    """Of matrices, or stacks of them."""
    return left @ right


def _dot(left: Any, right: Any) -> Any:
    """Of matrices or vectors."""
    rows = left if left.ndim > 1 else left[None]
    columns = right if right.ndim > 1 else right[:, None]
    return _floats(_matmul(rows, columns).reshape((*left.shape[:-1], *right.shape[1:])))


def _dot_in_runs(left: Any, right: Any) -> Any:
    """left.T @ right, whose sum over samples a target may take in runs, to keep its digits."""
    return _dot(left.T if left.ndim > 1 else left, right)


def _search(ascending: Any, values: Any, side: Any) -> Any:
    return _xp.searchsorted(ascending, values, side=side)
