"""Runs a formula under jit. Bad values raise if they are known, and give NaN if they are traced."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from derive.codegen.runtime.formulas import _FORMULAS, _Formula, _Slot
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


def _prepared(argument: _Slot, value: Any) -> Any:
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
        if value.dtype.kind in "iu" and (value.ndim or abs(int(value)) > 2**53):
            return value.astype(value.dtype.newbyteorder("="), copy=False)  # to be checked whole
        if kind == "float":
            return float(value)
        single = _is_float(value) and value.itemsize <= 4
        with np.errstate(over="ignore"):
            return value.astype(np.float32 if single else np.float64, copy=False)
    # In half precision, a gradient would underflow before a loss scale reaches it.
    return value.astype(jnp.float32) if _is_float(value) and value.itemsize < 4 else value


def _evaluate(name: str, arguments: Sequence[Any]) -> list[jax.Array]:
    """No result is wider than its argument, or than the float of the caller's mode."""
    formula, widest = _FORMULAS[name], np.dtype(jnp.result_type(float))
    floats = {k: arguments[k].dtype for k in formula.real_arrays if _is_float(arguments[k])}
    dtypes: dict[int | None, Any] = {k: min(dtype, widest) for k, dtype in floats.items()}
    usual = max(dtypes.values(), default=widest)
    # Inside a trace, Python numbers are constants anyway, and a bad one can still be refused.
    constants = (int, float) if any(map(_is_traced, arguments)) else int
    fixed = tuple(value if isinstance(value, constants) else None for value in arguments)
    free = [None if isinstance(value, constants) else value for value in arguments]
    # The formulas keep their digits in float64, so they run in it whatever the caller's mode.
    # Run step by step, they meet NaN and infinity in entries that they then leave out.
    with _own_rules(), jax.enable_x64(True), jax.debug_nans(False), jax.debug_infs(False):
        found, verdicts = _compiled(name, fixed, list(map(_widened, formula.inputs, free)))
        results = [
            x.astype(dtypes.get(k, usual)) for x, k in zip(found, formula.likes, strict=True)
        ]
    ((messages, flags),) = verdicts.items()
    if not _is_traced(flags) and not all(holds := flags.tolist()):
        raise ValueError(messages[holds.index(False)])
    return results


def _widened(argument: _Slot, value: Any) -> Any:
    """One compilation serves all dtypes. That of a square matrix says how symmetric it must be."""
    is_square = len({axis.partition(":")[0] for axis in argument.axes}) < len(argument.axes)
    return value.astype(np.float64, copy=False) if _is_float(value) and not is_square else value


@partial(jax.jit, static_argnums=(0, 1))
def _compiled(name: str, fixed: Any, free: list[Any]) -> tuple[Any, _Verdicts]:
    formula = _FORMULAS[name]

    def run(free: list[Any]) -> tuple[Any, _Verdicts]:
        arguments = [value if value is not None else free[k] for k, value in enumerate(fixed)]
        results, verdicts = _checked(lambda: formula.compute(*formula.check(*arguments)))
        (flags,) = verdicts.values()
        return [jnp.where(flags.all(), result, jnp.nan) for result in results], verdicts

    return _on_any_mesh(run, formula, free)


def _on_any_mesh(run: Any, formula: _Formula, free: list[Any]) -> Any:
    """On an explicit mesh, XLA lays the work out, and results lie as the arguments do."""
    layouts = {k: jax.typeof(x).sharding for k, x in enumerate(free) if x is not None}
    split = {k: layout for k, layout in layouts.items() if any(layout.spec)}
    if not split:
        return run(free)
    along: dict[str, Any] = {}
    for k, layout in split.items():
        pairs = zip(formula.inputs[k].axes, layout.spec, strict=False)
        along = {axis: part for axis, part in pairs if part not in (None, *along.values())} | along
    first = split[max(split, key=lambda k: free[k].ndim)]
    rank = max(free[k].ndim for k in layouts)

    def spec(result: int) -> Any:
        if formula.elementwise:
            return [None] * (rank - len(first.spec)) + list(first.spec)
        like = formula.likes[result]
        return map(along.get, formula.outputs[result].axes) if like is None else layouts[like].spec

    mesh = first.mesh
    placed = [jax.NamedSharding(mesh, jax.P(*spec(k))) for k in range(len(formula.outputs))]
    whole = jax.NamedSharding(mesh, jax.P())
    return jax.sharding.auto_axes(run, axes=mesh.explicit_axes, out_sharding=(placed, whole))(free)
