"""Hands the derived derivatives to JAX, and refuses those that were not derived."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax

from derive.codegen.runtime.formulas import _FORMULAS
from derive.codegen.runtime.jax.evaluation import _evaluate, _is_float, _is_traced, _prepared


def _call(name: str, *given: Any) -> list[jax.Array]:
    """The results of a formula, with their derivatives attached."""
    formula = _FORMULAS[name]
    arguments = list(map(_prepared, formula.names, formula.kinds, given))
    wrt = _FORMULAS[formula.twin or name].wrt
    moving = [k for k, value in enumerate(arguments) if _is_traced(value) and _is_float(value)]
    for k in moving:
        if formula.constant:
            arguments[k] = jax.lax.stop_gradient(arguments[k])
        elif k not in (wrt, formula.vector):
            arguments[k] = _underived(name, formula.names[k], arguments[k])
    if wrt in moving:
        results = _with_gradient(name, arguments, wrt)
    elif formula.vector in moving:
        results = [_linear(name, arguments, formula.vector)]
    else:
        results = _evaluate(name, arguments)
    return [
        x.astype(given[k].dtype) if k is not None and _is_half(given[k]) else x
        for x, k in zip(results, formula.likes, strict=True)
    ]


def _is_half(value: Any) -> bool:
    return hasattr(value, "itemsize") and value.itemsize < 4 and _is_float(value)


def _refuse(name: str, argument: str, primals: Any, tangents: Any) -> Any:
    raise NotImplementedError(
        f"{name} has no derived gradient in {argument}; "
        f"pass jax.lax.stop_gradient({argument}) if it is meant to be a constant"
    )


def _underived(name: str, argument: str, value: Any) -> Any:
    """`value`, which must not be differentiated."""
    identity = jax.custom_jvp(lambda value: value)
    identity.defjvp(partial(_refuse, name, argument))
    return identity(value)


def _with_gradient(name: str, arguments: Sequence[Any], wrt: int) -> list[jax.Array]:
    formula = _FORMULAS[name]
    known = [None if _is_traced(value) else value for value in arguments]

    def joined(traced: dict[int, Any]) -> list[Any]:
        return [traced.get(k, value) for k, value in enumerate(known)]

    def differentiate(primals: Any, tangents: Any) -> Any:
        point, direction = joined(primals[0]), tangents[0][wrt]
        value, gradient = _call(formula.twin or name, *point)
        change = gradient * direction
        change = (change if value.ndim else change.sum()).astype(value.dtype)
        if formula.twin:
            return [value], [change]
        if not formula.hvp:
            raise NotImplementedError(
                f"{name.removesuffix('_and_grad')} has no derived Hessian-vector product, "
                f"so it can be differentiated only once, and {name} not at all"
            )
        along = _FORMULAS[formula.hvp].along(formula, point, direction)
        return [value, gradient], [change, *_call(formula.hvp, *along)]

    function = jax.custom_jvp(lambda traced: _evaluate(name, joined(traced)))
    function.defjvp(differentiate)
    return function({k: value for k, value in enumerate(arguments) if _is_traced(value)})


def _linear(name: str, arguments: Sequence[Any], slot: int) -> jax.Array:
    """A Hessian-vector product that reverse mode can transpose.

    custom_linear_solve is JAX's public way to declare a symmetric linear map: the map stands in
    for the solver. Its matrix is used only for derivatives in the other arguments, and those have
    been refused.
    """
    like = arguments[_FORMULAS[name].likes[0] or 0]

    def product(_: Any, vector: jax.Array) -> jax.Array:
        (result,) = _evaluate(name, [*arguments[:slot], vector, *arguments[slot + 1 :]])
        return result.reshape(vector.shape).astype(vector.dtype)

    result = jax.lax.custom_linear_solve(lambda x: x, arguments[slot], product, symmetric=True)
    return result.reshape(like.shape).astype(like.dtype if _is_float(like) else result.dtype)
