"""Loops as scans, which XLA compiles once however many turns they take."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.jax.primitives import _checked, _floats, _require_all
from derive.codegen.runtime.shared.batches import _Members
from derive.codegen.runtime.shared.kernels import _first_state
from derive.codegen.runtime.shared.tensors import _positions


def _repeat(step: Callable[..., Any], count: int, state: Any, *args: Any) -> Any:
    """Replaces `state` by step(k, state, *args), for k from `count` down to 1."""
    first, ks = _first_state(state, args), count - _positions(count)
    return jax.lax.scan(lambda state, k: (step(k, state, *args), None), first, ks)[0]


def _in_blocks(apply: Callable[..., Any], arrays: list[Any], rows: int, kinds: Any) -> list[Any]:
    """For pairs, which must never all exist at once. The padding is masked out."""
    length = len(arrays[0])
    padded = (jnp.pad(x, [(0, -length % rows)] + [(0, 0)] * (x.ndim - 1)) for x in arrays)
    blocks = [x.reshape(-1, rows, *x.shape[1:]) for x in padded]
    folds = [k for k, kind in enumerate(kinds) if kind not in ("each", "keep")]

    def add(totals: dict[int, Any], block: list[Any]) -> Any:
        parts, verdicts = _checked(apply, *block)
        joined = {
            k: (jnp.maximum if kinds[k] == "max" else jnp.add)(totals[k], parts[k]) for k in folds
        }
        return joined, ({k: x for k, x in enumerate(parts) if k not in folds}, verdicts)

    shapes = jax.eval_shape(lambda *block: _checked(apply, *block)[0], *(x[0] for x in blocks))
    empty = {k: jnp.full_like(shapes[k], -jnp.inf if kinds[k] == "max" else 0) for k in folds}
    totals, (each, verdicts) = jax.lax.scan(add, empty, blocks)
    _require_all(verdicts)
    totals |= {k: x.reshape(-1, *x.shape[2:])[:length] for k, x in each.items()}
    return [totals[k] for k in range(len(kinds))]


def _average(at_point: Callable[[Any], Any], points: int) -> list[Any]:
    """The means of a function's results at 1, 2, ..., points, without keeping them all."""

    def add(totals: Any, index: Any) -> Any:
        results, verdicts = _checked(at_point, index)
        return jax.tree.map(jnp.add, totals, results), verdicts

    shapes = jax.eval_shape(lambda index: _checked(at_point, index)[0], _floats(1))
    totals, verdicts = jax.lax.scan(
        add, jax.tree.map(jnp.zeros_like, shapes), _positions(points, 1)
    )
    _require_all(verdicts)
    return [total / points for total in totals]


def _scan(step: Callable[..., Any], first: Any, arrays: Any, length: int, reverse: bool) -> Any:
    """The states along a new first axis. A step is given the last state, and each array's row."""

    def advance(before: Any, rows: Any) -> Any:
        (after,), verdicts = _checked(step, before, *rows)
        return after, (after, verdicts)

    first, rest = _floats(first), [x[:-1] if reverse else x[1:] for x in arrays]
    states, verdicts = jax.lax.scan(advance, first, rest, length - 1, reverse)[1]
    _require_all(verdicts)
    return jnp.concatenate([states, first[None]] if reverse else [first[None], states])


def _ranked(values: Any, members: _Members, rank: Any) -> Any:
    """The members' value of this rank from the top, by bisection. XLA's sort is slower."""

    def place(x: Any) -> Any:  # among all floats, counted from zero
        size = jax.lax.bitcast_convert_type(jnp.abs(x), jnp.int64)
        return jnp.where(x < 0, -size, size)

    def between(low: Any, high: Any) -> Any:  # their sum could overflow
        return (low & high) + ((low ^ high) >> 1)

    def halve(ends: Any) -> Any:
        middle = between(*ends)
        reached = (members.mask & (places >= middle)).sum() >= rank
        return jnp.where(reached, middle, ends[0]), jnp.where(reached, ends[1], middle)

    places, ends = place(values), (place(-members.max(-values)), place(members.max(values)) + 1)
    found = jax.lax.while_loop(lambda ends: between(*ends) > ends[0], halve, ends)[0]
    size = jax.lax.bitcast_convert_type(jnp.abs(found), values.dtype)
    return jnp.where(found < 0, -size, size)
