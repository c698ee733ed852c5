"""Operations on rows that PyTorch does better in its own way."""

from typing import Any

import torch
from torch import Tensor

from derive.codegen.runtime.torch.batches import _BLOCK_ENTRIES
from derive.codegen.runtime.torch.primitives import _RUN, _counting

_SHORT_ROW = 32


def _positions(length: int, start: int = 0) -> Tensor:
    """In the precision of single numbers."""
    return (_counting(length) + start).to(_RUN.get().wide)


def _defined(value: Any) -> Any:
    """`_evaluate` looks for NaN in every result."""
    return value


def _finished(value: Tensor, like: Any = None) -> Tensor:
    """A new tensor, whatever `value` is a view of."""
    return value.clone(memory_format=torch.contiguous_format)


def _by_column(rows: Tensor, axis: int) -> Tensor:
    """The same, stored so that a CPU reduces short rows several times sooner."""
    is_eager = type(rows) is Tensor and rows.is_cpu
    if not (is_eager and rows.ndim == 2 and axis == 1 and rows.shape[1] < _SHORT_ROW < len(rows)):
        return rows
    return rows.new_zeros(rows.shape[::-1]).T.add_(rows)  # `contiguous` takes four times as long


def _largest(terms: Tensor, axis: int) -> Tensor:
    return _by_column(terms, axis).amax(axis)


def _sum_of_others(weights: Tensor, axis: int) -> Tensor:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    weights = _by_column(weights, axis)
    lesser = weights.frac().sum(axis)
    return weights.sum(axis).sub_(lesser).round_().sub_(1.0).add_(lesser)


def _picked(rows: Tensor, positions: Tensor) -> Tensor:
    """One entry of each row."""
    return rows.gather(1, positions.long()[:, None])[:, 0]


def _is_large_slice(array: Tensor) -> bool:
    """Whether reshaping may copy it, and a sweep takes it in several blocks."""
    entries = 4 * _BLOCK_ENTRIES["cpu" if array.is_cpu else "other"]
    return type(array) is Tensor and array.numel() > entries and not array.is_contiguous()


def _overwritten(rows: Tensor, positions: Tensor, entries: Tensor) -> Tensor:
    """`rows`, a new array, with one entry of each row replaced."""
    places, entries = positions.long()[:, None], entries[:, None].to(rows.dtype)
    if type(rows) is Tensor and torch.func.debug_unwrap(entries) is entries:
        return rows.scatter_(1, places, entries)
    # A compiler can fuse a test and not a scatter, and vmap may not write into `rows`.
    return torch.where(places.int() == _counting(rows.shape[1]).int(), entries, rows)


def _turned(values: Tensor, backwards: bool) -> Tensor:
    return values.flip(0) if backwards else values
