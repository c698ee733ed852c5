"""Expectations of functions with kinks or jumps: through the CDF, or by integrating each piece."""

import itertools
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus import integration
from derive.calculus.integrals.kinks import smooth_pieces
from derive.calculus.polynomials import terms_in
from derive.calculus.signs import Signs
from derive.calculus.summation.closed import closed_form
from derive.calculus.work import Stuck
from derive.core.expressions import KINKED
from derive.core.graph import Graph
from derive.core.nodes import Node
from derive.core.summation import MOST_TERMS, Summation
from derive.core.variable import Var, is_whole
from derive.distributions import Law
from derive.functions import Phi, phi

Steps = dict[Expr, Expr]  # the weight of [z <= t] for each t, which is whole or oo

_INTEGRABLE = (*KINKED, sp.exp, sp.log, Phi, phi, sp.erf, sp.erfc)


def integrated(function: Expr, z: Var, law: Law, graph: Graph, signs: Signs) -> Expr:
    """For a continuous law. Raises Stuck where no closed form is found."""
    pieces = smooth_pieces(function, z, *law.support, signs)
    if not any(piece.has(z) for piece, *_ in pieces):
        return sp.Add(*(piece * _mass(law, low, high) for piece, low, high in pieces if piece != 0))
    density = law.density(z)
    if any(node.has(z) for node in function.atoms(Node)) or not _is_promising(function, z, density):
        raise Stuck("it has no closed form")
    return integration.evaluate(
        sp.Integral(function * density, (z, *law.support)), None, graph, signs.work
    )


def _is_promising(function: Expr, z: Var, density: Expr) -> bool:
    """A search for an antiderivative takes seconds to fail."""
    calls = [call for call in function.atoms(sp.Function, sp.Max, sp.Min) if call.has(z)]
    if not density.has(z):
        return not any(call.args[0].find(lambda inner: inner in calls) for call in calls)
    inner = [power.base for power in function.atoms(sp.Pow) if not power.exp.is_positive]
    inner += [call.args[0] for call in calls if isinstance(call, sp.log)]
    is_plain = all(isinstance(call, _INTEGRABLE) for call in calls)
    is_plain &= not any(part.is_Add or part in calls for part in inner if part.has(z))
    return is_plain and any(not isinstance(call, sp.exp | sp.log | phi) for call in calls)


def _mass(law: Law, low: Expr, high: Expr) -> Expr:
    start, end = law.support
    if high == end:
        return S.One if low == start else law.tail(low)
    return law.cdf(high) - (S.Zero if low == start else law.cdf(low))


def summed(function: Expr, z: Var, law: Law, graph: Graph, signs: Signs) -> Expr:
    """For a discrete law. Raises Stuck where no closed form is found."""
    low, high = law.support
    whole = Summation(function * law.density(z), z, low, high)
    if (few := whole.written_out()) is not None:
        return few
    cases, rest = sp.sift(sp.Mul.make_args(function), _is_indicator, binary=True)
    if not cases:
        if (found := closed_form(whole, graph, signs.work)) is None or found.value.has(Summation):
            raise Stuck("it has no closed form")
        return found.value
    test, smooth = sp.And(*(case.args[0].cond for case in cases)), sp.Mul(*rest)
    if isinstance(test, sp.Eq) and is_whole(at := _threshold(test, z, signs)[0]):
        inside = sp.And(at >= low, at <= high)
        return sp.Piecewise(((smooth * law.density(z)).xreplace({z: at}), inside), (0, True))
    steps = _steps(test, z, signs).items()
    return sp.Add(*(weight * _up_to(t, smooth, z, law, graph, signs) for t, weight in steps))


def _is_indicator(factor: Expr) -> bool:
    return isinstance(factor, sp.Piecewise) and [case.expr for case in factor.args] == [1, 0]


def _up_to(last: Expr, function: Expr, z: Var, law: Law, graph: Graph, signs: Signs) -> Expr:
    if last.is_Integer and last < MOST_TERMS // 8:
        return sp.Add(*((function * law.density(z)).xreplace({z: k}) for k in range(last + 1)))
    if last == sp.oo:
        return summed(function, z, law, graph, signs) if function.has(z) else function
    if function.has(z):
        raise Stuck("it has no closed form")
    return function * sp.Piecewise((law.cdf(last), last >= 0), (0, True))


def _threshold(test: Any, z: Var, signs: Signs) -> tuple[Expr, int]:
    """Where its sides meet, and the sign of their difference beyond that."""
    line = terms_in(test.lhs - test.rhs, z)
    if not line.keys() <= {S.One, z} or not (sign := signs(line.get(z, S.Zero))):
        raise Stuck(f"it is not known where {test} holds")
    return -line.get(S.One, S.Zero) / line[z], sign


def _steps(test: Any, z: Var, signs: Signs) -> Steps:
    """Where a condition holds, as a sum of steps."""
    if not test.has(z):
        return {sp.oo: sp.Piecewise((1, test), (0, True))}
    if isinstance(test, sp.And):
        first, *others = test.args
        sides = (_steps(part, z, signs).items() for part in (first, sp.And(*others)))
        return _gathered([(sp.Min(s, t), a * b) for (s, a), (t, b) in itertools.product(*sides)])
    if isinstance(test, sp.Or | sp.Ne):
        opposite = _steps(sp.Not(test).to_nnf(simplify=False), z, signs)
        return _gathered([(sp.oo, S.One), *((t, -weight) for t, weight in opposite.items())])
    if not test.is_Relational:
        raise Stuck(f"it is not known where {test} holds")
    at, sign = _threshold(test, z, signs)
    up_to, below = (at, at - 1) if is_whole(at) else (sp.floor(at), sp.ceiling(at) - 1)
    before, on, after = (S(int(bool(test.func(gap, 0)))) for gap in (-sign, 0, sign))
    return _gathered([(below, before - on), (up_to, on - after), (sp.oo, after)])


def _gathered(pairs: list[tuple[Expr, Expr]]) -> Steps:
    steps = {t: sp.Add(*(weight for s, weight in pairs if s == t)) for t, _ in pairs}
    return {t: weight for t, weight in steps.items() if weight != 0}
