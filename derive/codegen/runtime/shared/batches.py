"""Classes of a batch, and passes over them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from derive.codegen.runtime.numpy.primitives import (
    _among,
    _cast,
    _counting,
    _floats,
    _require,
    _where,
    _xp,
)
from derive.codegen.runtime.shared.guards import _defined
from derive.codegen.runtime.shared.indexed import _upright
from derive.codegen.runtime.shared.tensors import _as_numbers, _largest

# Entries of the largest array that a block makes.
_DEVICE_BLOCK = 2**20


class _Members(NamedTuple):
    """The `size` samples at which `mask` is true. Shapes are fixed, so no row is ever dropped."""

    mask: Any
    size: Any

    @property
    def length(self) -> int:
        return self.mask.shape[0]

    def only(self, terms: Any, otherwise: Any = 0.0) -> Any:
        return _where(_upright(self.mask, getattr(terms, "ndim", 0)), terms, otherwise)

    def sum(self, terms: Any) -> Any:
        return self.only(terms).sum(0)

    def max(self, terms: Any) -> Any:
        return _largest(self.only(terms, -math.inf), 0)

    def mean(self, terms: Any) -> Any:
        total = self.sum(terms)
        return _where(_xp.isfinite(total), total / self.size, self.sum(terms / self.size))


def _everyone(length: int) -> _Members:
    return _Members(_counting(length) >= 0, _floats(length))


def _selected(labels: Any, wanted: bool) -> _Members:
    mask = labels if wanted else ~labels
    return _Members(mask, _floats(mask.sum()))


def _members(*conditions: tuple[str, Any, int]) -> _Members:
    """The samples that meet each condition (name, labels, -1 or +1)."""
    mask, wanted = conditions[0][1], conditions[0][2] > 0
    for _, labels, value in conditions[1:]:
        mask, wanted = (mask == wanted) & (labels == (value > 0)), True
    members = _selected(mask, wanted)
    classes = [f"{name} is {'positive' if y > 0 else 'negative'}" for name, _, y in conditions]
    absent = f"a class is absent: there is no sample where {' and '.join(classes)}"
    _require(members.size > 0, absent)
    return members


def _take(array: Any, members: _Members) -> Any:
    """A member stands in for each other sample, so that formulas see only members' values."""
    return members.only(array, array[(_counting(members.length) * members.mask).max()][None])


def _put(values: Any, members: _Members) -> Any:
    """The members' rows in their places in the batch, with 0 for the other samples."""
    return members.only(values)


def _block_rows(widths: tuple[int, ...], entries: int, products: bool) -> int:
    """Samples per block, for arrays of about so many entries. Matrix products need some height."""
    width = max(widths)
    return max(1, entries // width, min(2**20 // width, 64) if products else 1)


def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Any, ...],
    members: _Members,
    kinds: tuple[Any, ...],
    like: Any = None,
    *,
    cut: Any = None,
) -> list[Any]:
    """Apply `terms` to the members' entries of columns, and combine its results.

    For each result, `kinds` says how: as its "sum", "mean" or "max"; for a function, as the sum of
    what that makes of the result's two parts in each block; or row by row, to "keep" or, for
    "each", to return with the shape of its `like`. Matrices come with a way to `cut` them up.
    """

    def apply(mask: Any, *rows: Any) -> list[Any]:
        results, own = _among(mask, terms, *rows), _Members(mask, members.size)
        return [_folded(kind, x, own) for kind, x in zip(kinds, results, strict=True)]

    entries = [members.mask, *(_as_numbers(x if cut else x.reshape(-1)) for x in arrays)]
    kept = cut(apply, entries, kinds) if cut else apply(*entries)
    places = [k for k, kind in enumerate(kinds) if kind == "each"]
    for k, own in zip(
        places, like if isinstance(like, tuple) else [like] * len(places), strict=True
    ):
        kept[k] = _defined(kept[k]).reshape(kept[k].shape if own is None else own.shape)
    return kept


def _sweep_rows(
    terms: Callable[..., Any], *parts: Any, widths: Any, like: Any = None, products: bool = False
) -> list[Any]:
    """A sweep in which each sample has rows of these `widths`."""

    def cut(apply: Callable[..., Any], arrays: list[Any], kinds: Any) -> list[Any]:
        rows, sizes = arrays[0].shape[0], [4 * math.prod(x.shape) for x in arrays]
        if all(isinstance(x, int) for x in (*widths, *sizes)):  # JAX may leave them open
            rows = min(rows, _block_rows(widths, max([_DEVICE_BLOCK, *sizes]), products))
        return (
            apply(*arrays) if rows == arrays[0].shape[0] else _in_blocks(apply, arrays, rows, kinds)
        )

    arrays, members, kinds = parts
    return _sweep(terms, arrays, members, kinds, like=like, cut=cut)


def _folded(kind: Any, terms: Any, members: _Members) -> Any:
    if callable(kind):
        return kind(*map(members.only, terms))
    fold = members.only if kind in ("each", "keep") else getattr(members, kind)
    return fold(_floats(terms))


def _in_blocks(apply: Callable[..., Any], arrays: list[Any], rows: int, kinds: Any) -> list[Any]:
    """For pairs, which must never all exist at once."""
    starts = range(0, len(arrays[0]), rows)
    blocks = [apply(*(x[start : start + rows] for x in arrays)) for start in starts]
    joined = []
    for kind, *parts in zip(kinds, *blocks, strict=True):
        if kind in ("each", "keep"):
            joined.append(_xp.concatenate(parts))
        else:
            stack = _xp.stack(parts)
            joined.append(_largest(stack, 0) if kind == "max" else stack.sum(0))
    return joined


def _average(at_point: Callable[[Any], Any], points: int) -> list[Any]:
    """The means of a function's results at 1, 2, ..., points, without keeping them all."""
    totals: list[Any] = []
    for index in range(1, points + 1):
        results = at_point(_floats(index))
        totals = totals or [0.0] * len(results)
        for k, result in enumerate(results):
            totals[k] += _floats(result)
    for k, result in enumerate(results):
        totals[k] /= points
        totals[k] = _cast(totals[k], result.dtype) if totals[k].ndim else totals[k]
    return totals
