"""Classes of a batch, and passes over them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from derive.codegen.runtime.numpy.arrays import _BLOCK, Array, _blocks
from derive.codegen.runtime.numpy.results import _defined, _float_type


class _Members:
    """The samples at which `mask` equals `wanted`; with no mask, all of them."""

    def __init__(self, mask: Array | None, wanted: bool, size: int) -> None:
        self.mask, self.wanted, self.size = mask, wanted, size
        self._found: dict[tuple[int, int], Array] = {}

    def indices(self, block: slice) -> Array:
        """Their places within a block. Taking by index is faster than by mask."""
        key = block.start, block.stop
        if key in self._found:
            return self._found[key].astype(np.intp, copy=False)
        assert self.mask is not None
        places = (self.mask[block] if self.wanted else ~self.mask[block]).nonzero()[0]
        # The search costs more than the arithmetic, so it is kept, in little memory.
        self._found[key] = places.astype(np.uint16) if block.start else places
        return places

    def read(self, column: Array, block: slice) -> Array:
        """Their entries of a block of a flat column, in float64."""
        values = column[block] if self.mask is None else column[block][self.indices(block)]
        return values.astype(np.float64, copy=False)


def _everyone(array: Array) -> _Members:
    return _Members(None, True, len(array))


def _members(*conditions: tuple[str, Array, int]) -> _Members:
    """The samples that meet each condition (name, labels, -1 or +1)."""
    mask, wanted = conditions[0][1], conditions[0][2] > 0
    for _, labels, value in conditions[1:]:
        mask, wanted = (mask == wanted) & (labels == (value > 0)), True
    count = int(np.count_nonzero(mask))
    size = count if wanted else len(mask) - count
    if not size:
        classes = (f"{name} is {'positive' if y > 0 else 'negative'}" for name, _, y in conditions)
        raise ValueError(f"a class is absent: there is no sample where {' and '.join(classes)}")
    return _Members(mask, wanted, size)


def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Array, ...],
    members: _Members,
    kinds: tuple[str, ...],
    like: Array | None = None,
) -> list[Any]:
    """Apply `terms` to `arrays` block by block, and keep each result's "mean", "max" or "each".

    Labels reach `terms` as -1.0 and +1.0. An "each" result has the shape and dtype of `like`.
    """
    length = members.size if members.mask is None else len(members.mask)
    dtype = np.float64 if like is None else _float_type(like)
    kept: list[Any] = [np.empty(length, dtype) if kind == "each" else [] for kind in kinds]
    flat = [array.reshape(-1) for array in arrays]
    # Half blocks, since a formula makes many temporaries.
    for block in _blocks(length, _BLOCK // 2):
        entries = [array[block] for array in flat]
        count = min(block.stop, length) - block.start
        if members.mask is not None:
            indices = members.indices(block)
            entries, count = [entry[indices] for entry in entries], len(indices)
        if not count:
            continue
        for kind, store, term in zip(kinds, kept, terms(*map(_as_numbers, entries)), strict=True):
            if kind == "each":
                store[block] = _defined(term)
            elif kind == "max":
                store.append(np.maximum.reduce(term, axis=None))
            else:
                store.append(_share_of_mean(term, count, members.size))
    for k, kind in enumerate(kinds):
        if kind != "each":
            kept[k] = (np.maximum if kind == "max" else np.add).reduce(kept[k])
        elif like is not None:
            kept[k] = kept[k].reshape(like.shape)
    return kept


def _as_numbers(entries: Array) -> Array:
    if entries.dtype != bool:
        return entries.astype(np.float64, copy=False)
    signs = entries.view(np.int8)
    return (signs + signs - 1).astype(np.float64)


def _share_of_mean(terms: Any, count: int, size: int) -> Any:
    if not getattr(terms, "ndim", 0):
        return terms * (count / size)
    total = np.add.reduce(terms)  # pairwise, so the error does not grow with the count
    return total / size if math.isfinite(total) else np.add.reduce(terms / size)


def _grid(points: int) -> Array:
    return np.arange(1.0, points + 1)


def _grid_mean(terms: Any) -> Any:
    return _share_of_mean(terms, np.size(terms), np.size(terms))


def _grid_max(terms: Any) -> Any:
    return np.max(terms)


def _average(at_point: Callable[[float], Any], points: int) -> list[Any]:
    """The means of a function's results at 1, 2, ..., points, without keeping them all."""
    totals: list[Any] = []
    for index in _grid(points):
        results = at_point(index)
        totals = totals or [np.zeros(np.shape(result)) for result in results]
        for total, result in zip(totals, results, strict=True):
            total += result
    for total in totals:
        total /= points
    return [t.astype(np.result_type(r), copy=False) for t, r in zip(totals, results, strict=True)]
