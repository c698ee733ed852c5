"""Passes over a batch."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from derive.codegen.runtime.torch.primitives import _RUN, _floats

# Samples in a block, for a CPU's cache or a device's memory. Rows get four times as many entries.
_BLOCK_ENTRIES = {"cpu": 2**18, "other": 2**24}


class _Batch(NamedTuple):
    length: int
    size: Tensor

    def apply(self, terms: Any, arrays: Any, block: Any, kinds: Any) -> Any:
        return terms(*(_as_numbers(x if block is ... else x[block]) for x in arrays))


def _everyone(length: int) -> _Batch:
    return _Batch(length, _floats(length))


def _as_numbers(entries: Tensor) -> Tensor:
    """With labels as -1.0 and +1.0."""
    return _floats(entries.char().mul_(2).sub_(1) if entries.dtype == torch.bool else entries)


def _sweep(terms: Any, arrays: Any, members: Any, kinds: Any, **layout: Any) -> list[Any]:
    """Applies `terms` to the rows of `arrays`, and folds or keeps each result as `kinds` says."""
    run, widths, length = _RUN.get(), layout.get("widths"), members.length
    arrays = arrays if widths else [x.flatten() for x in arrays]
    blocks: list[Any] = [(..., length)]
    if type(members.size) is Tensor:  # a tracer gets the whole batch, for a compiler to fuse
        entries = _BLOCK_ENTRIES["cpu" if members.size.is_cpu else "other"]
        rows = max(4 * entries // max(widths or [4]), 64 if layout.get("products") else 1)
        if rows < length:
            blocks = [(slice(k, k + rows), min(rows, length - k)) for k in range(0, length, rows)]
    kept: list[Any] = [None] * len(kinds)
    for block, rows in blocks:
        for k, term in enumerate(members.apply(terms, arrays, block, kinds)):
            if kinds[k] not in ("each", "keep"):
                part = _folded(kinds[k], term, rows, members.size)
                join = torch.maximum if kinds[k] == "max" else torch.add
                kept[k] = part if kept[k] is None else join(kept[k], part)
                continue
            if kept[k] is None:
                dtype = run.returned if kinds[k] == "each" else run.working
                kept[k] = (term := _floats(term)).new_empty(length, *term.shape[1:], dtype=dtype)
            kept[k][block] = term
    return kept


def _folded(kind: Any, terms: Any, rows: int, size: Tensor) -> Tensor:
    if callable(kind):
        return kind(*terms)
    terms = terms / size if kind == "mean" else _floats(terms)  # the sum itself might overflow
    terms = terms if terms.shape[:1] == (rows,) else terms.expand(rows, *terms.shape[1:])
    return terms.amax(0) if kind == "max" else terms.sum(0)
