"""Passes that read only a class's members, in blocks that stay in the cache."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from derive.codegen.runtime.numpy.arrays import _BLOCK, _blocks
from derive.codegen.runtime.numpy.results import _defined, _float_type
from derive.codegen.runtime.numpy.tensors import _as_numbers, _dot_in_runs
from derive.codegen.runtime.shared.batches import _block_rows
from derive.codegen.runtime.shared.conversion import Array

# Rows shorter than this are stored column by column, where NumPy's inner loops are long.
_SHORT_ROW = 48


class _Members(NamedTuple):
    """The samples at which `mask` equals `wanted`; with no mask, all of them."""

    mask: Array | None
    wanted: bool
    size: int
    found: dict[tuple[int, int], Array]

    @property
    def length(self) -> int:
        """Of an array that holds only them."""
        return self.size

    def indices(self, block: slice) -> Array:
        """Their places within a block. Taking by index is faster than by mask."""
        key = block.start, block.stop
        if key in self.found:
            return self.found[key].astype(np.intp, copy=False)
        assert self.mask is not None
        places = (self.mask[block] if self.wanted else ~self.mask[block]).nonzero()[0]
        # The search costs more than the arithmetic, so it is kept, in little memory.
        self.found[key] = places.astype(np.uint16) if block.start else places
        return places

    def read(self, column: Array, block: slice) -> Array:
        """Their entries of a block of a flat column, in float64."""
        values = column[block] if self.mask is None else column[block][self.indices(block)]
        return values.astype(np.float64, copy=False)


def _everyone(length: int) -> _Members:
    return _Members(None, True, length, {})


def _selected(labels: Array, wanted: bool) -> _Members:
    count = int(np.count_nonzero(labels))
    return _Members(labels, wanted, count if wanted else len(labels) - count, {})


def _take(array: Array, members: _Members) -> Array:
    return array[members.mask == members.wanted]


def _put(values: Array, members: _Members) -> Array:
    """The members' rows in their places in the batch, with 0 for the other samples."""
    assert members.mask is not None
    array = np.zeros((len(members.mask), *values.shape[1:]))
    array[members.mask == members.wanted] = values
    return array


def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Array, ...],
    members: _Members,
    kinds: tuple[Any, ...],
    like: Any = None,
    *,
    rows: int = 0,
    add: Callable[[Array], Any] = np.add.reduce,
) -> list[Any]:
    """Apply `terms` to the members' entries of columns, block by block, and combine its results.

    For each result, `kinds` says how: as its "sum", "mean" or "max"; for a function, as the sum of
    what that makes of the result's two parts in each block; or row by row, to "keep" or, for
    "each", to return with the shape and dtype of its `like`. Matrices come with the `rows` of a
    block, and a way to `add` them.
    """
    length, left = members.size if members.mask is None else len(members.mask), members.size
    if not rows:  # half a block, since a formula makes many temporaries
        rows, arrays = _BLOCK // 2, tuple([x if x.ndim == 1 else x.reshape(-1) for x in arrays])
    likes = iter(like if isinstance(like, tuple) else (like,) * len(kinds))
    results: list[Any] = [None] * len(kinds)
    parts: dict[int, Any] = {}  # each fold's totals so far, and the rows of each other result
    for block in _blocks(length, rows):
        entries = arrays if length <= rows else [array[block] for array in arrays]
        count = min(block.stop, length) - block.start
        if members.mask is not None:
            indices = members.indices(block)
            entries, count = [entry[indices] for entry in entries], len(indices)
        if not count:
            continue
        left -= count
        for k, term in enumerate(terms(*map(_as_numbers, entries))):
            if (kind := kinds[k]) not in ("each", "keep"):
                total = _block_total(kind, term, count, members.size, add)
                results[k] = _merge(parts.setdefault(k, []), total, kind, every=not left)
                continue
            if not block.start:
                own = next(likes) if kind == "each" else None
                dtype = np.float64 if own is None else _float_type(own)
                parts[k] = np.empty((length, *getattr(term, "shape", ())[1:]), dtype)
                results[k] = parts[k] if own is None else parts[k].reshape(own.shape)
            parts[k][block] = _defined(term) if kind == "each" else term
    return results


def _sweep_rows(
    terms: Callable[..., Any], *parts: Any, widths: Any, like: Any = None, products: bool = False
) -> list[Any]:
    """A sweep in which each sample has rows of these `widths`."""

    def by_column(*entries: Array) -> Any:
        return terms(*map(np.asfortranarray, entries))

    def add(x: Array) -> Any:  # down columns, NumPy would add term after term
        if x.ndim == 1:
            return np.add.reduce(x)
        return _dot_in_runs(x.reshape(len(x), -1), np.ones(len(x))).reshape(x.shape[1:])

    rows = min(_BLOCK // 2, _block_rows(widths, (8 if products else 3) * _BLOCK, products))
    is_short = not products and max(widths) < _SHORT_ROW
    arrays, members, kinds = parts
    own = by_column if is_short else terms
    return _sweep(own, arrays, members, kinds, like=like, rows=rows, add=add)


def _block_total(kind: Any, terms: Any, count: int, size: int, add: Callable[..., Any]) -> Any:
    """What one block adds to a fold over `size` samples."""
    if callable(kind):
        return kind(*terms)
    if not getattr(terms, "ndim", 0):
        terms = np.full(count, terms)
    if kind == "max":
        return np.maximum.reduce(terms)
    total = add(terms)
    if kind == "sum":
        return total
    in_range = np.isfinite(total).all() if total.ndim else math.isfinite(total)
    return total / size if in_range else np.add.reduce(terms / size)


def _merge(parts: list[tuple[int, Any]], part: Any, kind: Any, every: bool) -> Any:
    """Parts of equally many blocks are joined, which adds in pairs and keeps few of them."""
    blocks = 1
    while parts and (every or parts[-1][0] == blocks):
        other = parts.pop()[1]
        blocks, part = 2 * blocks, np.maximum(other, part) if kind == "max" else other + part
    parts.append((blocks, part))
    return part
