"""Last touches to a formula, which change its cost and its looks but not its value."""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import factored, rebuild
from derive.codegen.ir import is_batch
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Size
from derive.core.memo import memoised
from derive.functions.elementary import Share


class Tidy:
    """The calculus writes each sum as a size times a mean. Here the sizes meet, and cancel."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        return self._rewrite(rebuild(expr, self))

    def _rewrite(self, expr: Expr) -> Expr:
        if type(expr) in (nodes.Mean, nodes.Total) and expr.range.points is None:
            sizes, body = _sizes(expr.body)
            batches = sum(map(is_batch, self.graph.axes(body)))
            if isinstance(expr, nodes.Mean) and (batches > 1 or not is_batch(expr.range.axis)):
                return sizes / expr.size * nodes.Total(body, expr.args[1])
            return sizes * expr.func(body, expr.args[1])
        if expr.is_Add:
            terms = _one_gate_each(expr.args)
            sizes = _shared_sizes(terms) if self.graph.axes(expr) else S.One
            return sizes * sp.Add(*(term / sizes for term in terms))
        if gate := gate_of(expr):
            sizes, value = _sizes(gate[0])
            return sizes * gated(value, gate[1])
        if expr.is_Mul:
            return _one_exponential(expr)
        if isinstance(expr, sp.log):
            logs, rest = _exponents(expr.args[0])
            return sp.Add(*logs) + sp.log(rest) if logs else expr
        return expr


def gate_of(expr: Expr) -> tuple[Expr, Expr] | None:
    """(value, condition), if `expr` is that value under that condition and otherwise 0."""
    is_gate = isinstance(expr, sp.Piecewise) and expr.args[1:] == ((S.Zero, sp.true),)
    return expr.args[0].args if is_gate else None


def gated(value: Expr, condition: Expr) -> Expr:
    return sp.Piecewise((value, condition), (0, True), evaluate=False)


def with_joined_residuals(slope: Expr) -> Expr:
    """p - delta in one piece, where the chain rule has put each under the same condition."""
    if not (slope.has(nodes.Delta) and slope.has(sp.Piecewise)):
        return slope
    slope = rebuild(slope, with_joined_residuals)
    groups: dict[Expr, list[tuple[Expr, Expr]]] = {}
    for term in slope.args if slope.is_Add else ():
        gates, others = sp.sift(sp.Mul.make_args(term), lambda x: bool(gate_of(x)), binary=True)
        if len(gates) == 1:
            value, condition = gates[0].args[0].args
            groups.setdefault(condition, []).append((term, sp.Mul(value, *others)))
    for condition, group in groups.items():
        terms, values = (sp.Add(*side) for side in zip(*group, strict=True))
        if group[1:] and values.has(nodes.Delta) and values.has(Share):
            slope += gated(factored(_where_it_holds(values, condition)), condition) - terms
    return slope


def _where_it_holds(value: Expr, condition: Expr) -> Expr:
    if (gate := gate_of(value)) and gate[1] == condition:
        return gate[0]
    is_plain = value.is_Add or value.is_Mul
    return rebuild(value, lambda arg: _where_it_holds(arg, condition)) if is_plain else value


def _one_gate_each(terms: Iterable[Expr]) -> list[Expr]:
    """Terms under the same condition share one gate."""
    by_condition: dict[Expr, list[tuple[Expr, Expr]]] = {}
    others = []
    for term in terms:
        sizes, rest = _sizes(term)
        weight, rest = rest.as_coeff_Mul()
        if gate := gate_of(rest):
            by_condition.setdefault(gate[1], []).append((term, weight * sizes * gate[0]))
        else:
            others.append(term)
    for condition, group in by_condition.items():
        values = [value for _, value in group]
        sizes = _shared_sizes(values)
        joined = sizes * gated(sp.Add(*(value / sizes for value in values)), condition)
        others.append(joined if group[1:] else group[0][0])
    return others


def _sizes(product: Expr) -> tuple[Expr, Expr]:
    """Its factors that are whole powers of sizes, and the others."""
    factors = sp.Mul.make_args(product)
    sizes = [x for x in factors if isinstance(x.as_base_exp()[0], Size) and _power(x).is_Integer]
    return sp.Mul(*sizes), sp.Mul(*(x for x in factors if x not in sizes))


def _power(factor: Expr) -> Expr:
    return factor.as_base_exp()[1]


def _shared_sizes(terms: Iterable[Expr]) -> Expr:
    first, *others = (_sizes(term)[0].as_powers_dict() for term in terms)
    shared = S.One
    for size, power in first.items():
        powers = [power, *(other.get(size, 0) for other in others)]
        if all(other * power > 0 for other in powers):
            shared *= size ** min(powers, key=abs)
    return shared


def _exponents(product: Expr) -> tuple[list[Expr], Expr]:
    factors = sp.Mul.make_args(product)
    logs = [x.args[0] for x in factors if isinstance(x, sp.exp)]
    return logs, sp.Mul(*(x for x in factors if not isinstance(x, sp.exp)))


def _one_exponential(product: Expr) -> Expr:
    """exp(a) * exp(b) as exp(a + b), which stays in range where the shift b makes up for a."""
    logs, rest = _exponents(product)
    return rest * sp.exp(sp.Add(*logs)) if len(logs) > 1 else product
