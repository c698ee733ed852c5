"""A quicker pass over a large batch on the CPU, for terms in which nothing can cancel."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from types import CellType, FunctionType
from typing import Any

import numpy as np

from derive.codegen.runtime.indexed import _likes
from derive.codegen.runtime.numpy.arrays import Array
from derive.codegen.runtime.numpy.batches import _sweep as _host_sweep
from derive.codegen.runtime.special.logistic import _log_sigmoid as _host_log_sigmoid
from derive.codegen.runtime.special.logistic import _sigmoid as _host_sigmoid
from derive.codegen.runtime.torch.device import _instead_of

# The type that such terms are worked out in, while their formula runs.
_TERM_TYPE: ContextVar[Any] = ContextVar("term type", default=None)
# Set while any overflow raises, so that a kernel need not look out for one.
_IN_RANGE: ContextVar[bool | None] = ContextVar("in range", default=None)
# In a smaller batch the arithmetic is little of the time, and stays in float64.
_LARGE_BATCH = 4096
_BLOCK_BYTES = 2**17


def _cpu_sweep(
    terms: Any, arrays: tuple[Array, ...], members: Any, kinds: tuple[Any, ...], **options: Any
) -> list[Any]:
    dtype = _TERM_TYPE.get()
    is_plain = arrays and members.mask is None and {"sum", "mean", "each"}.issuperset(kinds)
    if dtype and is_plain and members.size >= _LARGE_BATCH:
        token = _IN_RANGE.set(True)
        try:
            return _sweep_in_range(terms, arrays, kinds, options.get("like"), np.dtype(dtype))
        except ArithmeticError:
            pass
        finally:
            _IN_RANGE.reset(token)
    return _host_sweep(terms, arrays, members, kinds, **options)


@np.errstate(all="raise")
def _sweep_in_range(
    terms: Any, arrays: tuple[Array, ...], kinds: tuple[Any, ...], like: Any, dtype: Any
) -> list[Any]:
    """Raises if any step leaves the normal numbers of `dtype`, so no result needs a scan."""
    size, length = len(arrays[0]), _BLOCK_BYTES // dtype.itemsize
    terms = _with_weak_numbers(terms) if dtype.itemsize == 4 else terms
    kept: list[Any] = [None] * len(kinds)
    for start in range(0, size, length):
        entries = [_signed(array[start : start + length], dtype) for array in arrays]
        for k, term in enumerate(terms(*entries)):
            is_array = type(term) is np.ndarray and term.ndim
            if kinds[k] != "each":
                part = float(np.add.reduce(term)) if is_array else float(term) * len(entries[0])
                kept[k] = kept[k] if start else []
                kept[k].append(part)
            elif size <= length and is_array and _is_new(term, dtype, kept + entries):
                kept[k] = term
            else:
                kept[k] = kept[k] if start else np.empty(size, dtype)
                kept[k][start : start + length] = term
    for k, kind in enumerate(kinds):
        if kind != "each":
            kept[k] = np.float64(math.fsum(kept[k]) / (size if kind == "mean" else 1))
    for k, own in _likes(kinds, like).items():
        kept[k] = kept[k] if own is None else kept[k].reshape(own.shape)
    return kept


def _signed(column: Array, dtype: Any) -> Array:
    if column.dtype.kind == "b":
        signs = column.view(np.int8)
        column = signs + signs
        column -= 1
    return (column if column.ndim == 1 else column.reshape(-1)).astype(dtype, copy=False)


def _is_new(term: Array, dtype: Any, others: list[Any]) -> bool:
    """Whether it can be returned without a copy."""
    return term.base is None and term.dtype == dtype and id(term) not in map(id, others)


@_instead_of(_host_sigmoid, _IN_RANGE)
def _sigmoid(t: Any) -> Any:
    divisor = np.exp(-t)
    divisor += 1
    return 1 / divisor


@_instead_of(_host_log_sigmoid, _IN_RANGE)
def _log_sigmoid(t: Any) -> Any:
    return -np.log1p(np.exp(-t))


def _with_weak_numbers(terms: Any) -> Callable[..., Any]:
    """`terms`, with Python's floats for the NumPy floats that it holds, which would widen it."""
    cells = list(terms.__closure__ or ())
    for k, cell in enumerate(cells):
        if isinstance(number := cell.cell_contents, float):
            if number and not 1e-18 < abs(number) < 1e18:
                raise FloatingPointError
            cells[k] = CellType(float(number))
    return FunctionType(terms.__code__, terms.__globals__, closure=tuple(cells))
