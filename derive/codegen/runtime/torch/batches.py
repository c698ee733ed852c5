"""Classes of a batch of tensors, and passes over them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.indexed import _block_rows, _contract, _likes
from derive.codegen.runtime.numpy.arrays import _blocks
from derive.codegen.runtime.numpy.batches import _everyone as _host_everyone
from derive.codegen.runtime.numpy.batches import _members as _host_members
from derive.codegen.runtime.numpy.batches import _put as _host_put
from derive.codegen.runtime.numpy.batches import _take as _host_take
from derive.codegen.runtime.torch.cpu import _cpu_sweep
from derive.codegen.runtime.torch.device import _LOCKSTEP, _instead_of, _placed
from derive.codegen.runtime.torch.guards import _anywhere, _defined
from derive.codegen.runtime.torch.tensors import _as_numbers, _dot_in_runs, _scattered, _wide

# Entries of the largest array that a block makes.
_DEVICE_BLOCK = 2**20


class _Class(NamedTuple):
    """The `size` samples at `indices` (None: all), in a batch of so many `rows`."""

    indices: Tensor | None
    size: int
    rows: int

    @property
    def length(self) -> int:
        return self.size

    def read(self, column: Tensor) -> Tensor:
        return _take(column.reshape(-1), self)


@_instead_of(_host_everyone)
def _everyone(length: int) -> _Class:
    return _Class(None, length, length)


@_instead_of(_host_members)
def _members(*conditions: tuple[str, Tensor, int]) -> _Class:
    meets = torch.stack([labels if value > 0 else ~labels for _, labels, value in conditions])
    indices = meets.all(0).nonzero()[:, 0]
    members = _Class(indices, len(indices), meets.shape[1])
    if not members.size:  # NumPy's message, from a sample that meets no condition
        _host_members(*((name, np.array([value < 0]), value) for name, _, value in conditions))
    return members


@_instead_of(_host_take)
def _take(array: Tensor, members: _Class) -> Tensor:
    return array if members.indices is None else array.index_select(0, members.indices)


@_instead_of(_host_put)
def _put(values: Tensor, members: _Class) -> Tensor:
    assert members.indices is not None
    array = values.new_zeros((members.rows, *values.shape[1:]))
    return array.index_copy_(0, members.indices, values)


@_instead_of(_cpu_sweep)
def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Tensor, ...],
    members: _Class,
    kinds: tuple[Any, ...],
    like: Any = None,
    widths: tuple[int, ...] = (),
    products: bool = False,
) -> list[Any]:
    length = members.size
    entries = [_as_numbers(_take(x, members) if widths else members.read(x)) for x in arrays]
    points = _LOCKSTEP.get().points if _LOCKSTEP.get() else 1
    budget = max([_DEVICE_BLOCK // points, *(x.numel() for x in entries)])
    kept: list[Any] = [None] * len(kinds)
    for block in _blocks(length, _block_rows(widths, budget, products) if widths else length):
        count = min(block.stop, length) - block.start
        for k, term in enumerate(terms(*(x[block] for x in entries))):
            if not isinstance(term, tuple):
                term = _placed(term)
                term = term.expand(count, *term.shape[1:])
            if kinds[k] in ("each", "keep"):
                kept[k] = kept[k] if block.start else term.new_empty((length, *term.shape[1:]))
                kept[k][block] = term
            else:
                part = _placed(_block_total(kinds[k], term, members.size))
                join = torch.maximum if kinds[k] == "max" else torch.add
                kept[k] = join(kept[k], part) if block.start else part
    for k, own in _likes(kinds, like).items():
        kept[k] = _defined(kept[k]).reshape(kept[k].shape if own is None else own.shape)
    return [
        x if kind in ("each", "keep") else _wide(x) for x, kind in zip(kept, kinds, strict=True)
    ]


def _block_total(kind: Any, terms: Any, size: int) -> Any:
    if isinstance(kind, int):
        values, positions = terms
        return _scattered(values, positions, kind)
    if isinstance(terms, tuple):
        return _dot_in_runs(*terms) if kind == "dot" else _contract(kind, *terms)
    if kind == "max":
        return terms.amax(0)
    total = terms.sum(0)
    if kind == "sum":
        return total
    return (terms / size).sum(0) if _anywhere(~total.isfinite()) else total / size
