"""Classes of a batch, and passes over them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.guards import _checked, _defined, _require, _require_all, _wide


class _Members(NamedTuple):
    """The `size` samples at which `mask` is true."""

    mask: Any
    size: Any

    def sum(self, terms: Any) -> Any:
        return jnp.where(self.mask, terms, 0.0).sum()

    def max(self, terms: Any) -> Any:
        return jnp.where(self.mask, terms, -jnp.inf).max()

    def mean(self, terms: Any) -> Any:
        total = self.sum(terms)
        return jnp.where(jnp.isfinite(total), total / self.size, self.sum(terms / self.size))


def _everyone(array: Any) -> _Members:
    return _Members(jnp.ones(len(array), bool), _wide(len(array)))


def _members(*conditions: tuple[str, Any, int]) -> _Members:
    """The samples that meet each condition (name, labels, -1 or +1)."""
    mask = jnp.stack([labels == (value > 0) for _, labels, value in conditions]).all(0)
    size = _wide(mask.sum())
    classes = (f"{name} is {'positive' if y > 0 else 'negative'}" for name, _, y in conditions)
    _require(size > 0, f"a class is absent: there is no sample where {' and '.join(classes)}")
    return _Members(mask, size)


def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Any, ...],
    members: _Members,
    kinds: tuple[str, ...],
    like: Any = None,
) -> list[Any]:
    """Apply `terms` to `arrays`, and keep each result's "mean", "max" or "each".

    Labels reach `terms` as -1.0 and +1.0. An "each" result has the shape of `like`.
    """
    signed = (2 * _wide(x) - 1 if x.dtype == bool else x.reshape(-1) for x in arrays)
    results, verdicts = _checked(terms, *signed, among=members.mask)
    _require_all(verdicts)
    kept = []
    for kind, term in zip(kinds, results, strict=True):
        if kind == "each":
            each = _defined(jnp.where(members.mask, _wide(term), 0.0))
            kept.append(each if like is None else each.reshape(like.shape))
        else:
            kept.append(members.max(term) if kind == "max" else members.mean(term))
    return kept


def _grid(points: int) -> Any:
    return _wide(jnp.arange(1, points + 1))


def _grid_mean(terms: Any) -> Any:
    terms = jnp.atleast_1d(_wide(terms))
    return _everyone(terms).mean(terms)


def _grid_max(terms: Any) -> Any:
    return jnp.max(terms)


def _average(at_point: Callable[[Any], Any], points: int) -> list[Any]:
    """The means of a function's results at 1, 2, ..., points, without keeping them all."""

    def add(totals: Any, index: Any) -> Any:
        results, verdicts = _checked(at_point, index)
        return jax.tree.map(jnp.add, totals, results), verdicts

    shapes = jax.eval_shape(lambda index: _checked(at_point, index)[0], _wide(1))
    totals, verdicts = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), _grid(points))
    _require_all(verdicts)
    return [total / points for total in totals]
