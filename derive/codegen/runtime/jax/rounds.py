"""Rounds as loops that XLA compiles once. The entries that go on are gathered in equal blocks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from derive.codegen.runtime.shared.rounds import _NODES_AT_ONCE, _SETTLED, _some_entries


def _counted(count: Any, step: Callable[[Any, Any], Any], state: Any) -> Any:
    """Replaces `state` by step(k, state), for k from 0 up to `count`."""
    return jax.lax.fori_loop(0, count, step, state)


def _updated(state: Any, mask: Any, nodes: int, step: Callable[..., Any], *columns: Any) -> Any:
    """`state`, with step(state, *columns) for the entries of `mask`. Each takes so many nodes."""
    (length,) = mask.shape
    count = jax.core.min_dim(max(1, _NODES_AT_ONCE // nodes), length)

    def blocks(state: Any) -> Any:
        (chosen,) = jnp.nonzero(mask, size=length + count, fill_value=length)

        def block(k: Any, state: Any) -> Any:
            own = jax.lax.dynamic_slice_in_dim(chosen, k * count, count)
            given = _some_entries((state, *columns), jnp.where(own < length, own, own[0]))
            return state.at[:, own].set(step(*given), mode="drop")

        return jax.lax.fori_loop(0, -(-mask.sum() // count), block, state)

    return jax.lax.cond(mask.any(), blocks, lambda state: state, state)


def _unless_settled(tally: Any, rule: Callable[..., Any], *columns: Any) -> Any:
    return jax.lax.cond(
        (tally[0] != _SETTLED).any(), rule, lambda *given: given[0], tally, *columns
    )
