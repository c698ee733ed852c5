"""Runs a formula under jit. Bad values raise if they are known, and give NaN if they are traced."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from derive.codegen.runtime.formulas import _FORMULAS, _Input
from derive.codegen.runtime.jax.primitives import _checked, _Verdicts
from derive.codegen.runtime.shared.conversion import _real_array


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def _is_float(value: Any) -> bool:
    return hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jnp.floating)


@contextlib.contextmanager
def _own_rules() -> Iterator[None]:
    """The formulas mix types and ranks on purpose, whatever the caller allows in their own code."""
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        yield


def _prepared(argument: _Input, value: Any) -> Any:
    """A Python number, or an array that jit can take."""
    name, kind = argument.name, argument.kind
    if kind == "int" and _is_traced(value):
        raise TypeError(f"{name} must be static: name it in jit's static_argnames")
    if not isinstance(value, jax.Array) and getattr(value, "dtype", None) != jnp.bfloat16:
        value = _real_array(name, value)
    if jnp.iscomplexobj(value):
        raise TypeError(f"{name} must be real, not complex")
    if kind == "int":
        if value.ndim or not jnp.issubdtype(value.dtype, jnp.integer):
            raise TypeError(f"{name} must be a whole number, not {value}")
        return int(value)
    if kind == "float" and (value.ndim or value.dtype == bool):
        raise TypeError(f"{name} must be a single number, not {value.dtype}{list(value.shape)}")
    if isinstance(value, np.ndarray):
        if kind == "float":
            return float(value)
        # JAX would wrap a large integer round, and it takes no wider or byte-swapped float.
        single = _is_float(value) and value.itemsize <= 4
        with np.errstate(over="ignore"):
            return value.astype(np.float32 if single else jnp.result_type(float), copy=False)
    # In half precision, a gradient would underflow before a loss scale reaches it.
    return value.astype(jnp.float32) if _is_float(value) and value.itemsize < 4 else value


def _evaluate(name: str, arguments: Sequence[Any]) -> list[jax.Array]:
    # Inside a trace, Python numbers are constants anyway, and a bad one can still be refused.
    constants = (int, float) if any(map(_is_traced, arguments)) else int
    fixed = tuple(value if isinstance(value, constants) else None for value in arguments)
    free = [None if isinstance(value, constants) else value for value in arguments]
    # Run step by step, a formula meets NaN and infinity in entries that it then leaves out.
    with _own_rules(), jax.debug_nans(False), jax.debug_infs(False):
        results, verdicts = _compiled(name, fixed, free)
    ((messages, flags),) = verdicts.items()
    if not _is_traced(flags) and not all(holds := flags.tolist()):
        raise ValueError(messages[holds.index(False)])
    return results


@partial(jax.jit, static_argnums=(0, 1))
def _compiled(name: str, fixed: tuple[Any, ...], free: list[Any]) -> tuple[Any, _Verdicts]:
    formula = _FORMULAS[name]
    arguments = [value if value is not None else free[k] for k, value in enumerate(fixed)]
    results, verdicts = _checked(formula.run, arguments)
    (flags,) = verdicts.values()
    dtypes = {k: arguments[k].dtype for k in formula.values if _is_float(arguments[k])}
    widest = np.result_type(*dtypes.values() or [jnp.result_type(float)])
    return [
        jnp.where(flags.all(), result, jnp.nan).astype(dtypes.get(-1 if k is None else k, widest))
        for result, k in zip(results, formula.likes, strict=True)
    ], verdicts
