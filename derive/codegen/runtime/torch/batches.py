"""Passes over a batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.torch.primitives import _RUN, _floats

_BLOCK = 2**18  # samples, for a CPU's cache. A device takes 64 times as many.


class _Batch:
    def __init__(self, length: int) -> None:
        self.length, self.size = length, _floats(length)

    def apply(self, terms: Any, arrays: Any, block: Any, kinds: Any) -> Any:
        return terms(*map(_as_numbers, arrays if block is ... else [x[block] for x in arrays]))


def _as_numbers(x: Tensor) -> Tensor:
    """With labels as -1.0 and +1.0."""
    return _floats(torch.add(-1, x.char(), alpha=2) if x.dtype == torch.bool else x)


def _sweep(terms: Any, arrays: Any, members: Any, kinds: Any, **layout: Any) -> list[Any]:
    """Applies `terms` to `arrays` in blocks, and folds or keeps each result as `kinds` says."""
    run, length, size = _RUN.get(), members.length, members.size
    arrays = arrays if "rows" in layout else list(map(torch.flatten, arrays))
    step = layout.get("rows") or (_BLOCK if size.is_cpu else 64 * _BLOCK)
    is_whole = type(size) is not Tensor or length <= step  # a compiler fuses the whole batch
    kept: list[Any] = [None] * len(kinds)
    for block in [...] if is_whole else [slice(k, k + step) for k in range(0, length, step)]:
        rows = length if block is ... else min(step, length - block.start)
        for k, term in enumerate(members.apply(terms, arrays, block, kinds)):
            dtype = run.returned if kinds[k] == "each" else run.working
            if kinds[k] not in ("each", "keep"):
                kept[k] = _folded(kinds[k], term, rows, size, kept[k])
            elif is_whole and "copies" not in layout:
                kept[k] = term.to(dtype)
            else:
                if kept[k] is None:
                    kept[k] = _floats(term).new_empty(length, *np.shape(term)[1:], dtype=dtype)
                kept[k][block] = term
    return kept


def _folded(kind: Any, terms: Any, rows: int, size: Tensor, before: Any) -> Tensor:
    if not callable(kind):
        terms = terms / size if kind == "mean" else _floats(terms)  # the sum itself might overflow
        terms = terms if terms.shape[:1] == (rows,) else terms.expand(rows, *terms.shape[1:])
    part = kind(*terms) if callable(kind) else terms.amax(0) if kind == "max" else terms.sum(0)
    return part if before is None else before.maximum(part) if kind == "max" else before + part
