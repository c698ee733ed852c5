"""A quicker pass over a large batch on the CPU, for terms in which nothing can cancel."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from types import CellType, FunctionType
from typing import Any

import numpy as np

from derive.codegen.runtime.indexed import _likes
from derive.codegen.runtime.numpy.arrays import Array, _blocks
from derive.codegen.runtime.numpy.batches import _sweep as _host_sweep

# The type that such terms are worked out in, while their formula runs.
_TERM_TYPE: ContextVar[Any] = ContextVar("term type", default=None)
# In a smaller batch the arithmetic is little of the time, and stays in float64.
_LARGE_BATCH = 4096
_BLOCK_BYTES = 2**17


def _cpu_sweep(
    terms: Any, arrays: tuple[Array, ...], members: Any, kinds: tuple[Any, ...], **options: Any
) -> list[Any]:
    dtype = _TERM_TYPE.get()
    is_plain = arrays and members.mask is None and {"sum", "mean", "each"}.issuperset(kinds)
    if dtype and is_plain and members.size >= _LARGE_BATCH:
        try:
            return _sweep_in_range(terms, arrays, kinds, options.get("like"), np.dtype(dtype))
        except ArithmeticError:
            pass
    return _host_sweep(terms, arrays, members, kinds, **options)


@np.errstate(all="raise")
def _sweep_in_range(
    terms: Any, arrays: tuple[Array, ...], kinds: tuple[Any, ...], like: Any, dtype: Any
) -> list[Any]:
    """Raises if any step leaves the normal numbers of `dtype`, so no result needs a scan."""
    flat, size = [array.reshape(-1) for array in arrays], len(arrays[0])
    terms = _with_weak_numbers(terms) if dtype == np.float32 else terms
    kept: list[Any] = [np.empty(size, dtype) if kind == "each" else [] for kind in kinds]
    for block in _blocks(size, _BLOCK_BYTES // dtype.itemsize):
        entries = [_signed(array[block]).astype(dtype, copy=False) for array in flat]
        for store, term in zip(kept, terms(*entries), strict=True):
            if not isinstance(store, list):
                store[block] = term
            elif isinstance(term, np.ndarray) and term.ndim:
                store.append(float(np.add.reduce(term)))
            else:
                store.append(float(term) * len(entries[0]))
    likes = _likes(kinds, like)
    for k, kind in enumerate(kinds):
        if kind != "each":
            kept[k] = np.float64(math.fsum(kept[k]) / (size if kind == "mean" else 1))
        elif likes[k] is not None:
            kept[k] = kept[k].reshape(likes[k].shape)
    return kept


def _signed(entries: Array) -> Array:
    if entries.dtype != bool:
        return entries
    signs = entries.view(np.int8)
    return signs + signs - 1


def _with_weak_numbers(terms: Any) -> Callable[..., Any]:
    """`terms`, with Python's floats for the NumPy floats that it holds, which would widen it."""
    cells = list(terms.__closure__ or ())
    for k, cell in enumerate(cells):
        if isinstance(number := cell.cell_contents, float):
            if number and not 1e-18 < abs(number) < 1e18:
                raise FloatingPointError
            cells[k] = CellType(float(number))
    return FunctionType(terms.__code__, terms.__globals__, closure=tuple(cells))
