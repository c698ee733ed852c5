"""Products in which a 0 that a condition gives outweighs a factor that has no value."""

from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.conditions import is_selection, parts
from derive.core.graph import free_axes
from derive.core.indices import Size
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
        if (tests := _selections(weight)) and _may_lack_a_value(other):
            return sp.Piecewise((outer * inner, sp.And(*tests)), (0, True), evaluate=False)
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
def _selections(weight: Expr) -> frozenset[Any]:
    """The tests of where= that must hold if it is not to be 0, be they under a sum."""
    term, condition = parts(weight)
    if condition != sp.true:
        return _selections(term).union(filter(is_selection, sp.And.make_args(condition)))
    if weight.is_Mul:
        return frozenset().union(*map(_selections, weight.args))
    if weight.is_Add:
        return frozenset.intersection(*map(_selections, weight.args))
    if isinstance(weight, nodes.Mean | nodes.Total):
        axis = weight.range.axis
        return frozenset(x for x in _selections(weight.body) if axis not in free_axes(x))
    is_ours = isinstance(weight, Auxiliary) or (isinstance(weight, Quantity) and not weight.owner)
    return _selections(weight.definition) if is_ours else frozenset()


@lru_cache(maxsize=1 << 14)
def _may_lack_a_value(factor: Expr) -> bool:
    """Whether it is more than a polynomial in finite inputs, with sizes for divisors."""
    powers = (x for x in factor.atoms(sp.Pow) if not isinstance(x.base, Size))
    if factor.has(sp.Function) or not all(x.exp.is_Integer and x.exp > 0 for x in powers):
        return True
    names = (name.definition for name in factor.atoms(Quantity))
    return any(map(is_masked, factor.free_symbols)) or any(map(_may_lack_a_value, names))
