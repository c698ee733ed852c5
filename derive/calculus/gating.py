"""Products in which a 0 that a condition gives outweighs a factor that has no value."""

from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.conditions import is_selection, kept, parts
from derive.core.expressions import divisors, is_power
from derive.core.graph import free_axes
from derive.core.indices import Position, Size
from derive.core.symbols import Auxiliary, Quantity, is_masked


def times(outer: Expr, inner: Expr) -> Expr:
    """A product that is 0 wherever a factor's case is, even if another is infinite there."""
    for gated, other in ((inner, outer), (outer, inner)):
        factors = sp.Mul.make_args(gated)
        if (gate := next(filter(_is_gate, factors), None)) is not None:
            rest = other * sp.Mul(*(factor for factor in factors if factor is not gate))
            if rest.is_number:
                break
            rows = ((value if value == 0 else value * rest, test) for value, test in gate.args)
            return _as_one_gate(sp.Piecewise(*rows, evaluate=False))
    if inner.is_Add and all(any(map(_is_gate, sp.Mul.make_args(term))) for term in inner.args):
        return sp.Add(*(times(outer, term) for term in inner.args))
    for weight, other in ((outer, inner), (inner, outer)):
        if _reached(weight, True) != sp.true and _may_lack_a_value(other):
            if (condition := _reached(weight, _has_a_pole(other))) != sp.true:
                return sp.Piecewise((outer * inner, condition), (0, True), evaluate=False)
    return outer * inner


def _is_gate(expr: Expr) -> bool:
    return isinstance(expr, sp.Piecewise) and any(pair.expr == 0 for pair in expr.args)


def _as_one_gate(gate: Expr) -> Expr:
    """Of two selections, one inside the other, the inner may never fail."""
    value, outer = parts(gate)
    for factor in sp.Mul.make_args(value) if outer != sp.true else ():
        term, inner = parts(factor)
        if inner != sp.true and (is_selection(outer) or is_selection(inner)):
            others = (x for x in sp.Mul.make_args(value) if x is not factor)
            rows = (sp.Mul(term, *others), sp.And(outer, inner)), (0, True)
            return _as_one_gate(sp.Piecewise(*rows, evaluate=False))
    return gate


@lru_cache(maxsize=1 << 14)
def _reached(weight: Expr, counting: bool) -> Any:
    """What where= must let through, even under a sum, if a weight is not to be 0.

    A test of a sum's own index shows only by `counting` the terms that pass, which takes time.
    """
    term, condition = parts(weight)
    if condition != sp.true:
        return sp.And(_reached(term, counting), *filter(is_selection, sp.And.make_args(condition)))
    if weight.is_Mul:
        return sp.And(*(_reached(factor, counting) for factor in weight.args))
    if weight.is_Add:
        each = [_reached(part, counting) for part in weight.args]
        shared = frozenset.intersection(*map(sp.And.make_args, each))
        return sp.And(*shared) if shared or not counting else sp.Or(*each)
    if isinstance(weight, nodes.Mean | nodes.Total):
        tests = sp.And.make_args(_reached(weight.body, counting))
        own, outside = sp.sift(tests, lambda x: weight.range.axis in free_axes(x), binary=True)
        if counting and (masks := [test for test in own if not _is_of_positions(test)]):
            outside.append(nodes.Mean(kept(1, sp.And(*masks)), weight.args[1]) > 0)
        return sp.And(*outside)
    is_ours = isinstance(weight, Auxiliary) or (isinstance(weight, Quantity) and not weight.owner)
    return _reached(weight.definition, counting) if is_ours else sp.true


def _is_of_positions(test: Any) -> bool:
    return all(isinstance(symbol, Position | Size) for symbol in test.free_symbols)


def _has_a_pole(factor: Expr) -> bool:
    """At some entries, as the slope of a norm has. A count of terms is refused where it is 0."""
    return any(
        free_axes(x) and not (x.is_positive or x.has(sp.Piecewise)) for x in divisors(factor)
    )


@lru_cache(maxsize=1 << 14)
def _may_lack_a_value(factor: Expr) -> bool:
    """Whether it is more than a polynomial in finite inputs, with sizes for divisors."""
    powers = (x for x in factor.atoms(sp.Pow) if not isinstance(x.base, Size))
    if factor.has(sp.Function) or not all(map(is_power, powers)):
        return True
    names = (name.definition for name in factor.atoms(Quantity))
    return any(map(is_masked, factor.free_symbols)) or any(map(_may_lack_a_value, names))
