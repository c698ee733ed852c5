"""Operations on rows that PyTorch does better in its own way."""

from typing import Any

import torch
from torch import Tensor
from torch.func import debug_unwrap

from derive.codegen.runtime.torch.batches import _BLOCK, _sweep
from derive.codegen.runtime.torch.primitives import _RUN, _counting

_SHORT_ROW, _LONG_ROW = 16, 2048
_STRETCH = 256  # entries of a long row that are added up at once


def _sweep_rows(terms: Any, arrays: Any, members: Any, kinds: Any, **layout: Any) -> list[Any]:
    """`_sweep`, where arrays of these `widths` are made for each sample.

    If the only such array is made `in_place` and is kept, blocks would save no memory.
    """
    rows, is_eager = members.length, type(members.size) is Tensor
    if is_eager and not ("in_place" in layout and all(map(torch.is_tensor, arrays))):
        least = 64 if "products" in layout else 1
        rows = max(_block_entries(members.size) // max(layout["widths"]), least)

    def by_column(*blocks: Tensor) -> Any:
        return terms(*map(_by_column, blocks))

    is_turned = members.size.is_cpu and not is_eager and "products" not in layout
    return _sweep(by_column if is_turned else terms, arrays, members, kinds, rows=rows, **layout)


def _block_entries(x: Tensor) -> int:
    return _BLOCK * (4 if x.is_cpu else 256)


def _positions(length: int, start: int = 0) -> Tensor:
    """In the precision of single numbers."""
    return (_counting(length) + start).to(_RUN.get().wide)


def _defined(value: Any) -> Any:
    """`_evaluate` looks for NaN in every result."""
    return value


def _finished(value: Tensor, like: Any = None) -> Tensor:
    """A new tensor, whatever `value` is a view of."""
    return value.clone(memory_format=torch.contiguous_format)


def _by_column(rows: Tensor) -> Tensor:
    """The same, stored so that a compiler's vectors run across short rows. It would undo a copy."""
    return torch.stack(rows.unbind(1)).T if rows.ndim == 2 and _has_short_rows(rows) else rows


def _has_short_rows(array: Tensor) -> bool:
    return type(array.shape[-1]) is int and array.shape[-1] <= _SHORT_ROW


def _largest(terms: Tensor, axis: int) -> Tensor:
    return terms.amax(axis)


def _sum_of_others(weights: Tensor, axis: int) -> Tensor:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    if type(weights) is not Tensor:  # a compiler makes many steps of `frac`
        return ((top := weights.floor()).sum(axis) - 1) + (weights - top).sum(axis)
    if weights.shape[axis] >= _LONG_ROW:
        weights, axis = _condensed(weights.movedim(axis, -1)), -1
    lesser = weights.frac().sum(axis)
    return weights.sum(axis).sub_(lesser).round_().sub_(1.0).add_(lesser)


def _condensed(weights: Tensor) -> Tensor:
    """Each row's heaviest stretch, beside the sums of its others.

    If the 1 is not in that stretch, the rest of the row is at least 1 too, and nothing cancels.
    """
    end = weights.shape[-1] // _STRETCH * _STRETCH
    stretches = weights[..., :end].unflatten(-1, (-1, _STRETCH))
    place = (sums := stretches.sum(-1)).argmax(-1, True)
    heaviest = stretches.gather(-2, place[..., None].expand(*place.shape, _STRETCH)).squeeze(-2)
    return torch.cat([heaviest, sums.scatter(-1, place, 0.0), weights[..., end:]], -1)


def _scaled_in_place(rows: Tensor, factor: Any) -> Tensor:
    """vmap may not write a batch of factors into `rows`."""
    is_batched = isinstance(factor, Tensor) and debug_unwrap(factor) is not factor
    return rows * factor if is_batched else rows.mul_(factor)


def _picked(rows: Tensor, positions: Tensor) -> Tensor:
    """One entry of each row."""
    return rows.gather(1, positions.long().unsqueeze(1)).squeeze(1)


def _is_large_slice(array: Tensor) -> bool:
    """Whether reshaping may copy it, and a sweep takes it in several blocks."""
    is_large = type(array) is Tensor and array.numel() > _block_entries(array)
    return is_large and not array.is_contiguous()


def _overwritten(rows: Tensor, positions: Tensor, entries: Tensor) -> Tensor:
    """`rows`, a new array, with one entry of each row replaced."""
    places, entries = positions.long().unsqueeze(1), entries.unsqueeze(1).to(rows.dtype)
    if type(rows) is Tensor and debug_unwrap(entries) is entries:
        return rows.scatter_(1, places, entries)
    # A compiler can fuse a test and not a scatter, and vmap may not write into `rows`.
    return torch.where(places.int() == _counting(rows.shape[1]).int(), entries, rows)


def _turned(values: Tensor, backwards: bool) -> Tensor:
    return values.flip(0) if backwards else values
