"""What the shared routines are written in, in JAX.

Traced code cannot raise, so conditions on its values are collected, and judged at the end.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from derive.codegen.runtime.numpy.primitives import _require as _require_now

_xp: Any = jnp
# One entry. Its key holds the messages, since a key passes through jit and scan untraced.
_Verdicts: TypeAlias = dict[tuple[str, ...], Any]
_CONDITIONS: ContextVar[list[tuple[str, Any]]] = ContextVar("conditions")


def _accepted(name: str, value: Any) -> Any:
    """`_prepared` has converted it."""
    return value


def _floats(x: Any) -> Any:
    return jnp.asarray(x, jnp.float64)


def _as_written(value: Any) -> Any:
    """Keeps XLA from regrouping across `value`: a / b / c overflows as a / (b * c)."""
    return jax.lax.optimization_barrier(_floats(value))


def _as_indices(positions: Any) -> Any:
    return jnp.asarray(positions).astype(int)


def _counting(length: int) -> Any:
    return jnp.arange(length)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return _floats(jnp.where(condition, chosen, otherwise))


def _scattered(values: Any, positions: Any, length: int) -> Any:
    """The sum of the rows that belong at each position."""
    return jax.ops.segment_sum(values, _as_indices(positions), length)


def _cumulative_max(values: Any) -> Any:
    return jax.lax.cummax(values)


def _while(going: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
    return jax.lax.while_loop(going, step, state)


def _require(holds: Any, message: str, found: Any = None) -> None:
    """A Python number is refused at once, even under jit."""
    if isinstance(holds, jax.Array):
        _CONDITIONS.get().append((message, holds))
    else:
        _require_now(holds, message, found)


def _among(mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    """function(*args), whose requirements need hold only in the rows of `mask`, if any."""
    result, verdicts = _checked(function, *args, among=mask)
    if mask is not False:
        _require_all(verdicts)
    return result


def _require_all(verdicts: _Verdicts) -> None:
    """Take over the verdicts of an inner scope, or those of every turn of a loop."""
    ((messages, flags),) = verdicts.items()
    for k, message in enumerate(messages):
        _require(flags[..., k], message)


def _checked(function: Callable[..., Any], *args: Any, among: Any = True) -> tuple[Any, _Verdicts]:
    """The function's result, and whether each thing that it required holds `among` the samples."""
    conditions: list[tuple[str, Any]] = [("", True)]
    token = _CONDITIONS.set(conditions)
    try:
        result = function(*args)
    finally:
        _CONDITIONS.reset(token)
    messages, flags = zip(*conditions, strict=True)
    # Transposed, since the samples come first and broadcasting starts at the other end.
    holds = [jnp.where(among, jnp.asarray(flag).T, True).all() for flag in flags]
    return result, {messages: jnp.stack(holds)}
