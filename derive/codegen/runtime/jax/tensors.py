"""Products as XLA does them best."""

from typing import Any

import jax
import jax.numpy as jnp


def _matmul(left: Any, right: Any) -> Any:
    """With a vector it is a plain sum, which XLA fuses with its neighbours and adds in pairs."""
    if right.shape[-1] == 1:
        return (left * right.mT).sum(-1, keepdims=True)
    if left.shape[-2] == 1:
        return (left.mT * right).sum(-2, keepdims=True)
    # A product along an explicitly sharded axis must be told where its result goes.
    placed = jax.typeof(left.sum()).sharding if jax.typeof(left).sharding.spec[-1] else None
    return jnp.matmul(left, right, precision="highest", out_sharding=placed)
