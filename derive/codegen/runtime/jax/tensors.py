"""The few things that each array library does in its own way, in JAX."""

from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.guards import _wide


def _as_numbers(entries: Any) -> Any:
    """With labels as -1.0 and +1.0."""
    return 2 * _wide(entries) - 1 if entries.dtype == bool else entries


def _as_indices(positions: Any) -> Any:
    return jnp.asarray(positions).astype(int)


def _counting(length: int) -> Any:
    return jnp.arange(length)


def _positions(length: int, start: int = 0) -> Any:
    return _wide(jnp.arange(start, start + length))


def _filled(shape: Any, value: float) -> Any:
    return jnp.full(shape, _wide(value))


def _permuted(array: Any, *order: int) -> Any:
    return array.transpose(order)


def _sum(terms: Any, axis: int, weight: float = 1.0) -> Any:
    return (terms if weight == 1 else terms * weight).sum(axis)


def _sum_of_others(weights: Any, axis: int) -> Any:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    top = jnp.floor(weights)
    return jax.lax.optimization_barrier(top.sum(axis) - 1) + (weights - top).sum(axis)


def _overwritten(rows: Any, positions: Any, entries: Any) -> Any:
    """`rows`, with one entry of each row replaced."""
    return jnp.where(positions[:, None] == _positions(rows.shape[1])[None], entries[:, None], rows)


def _picked(rows: Any, positions: Any) -> Any:
    """One entry of each row."""
    return jnp.take_along_axis(rows, _as_indices(positions)[:, None], 1)[:, 0]


def _largest(terms: Any, axis: int) -> Any:
    return terms.max(axis)


def _matmul(left: Any, right: Any) -> Any:
    """With a vector it is a plain sum, which XLA fuses with its neighbours and adds in pairs."""
    if right.shape[-1] == 1:
        return (left * right.mT).sum(-1, keepdims=True)
    if left.shape[-2] == 1:
        return (left.mT * right).sum(-2, keepdims=True)
    # A product along an explicitly sharded axis must be told where its result goes.
    placed = jax.typeof(left.sum()).sharding if jax.typeof(left).sharding.spec[-1] else None
    return jnp.matmul(left, right, precision="highest", out_sharding=placed)


def _dot(left: Any, right: Any) -> Any:
    rows, columns = (
        left if left.ndim > 1 else left[None],
        right if right.ndim > 1 else right[:, None],
    )
    return _matmul(rows, columns).reshape(left.shape[:-1] + right.shape[1:])


def _scattered(values: Any, positions: Any, length: int) -> Any:
    """The sum of the rows that belong at each position."""
    return jax.ops.segment_sum(values, _as_indices(positions), length)


def _argsort(keys: Any) -> Any:
    return jnp.argsort(keys)


def _search(ascending: Any, values: Any, side: str) -> Any:
    return jnp.searchsorted(ascending, values, side)


def _cumulative_max(values: Any) -> Any:
    return jax.lax.cummax(values)


def _decayed_sums(terms: Any, decay: Any) -> Any:
    """terms[k] + decay[k] * (the same at k - 1), for each k."""

    def joined(first: Any, second: Any) -> Any:
        return first[0] * second[1] + second[0], first[1] * second[1]

    return jax.lax.associative_scan(joined, tuple(jnp.broadcast_arrays(terms, decay)))[0]
