"""Sums of means that cancel: a constant in each, raw moments, and a square that is written out."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import mean_of
from derive.codegen.passes.stable.terms import are_equal, spread
from derive.core.expressions import is_arithmetic, powers
from derive.core.graph import Graph, free_axes
from derive.core.nodes import Mean, Reduction
from derive.core.symbols import Quantity

_MOST_MEANS, _HIGHEST_MOMENT, _LONGEST = 8, 4, 40


def _mean(body: Expr, like: Mean) -> Expr:
    return mean_of(body, like.args[1], Graph())


def _means(expr: Expr) -> Iterator[Mean]:
    """Those that it is a rational function of."""
    if isinstance(expr, Mean):
        yield expr
    elif is_arithmetic(expr):
        yield from (mean for arg in expr.args for mean in _means(arg))


def _opened(total: Expr) -> Expr:
    """With the names of quotients of means written out."""
    names = (x for x in total.atoms(Quantity) if x.floor is None and x.definition.is_Mul)
    return total.xreplace({x: x.definition for x in names if [*_means(x.definition)]})


def shared_constant(total: Expr) -> Expr | None:
    """c in (s + c) - mean(s + c), which would take the digits of s with it."""
    opened, parts = _opened(total), {}
    for mean in _means(opened):
        for factor in sp.Mul.make_args(mean.body):
            terms = sp.Add.make_args(factor)
            fixed = sp.Add(*(x for x in terms if mean.range.axis not in free_axes(x)))
            # A centre comes from the entries, and taking that out would lose digits.
            if fixed not in (0, factor) and not Graph().behind(fixed).has(Reduction):
                weight = mean.body / factor
                parts[mean] = _mean(weight * (factor - fixed), mean) + fixed * _mean(weight, mean)
    if not parts:
        return None
    new = spread(opened.xreplace(parts))
    is_shorter = len(sp.Add.make_args(new)) <= len(sp.Add.make_args(spread(opened)))
    return new if is_shorter and sp.count_ops(new) < sp.count_ops(opened) else None


def expanded_square(total: Expr) -> Expr | None:
    """u @ u - 2 u @ v + v @ v as one sum of squares, where that takes no more work."""
    opened, groups = _opened(total), dict[Any, list[tuple[Expr, Mean]]]()
    for term in sp.Add.make_args(opened):
        means = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, Mean)]
        if len(means) == 1 and not (weight := term / means[0]).has(Mean):
            mean = means[0]
            if mean.body.is_polynomial() and mean.range.axis not in free_axes(weight):
                groups.setdefault((mean.args[1], free_axes(mean)), []).append((weight, mean))
    for group in (group for group in groups.values() if 2 < len(group) <= _MOST_MEANS):
        body = sp.Add(*(weight * mean.body for weight, mean in group))
        if sp.count_ops(body) < _LONGEST and all(
            abs(n) <= _HIGHEST_MOMENT for n in _exponents(body)
        ):
            square = sp.factor(body)
            if any(base.is_Add and n == 2 for base, n in powers(square)):
                old = sp.Add(*(weight * mean for weight, mean in group))
                return opened - old + _mean(square, group[0][1])
    return None


def _exponents(expr: Expr) -> list[Expr]:
    return [power.exp if power.exp.is_number else sp.oo for power in expr.atoms(sp.Pow)]


def raw_moments(total: Expr) -> Expr | None:
    """mean(f**2) - mean(f)**2 and its like, in deviations from the mean, weighted or not.

    That is exact for any sum of moments that a shift of f leaves as it is.
    """
    opened = _opened(total)
    means = list(sp.ordered(set(_means(opened))))
    if not 1 < len(means) <= _MOST_MEANS:
        return None
    for first in means:
        own = [mean for mean in means if mean.args[1] == first.args[1]]
        for weight in (S.One, *(mean.body for mean in own if mean != first)):
            values = first.body / weight
            if sp.denom(values).is_number and not values.has(Mean):
                if (centred := _centred(opened, own, first, weight)) is not None:
                    return centred
    return None


def _centred(total: Expr, means: list[Mean], first: Mean, weight: Expr) -> Expr | None:
    values, symbol, shift = first.body / weight, sp.Dummy(real=True), sp.Dummy(real=True)
    bodies = {mean: mean.body.subs(values, symbol) for mean in means}
    bodies = {mean: body for mean, body in bodies.items() if body.has(symbol)}
    if len(bodies) < 2 or not all(body.is_polynomial(symbol) for body in bodies.values()):
        return None
    if max(sp.degree(body, symbol) for body in bodies.values()) > _HIGHEST_MOMENT:
        return None

    def shifted(mean: Mean, by: Expr) -> Expr:
        body = bodies[mean].xreplace({symbol: symbol + by})
        terms = sp.Poly(body, symbol, shift).terms()
        return sp.Add(*(shift**j * _mean(c * values**k, mean) for (k, j), c in terms))

    part = sp.Add(*(term for term in total.args if term.has(*bodies)))
    before, after = (part.xreplace({x: shifted(x, by) for x in bodies}) for by in (0, shift))
    if not are_equal(before, after):
        return None
    deviation = values - first / _mean(weight, first)
    moments = {x: Mean(body.xreplace({symbol: deviation}), x.args[1]) for x, body in bodies.items()}
    return total - part + part.xreplace({**moments, first: S.Zero})
