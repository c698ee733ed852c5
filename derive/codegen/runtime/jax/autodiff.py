"""Hands the derived derivatives to JAX, and refuses those that were not derived."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from derive.codegen.runtime.formulas import _FORMULAS, _Formula
from derive.codegen.runtime.jax.evaluation import (
    _evaluate,
    _is_float,
    _is_traced,
    _own_rules,
    _prepared,
)


class _Factor(NamedTuple):
    """A derivative that `function` returns at `place`. The result lacks its dimensions `summed`."""

    function: str
    place: int
    summed: tuple[int, ...] = ()

    def push(self, formula: _Formula, point: Any, found: Any, tangent: Any, like: Any) -> Any:
        return (found[self.function][self.place] * tangent).sum(self.summed)


class _Product(NamedTuple):
    """A Jacobian, by the functions that multiply it with a vector: each with the vector's name."""

    left: tuple[str, str]
    right: tuple[str, str]
    function: None = None  # none returns the Jacobian itself

    def push(self, formula: _Formula, point: Any, found: Any, tangent: Any, like: Any) -> Any:
        return _linear(formula, self, point, tangent, like)


def _call(name: str, *given: Any) -> list[jax.Array]:
    """The results of a formula, with their derivatives attached."""
    formula = _FORMULAS[name]
    with _own_rules():
        arguments = [_prepared(*pair) for pair in zip(formula.inputs, given, strict=True)]
        moves = any(_is_traced(x) and _is_float(x) for x in arguments)
        results = (_with_rules if moves else _evaluate)(name, arguments)
        return [
            x.astype(given[k].dtype) if k is not None and _is_half(given[k]) else x
            for x, k in zip(results, formula.likes, strict=True)
        ]


def _reduced(name: str, terms: str, reduction: str, *given: Any) -> jax.Array:
    """A mean of per-sample terms, their sum, or the terms."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
    formula = _FORMULAS[name]
    with _own_rules():
        arguments = [_prepared(*pair) for pair in zip(formula.inputs, given, strict=True)]
        (result,) = _call(terms if reduction == "none" else name, *arguments)
        if reduction != "sum":
            return result
        return result * jnp.asarray(formula.batch_size(arguments), result.dtype)


def _detached(*given: Any) -> list[Any]:
    return [jax.lax.stop_gradient(x) if _is_traced(x) else x for x in given]


def _passed_on(formula: _Formula, function: str, point: Any, **vector: Any) -> list[Any]:
    """The arguments of another function, from those of this one."""
    known = {own.name: x for own, x in zip(formula.inputs, point, strict=True)} | vector
    return [known[own.name] for own in _FORMULAS[function].inputs]


def _is_half(value: Any) -> bool:
    return _is_float(value) and value.dtype.itemsize < 4


def _with_rules(name: str, arguments: Sequence[Any]) -> list[jax.Array]:
    known = [None if _is_traced(value) else value for value in arguments]

    def joined(traced: dict[int, Any]) -> list[Any]:
        return [traced.get(k, value) for k, value in enumerate(known)]

    def differentiate(primals: Any, tangents: Any) -> Any:
        still = jax.custom_derivatives.SymbolicZero
        moving = {k: x for k, x in tangents[0].items() if not isinstance(x, still)}
        with _own_rules():
            return _changes(name, joined(primals[0]), moving)

    function = jax.custom_jvp(lambda traced: _evaluate(name, joined(traced)))
    function.defjvp(differentiate, symbolic_zeros=True)
    return function({k: value for k, value in enumerate(arguments) if _is_traced(value)})


def _changes(name: str, point: list[Any], tangents: dict[int, Any]) -> Any:
    """The results, and how they change with the arguments that have `tangents`."""
    formula, detached = _FORMULAS[name], "jax.lax.stop_gradient({})"
    pairs = ((result, k) for result in range(len(formula.outputs)) for k in tangents)
    rules = {pair: formula.rule(*pair, detached) for pair in pairs}
    factors = dict.fromkeys(rule.function for rule in rules.values() if rule.function)
    found = {key: _call(key, *_passed_on(formula, key, point)) for key in factors}
    results = found[formula.twin][:1] if formula.twin in found else found.get(name)
    results = results or _call(name, *point)
    changes = [jnp.zeros_like(result) for result in results]
    for (result, k), rule in rules.items():
        part = rule.push(formula, point, found, tangents[k], results[result])
        changes[result] += part.reshape(results[result].shape).astype(results[result].dtype)
    return results, changes


def _linear(formula: _Formula, rule: _Product, point: list[Any], tangent: Any, like: Any) -> Any:
    """The Jacobian times `tangent`, in a form that reverse mode can transpose.

    custom_linear_solve is JAX's public way to give a linear map with its transpose: the two stand
    in for the solvers, and act on a pair of an argument and a result. JAX would take the map's
    own derivative for zero, so that is refused.
    """

    def product(function: str, name: str, vector: jax.Array, like: jax.Array) -> jax.Array:
        (result,) = _evaluate(function, _passed_on(formula, function, fixed, **{name: vector}))
        return result.reshape(like.shape).astype(like.dtype)

    def push(_: Any, pair: Any) -> Any:
        return jnp.zeros_like(pair[0]), product(*rule.right, pair[0], pair[1])

    def pull(_: Any, pair: Any) -> Any:
        return product(*rule.left, pair[1], pair[0]), jnp.zeros_like(pair[1])

    fixed = [_underived(formula, k, value) for k, value in enumerate(point)]
    pair = tangent, jnp.zeros_like(like) * tangent.sum().astype(like.dtype)  # both must be linear
    return jax.lax.custom_linear_solve(lambda x: x, pair, push, pull)[1]


def _underived(formula: _Formula, argument: int, value: Any) -> Any:
    """`value`, which must not be differentiated again."""

    def refuse(primals: Any, tangents: Any) -> Any:
        raise NotImplementedError(
            f"{formula.title} has no derived derivative of its Jacobian or Hessian in "
            f"{formula.inputs[argument].name}"
        )

    if not (_is_traced(value) and _is_float(value)):
        return value
    identity = jax.custom_jvp(lambda value: value)
    identity.defjvp(refuse)
    return identity(value)
