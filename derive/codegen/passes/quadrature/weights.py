"""Writes an integral, an expectation or a sum as a formula against a weight, before any derivative.

Every exponential factor goes into the weight, through its logarithm. The derivatives then share
that weight, and so the nodes.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.polynomials import quadratic_in
from derive.calculus.rewriting import factored, rebuild, unfold
from derive.codegen.passes.quadrature.landmarks import HIGHEST_POWER, Landmarks
from derive.codegen.passes.quadrature.nodes import Height, OverVariable, Quadrature, Weight
from derive.codegen.passes.stabilise import stabilise
from derive.codegen.passes.stable.logarithms import size_and_sign
from derive.codegen.passes.stable.terms import is_positive, spread
from derive.core.errors import DerivationError
from derive.core.expressions import powers
from derive.core.graph import Graph, bound_by
from derive.core.nodes import bound_axes
from derive.core.variable import Var
from derive.functions import record_of, sigmoid
from derive.functions.elementary import Log1p, LogSumExp
from derive.functions.logistic import Bell, LogSigmoid
from derive.functions.tails import LogDensity, Tail

_LINE = (-sp.oo, sp.oo)
_LOWEST_POWER = sp.Rational(-9, 10)  # one below it leaves mass within 1e-150 of an end
_LARGEST_NUMBER = 10**30


class Weights:
    """`name` gives a formula a temporary, from the formula and a hint."""

    def __init__(self, graph: Graph, name: Callable[[Expr, str], Expr]) -> None:
        self._graph, self._name = graph, name
        self._variable = cache(_variable)

    def expectation(self, body: Expr, var: Var, law: Any) -> Expr:
        """Over the standard law, so that a narrow one loses no digits, nor do its derivatives."""
        standard = law.standardised(var)[1]
        x = self._variable(var.name, *standard.support, law.is_discrete)
        body = self._over(body, var, law.standardised(x)[0])
        if law.is_discrete:
            return self._weighted(body * standard.density(x), x, standard.support, law.location)
        if isinstance(tail := stabilise(standard.cdf(x)), Tail):  # its density has a kernel
            t, shapes = self._variable(var.name, *_LINE), tail.args[2:]
            body = _stretched(body, x, t, *standard.support)
            return self._weighted(body * sp.exp(LogDensity(t, *shapes)), t, _LINE)
        return self._integral(body * standard.density(x), x, *standard.support)

    def log_of_probability(self, curve: Expr, var: Var, law: Any) -> Expr:
        """That of E[f(u)], where f(-u) = 1 - f(u), from the smaller of it and its complement."""
        *shapes, u = unfold(curve, self._graph, {var}).args
        is_large = sp.Gt(u.xreplace({var: law.location}), 0, evaluate=False)
        side = self._name(sp.Piecewise((-1, is_large), (1, True)), "side")
        smaller = self.expectation(curve.func(*shapes, side * u), var, law)
        return sp.Piecewise((Log1p(-smaller), is_large), (sp.log(smaller), True))

    def integral(self, body: Expr, var: Var, low: Expr, high: Expr) -> Expr:
        x = self._variable(var.name, low, high)
        return self._integral(self._over(body, var, x), x, low, high)

    def series(self, body: Expr, var: Var, low: Expr, high: Expr) -> Expr:
        x = self._variable(var.name, low, high, True)
        return self._weighted(self._over(body, var, x), x, (low, high), low)

    def _over(self, body: Expr, var: Var, value: Expr) -> Expr:
        """The body at another variable, which it must depend on entry by entry."""
        body = unfold(body, self._graph, {var})
        for node in sp.preorder_traversal(body):
            if (bound_by(node) or bound_axes(node)) and var in self._graph.reach(node):
                if isinstance(node, OverVariable | sp.Integral):
                    raise DerivationError(
                        f"an integral or a sum lies inside that over {var}, and quadrature has one "
                        "dimension only: its cost is a power of their number"
                    )
                raise DerivationError(
                    f"the integrand holds a sum, a maximum or a root that depends on {var}, and "
                    "quadrature takes each entry alone; put the integral inside, if that is equal"
                )
        return body.xreplace({var: value})

    def _integral(self, body: Expr, x: Var, low: Expr, high: Expr) -> Expr:
        """An end with a strong singularity goes to infinity, where logarithms reach its mass."""
        body = _with_roots_at_ends(_with_common_factors(body), x, low, high)
        at_low, at_high = (_is_singular(body, x, end) for end in (low, high))
        t, length = self._variable(x.name, *_LINE), high - low
        if at_low and at_high:
            body = length * _stretched(body, x, t, low, high) * Bell(t)
            return self._weighted(body, t, _LINE)
        if not at_low and not at_high:
            return self._weighted(body, x, (low, high))
        end, other = (low, high) if at_low else (high, low)
        reach = other if other.is_infinite else other - end
        side = 1 if is_positive(reach, True) or reach == sp.oo else sp.sign(reach)
        body = _affine_at(body, x, end, side * sp.exp(t)) * sp.exp(t)
        far = sp.oo if other.is_infinite else sp.log(side * reach)
        return (side if at_low else -side) * self._weighted(body, t, (-sp.oo, far))

    def _weighted(self, body: Expr, x: Var, ends: tuple[Expr, Expr], bulk: Any = None) -> Expr:
        level, rest = _level_and_rest(body)
        return sp.Add(*(self._against(own, rest, x, ends, bulk) for own in _apart(level, x)))

    def _against(self, level: Expr, rest: Expr, x: Var, ends: tuple[Expr, Expr], bulk: Any) -> Expr:
        # Without its constant, the level's height shows how much rounding there is in it.
        offset, level = level.as_independent(x, as_Add=True)
        constant, rest = rest.as_independent(x, as_Add=False)
        if rest == 0 or constant == 0:
            return S.Zero
        marks, routine, gauges = {bulk: S.One}, "_series", list[Expr]()
        if not x.is_whole:
            found = Landmarks(level, rest, x)
            marks = {place: width for place, width in found.marks.items() if place not in ends}
            marks = found.marks if found.bell else marks or {S.Zero: S.One}
            is_even = found.bell and found.is_complete and ends == _LINE
            routine = "_normal_integrals" if is_even else "_integrals"
            gauges = found.gauges
            if gauges and not found.bell and any(end.is_infinite for end in ends):
                gauges = [gauge * fall for gauge in gauges for fall in (rest, 1 / (1 + x**2))]
        places = stabilise(sp.Tuple(*(part for mark in marks.items() for part in mark)))
        node = Height(sp.Tuple(level, rest, *gauges), x, *ends, places, sp.Symbol(routine))
        height = self._name(node, "height")
        total = self._name(Quadrature(rest * Weight(level, height, x), x, *ends), "integral")
        return constant * sp.exp(height + offset) * total


def is_symmetric_curve(call: Expr) -> bool:
    record = record_of(call)
    if record is None or record.complement is None:
        return False
    return bool(record.complement(*call.args) == call.func(*call.args[:-1], -call.args[-1]))


def _variable(name: str, low: Expr, high: Expr, is_whole: bool = False) -> Var:
    """One that knows what its ends tell of it."""
    has_sign = all(end == sp.oo or is_positive(end, True) for end in (low, high))
    x = Var(name, **{"nonnegative" if is_whole else "positive": has_sign or None})
    if is_whole:
        x.domain = S.Naturals0 if has_sign else S.Integers
    elif low.is_number and high.is_number and low != high:
        x.domain = sp.Interval.open(*sorted((low, high)))
    return x


def _with_common_factors(body: Expr) -> Expr:
    """SymPy puts all of an integrand inside its Piecewise."""
    if not isinstance(body, sp.Piecewise):
        return factored(body) if body.is_Add else body
    rows = [(_with_common_factors(value), test) for value, test in body.args]
    own = [{*sp.Mul.make_args(value)} for value, _ in rows if value != 0] or [set()]
    shared = sp.Mul(*set.intersection(*own))
    return shared * sp.Piecewise(*((value / shared, test) for value, test in rows))


def _vanishes(polynomial: Expr, x: Var, end: Expr) -> bool:
    is_polynomial = len(quadratic_in(polynomial, x) or ()) > 1
    return is_polynomial and not end.is_infinite and spread(polynomial.xreplace({x: end})) == 0


def _with_roots_at_ends(expr: Expr, x: Var, low: Expr, high: Expr) -> Expr:
    """1 - x**2 as (1 - x)(1 + x), each of which keeps its digits at its end."""
    terms = quadratic_in(expr, x) or []
    for end, sign in ((low, 1), (high, -1)) if len(terms) == 3 and expr.is_Add else ():
        if _vanishes(expr, x, end):
            return sign * (x - end) * (sign * (terms[2] * (x + end) + terms[1]))
    return rebuild(expr, lambda arg: _with_roots_at_ends(arg, x, low, high))


def _is_singular(body: Expr, x: Var, end: Expr) -> bool:
    return any(
        _vanishes(factor, x, end)
        for base, power in (each.args for each in body.atoms(sp.Pow))
        if not power.is_Integer and not is_positive(power - _LOWEST_POWER, True)
        for factor in sp.Mul.make_args(base)
    )


def _affine_at(expr: Expr, x: Var, end: Expr, distance: Expr, *other: Expr) -> Expr:
    """With x at this distance from an end. A line that vanishes at either end is exact there."""
    terms = quadratic_in(expr, x) or []
    for start, offset in ((end, distance), other or (end, distance)) if len(terms) == 2 else ():
        if _vanishes(expr, x, start):
            return terms[1] * offset
    if expr == x:
        return end + distance
    return rebuild(expr, lambda arg: _affine_at(arg, x, end, distance, *other))


def _stretched(body: Expr, x: Var, t: Var, low: Expr, high: Expr) -> Expr:
    """With the range of x as the whole line of t."""
    if high == sp.oo:
        return _affine_at(body, x, low, sp.exp(t))
    length = high - low
    return _affine_at(body, x, low, length * sigmoid(t), high, -length * sigmoid(-t))


def _level_and_rest(body: Expr) -> tuple[Expr, Expr]:
    """Each factor is stabilised alone, so that a normal density stays what it is."""
    level, rest = S.Zero, S.One
    for factor in (part for own in sp.Mul.make_args(body) for part in _stable_factors(own)):
        ((base, power),) = powers(factor)
        size, left = (S.Zero, factor) if isinstance(base, sp.Piecewise) else size_and_sign(factor)
        if left == factor and power.is_number and abs(power) > HIGHEST_POWER and is_positive(base):
            size, left = power * sp.log(base), S.One
        if left.is_Rational and max(abs(left.p), left.q) > _LARGEST_NUMBER:  # as 200! is
            size, left = sp.Rational(str(sp.log(abs(left)).evalf(25))), sp.sign(left)
        level, rest = level + size, rest * left
    return stabilise(level), stabilise(rest)


def _apart(level: Expr, x: Var) -> list[Expr]:
    """A level for each component of a mixture in which a peak could hide beneath the others."""
    choices = []
    for term in sp.Add.make_args(level):
        power, total = term.as_independent(x, as_Add=False)
        logs = total.args if isinstance(total, LogSumExp) else ()
        if isinstance(total, LogSigmoid):
            power, total, logs = -power, -total, (S.Zero, -total.args[0])
        if logs and not power.is_negative and Landmarks(S.Zero, total, x).gauges:
            choices.append([own - total for own in logs])
    return [level + sp.Add(*shares) for shares in product(*choices)]


def _stable_factors(factor: Expr) -> tuple[Expr, ...]:
    return sp.Mul.make_args(stabilise(factor))
