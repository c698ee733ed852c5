"""Classes of a batch, and passes over them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from derive.codegen.runtime.indexed import _block_rows, _likes, _summed_product, _upright
from derive.codegen.runtime.jax.guards import _checked, _defined, _require, _require_all, _wide
from derive.codegen.runtime.jax.tensors import _as_numbers, _positions, _scattered

# Entries of the largest array that a block makes.
_DEVICE_BLOCK = 2**20


class _Members(NamedTuple):
    """The `size` samples at which `mask` is true. Shapes are static, so no row is ever dropped."""

    mask: Any
    size: Any

    @property
    def length(self) -> int:
        return self.mask.shape[0]

    def only(self, terms: Any, otherwise: Any = 0.0) -> Any:
        return jnp.where(_upright(self.mask, jnp.ndim(terms)), terms, otherwise)

    def sum(self, terms: Any) -> Any:
        return self.only(terms).sum(0)

    def max(self, terms: Any) -> Any:
        return self.only(terms, -jnp.inf).max(0)

    def mean(self, terms: Any) -> Any:
        total = self.sum(terms)
        return jnp.where(jnp.isfinite(total), total / self.size, self.sum(terms / self.size))


def _everyone(length: int) -> _Members:
    return _Members(jnp.ones(length, bool), _wide(length))


def _members(*conditions: tuple[str, Any, int]) -> _Members:
    """The samples that meet each condition (name, labels, -1 or +1)."""
    mask = jnp.stack([labels == (value > 0) for _, labels, value in conditions]).all(0)
    size = _wide(mask.sum())
    classes = (f"{name} is {'positive' if y > 0 else 'negative'}" for name, _, y in conditions)
    _require(size > 0, f"a class is absent: there is no sample where {' and '.join(classes)}")
    return _Members(mask, size)


def _take(array: Any, members: _Members) -> Any:
    """A member stands in for each other sample, so that formulas see only members' values."""
    return members.only(array, array[members.mask.argmax()][None])


def _put(values: Any, members: _Members) -> Any:
    return members.only(values)


def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Any, ...],
    members: _Members,
    kinds: tuple[Any, ...],
    like: Any = None,
    widths: tuple[int, ...] = (),
    products: bool = False,
) -> list[Any]:
    """Apply `terms` to the members' rows of `arrays`, and combine its results.

    For each result, `kinds` says how: as its "sum", "mean" or "max"; for "dot" or subscripts, as a
    product of two factors; for a length, as sums at positions; or row by row, to "keep" or, for
    "each", to return with the shape of its `like`. `widths` count the entries that are
    made for one sample.
    """
    entries = [_as_numbers(x if widths else x.reshape(-1)) for x in arrays]

    def apply(mask: Any, *rows: Any) -> Any:
        results, verdicts = _checked(terms, *rows, among=mask)
        own = _Members(mask, members.size)
        return [_folded(*pair, own) for pair in zip(kinds, results, strict=True)], verdicts

    rows = members.length
    sizes = [4 * x.size for x in entries]
    if widths and not any(map(jax.export.is_symbolic_dim, (*widths, *sizes))):
        rows = min(rows, _block_rows(widths, max([_DEVICE_BLOCK, *sizes]), products))
    if rows != members.length:
        kept, verdicts = _in_blocks(apply, [members.mask, *entries], rows, kinds)
    else:
        kept, verdicts = apply(members.mask, *entries)
    _require_all(verdicts)
    for k, own in _likes(kinds, like).items():
        kept[k] = _defined(kept[k]).reshape(kept[k].shape if own is None else own.shape)
    return kept


def _folded(kind: Any, terms: Any, members: _Members) -> Any:
    if isinstance(kind, int):
        return _scattered(members.only(terms[0]), terms[1], kind)
    if isinstance(terms, tuple):
        return _summed_product(kind, *map(members.only, terms))
    fold = members.only if kind in ("each", "keep") else getattr(members, kind)
    return fold(_wide(terms))


def _in_blocks(apply: Callable[..., Any], arrays: list[Any], rows: int, kinds: Any) -> Any:
    """For pairs, which must never all exist at once. The padding is masked out."""
    length = len(arrays[0])
    padded = (jnp.pad(x, [(0, -length % rows)] + [(0, 0)] * (x.ndim - 1)) for x in arrays)
    blocks = [x.reshape(-1, rows, *x.shape[1:]) for x in padded]
    folds = [k for k, kind in enumerate(kinds) if kind not in ("each", "keep")]

    def add(totals: dict[int, Any], block: list[Any]) -> Any:
        parts, verdicts = apply(*block)
        joined = {
            k: (jnp.maximum if kinds[k] == "max" else jnp.add)(totals[k], parts[k]) for k in folds
        }
        return joined, ({k: x for k, x in enumerate(parts) if k not in folds}, verdicts)

    shapes = jax.eval_shape(apply, *(x[0] for x in blocks))[0]
    empty = {k: jnp.full_like(shapes[k], -jnp.inf if kinds[k] == "max" else 0) for k in folds}
    totals, (each, verdicts) = jax.lax.scan(add, empty, blocks)
    totals |= {k: x.reshape(-1, *x.shape[2:])[:length] for k, x in each.items()}
    return [totals[k] for k in range(len(kinds))], verdicts


def _average(at_point: Callable[[Any], Any], points: int) -> list[Any]:
    """The means of a function's results at 1, 2, ..., points, without keeping them all."""

    def add(totals: Any, index: Any) -> Any:
        results, verdicts = _checked(at_point, index)
        return jax.tree.map(jnp.add, totals, results), verdicts

    shapes = jax.eval_shape(lambda index: _checked(at_point, index)[0], _wide(1))
    totals, verdicts = jax.lax.scan(
        add, jax.tree.map(jnp.zeros_like, shapes), _positions(points, 1)
    )
    _require_all(verdicts)
    return [total / points for total in totals]
