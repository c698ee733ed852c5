"""Conditions on values. Traced code cannot raise, so they are collected and judged at the end."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

_UNDEFINED = "the formula is undefined for this input, or leaves the range of floats on the way"
# One entry. Its key holds the messages, since a key passes through jit and scan untraced.
_Verdicts: TypeAlias = dict[tuple[str, ...], Any]
_CONDITIONS: ContextVar[list[tuple[str, Any]]] = ContextVar("conditions")


def _require(holds: Any, message: str) -> None:
    _CONDITIONS.get().append((message, holds))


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


def _wide(value: Any) -> Any:
    """In float64 if JAX has it enabled, and otherwise in float32."""
    return jnp.asarray(value, jnp.result_type(float))


def _as_written(value: Any) -> Any:
    """Keeps XLA from regrouping across `value`: a / b / c overflows as a / (b * c)."""
    return jax.lax.optimization_barrier(_wide(value))


def _defined(array: Any) -> Any:
    _require(~jnp.isnan(array), _UNDEFINED)
    return array


def _scalar(value: Any) -> Any:
    return _defined(_wide(value))


def _elementwise(value: Any, *arguments: Any) -> Any:
    return jnp.broadcast_arrays(_scalar(value), *arguments)[0]


def _result(value: Any) -> Any:
    return _defined(value)


def _shaped_like(value: Any, like: Any) -> Any:
    return _defined(value).reshape(like.shape)


def _finite(name: str, value: Any) -> Any:
    _require(jnp.isfinite(value), f"{name} must be finite, but leaves the range of floats")
    return value


def _floored(name: str, value: Any, floor: Any, floor_name: str) -> Any:
    _require(
        (value > floor) | (floor > 0),
        f"{name} is zero: the scores of that class are constant, or it has one member; "
        f"pass {floor_name} > 0 to put a floor under it",
    )
    return jnp.maximum(value, floor)


def _above(value: Any, floor: Any) -> Any:
    """The slope of max(value, floor)."""
    return _wide(value > floor)


def _nonzero(divisor: Any, column: str) -> Any:
    _require(
        divisor != 0,
        f"the formula divides by the spread of {column}, which is zero: "
        "a class is constant, or has one member",
    )
    return divisor


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return _wide(jnp.where(condition, chosen, otherwise))


def _times_log(weight: Any, logarithm: Any) -> Any:
    """weight * logarithm, where 0 * log(0) is 0."""
    return jnp.where((weight == 0) & jnp.isinf(logarithm), 0.0, weight * logarithm)
