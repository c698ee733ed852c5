"""Roots by inversion, and maxima by the first-derivative test."""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.limits import limit
from derive.calculus.rewriting import mean_of, rebuild, substitute, unfold
from derive.calculus.work import Stuck, Work
from derive.core.graph import Graph
from derive.core.nodes import Mean, Root
from derive.core.symbols import bounds
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, sigmoid

UNIQUE_ROOT = "the equation has at most one root"
SOME_ROOT = "the equation has a root"

_INVERSES: dict[type, Callable[[Expr], Expr]] = {
    Phi: Phi_inv,
    Phi_inv: Phi,
    sigmoid: lambda p: sp.log(p) - sp.log(1 - p),
    sp.exp: sp.log,
    sp.log: sp.exp,
}


def solve(residual: Expr, unknown: Var, graph: Graph, work: Work) -> Expr:
    """The root in closed form where the equation can be inverted, and a Root node otherwise."""
    residual = unfold(residual, graph, {unknown})
    root = _invert(residual, S.Zero, unknown)
    if root is not None:  # every operation undone is one-to-one, so there is no other
        at_root = substitute(residual, graph, {unknown: root})
        work.require("the inverse solves the equation", at_root, S.Zero)
        work.require_inside(unknown, root)
        return root
    _require_real_unknown(residual, unknown, work)
    slope = Chain(graph, {}, unknown).derivative(residual)
    falling = slope.could_extract_minus_sign()
    rising = -residual if falling else residual
    work.require("the equation is monotonic", slope, S.Zero, "<" if falling else ">", UNIQUE_ROOT)
    for end, side, sign in zip(bounds(unknown.domain)[:2], "+-", "<>", strict=True):
        try:
            value = limit(rising, unknown, end, side)
            work.require("the equation changes sign", value, S.Zero, sign, SOME_ROOT)
        except Stuck:
            work.lemmas.add(SOME_ROOT)
    return Root(residual, unknown)


def _require_real_unknown(function: Expr, unknown: Var, work: Work) -> None:
    if unknown.is_whole:
        raise Stuck(f"{unknown} is a whole number, so a slope says nothing about it")
    require_continuous(function, unknown, work)


def _invert(expr: Expr, value: Expr, unknown: Var) -> Expr | None:
    """Peel operations off `expr = value` until only the unknown is left."""
    if expr == unknown:
        return value
    if expr.is_Add or expr.is_Mul:
        constant, varying = expr.as_independent(unknown, as_Add=expr.is_Add)
        if varying != expr:
            return _invert(varying, value - constant if expr.is_Add else value / constant, unknown)
    elif type(expr) in _INVERSES:
        return _invert(expr.args[0], _INVERSES[type(expr)](value), unknown)
    elif expr.is_Pow and expr.exp.is_Rational and expr.base.is_positive:
        return _invert(expr.base, value ** (1 / expr.exp), unknown)
    return None


def maximise(
    objective: Expr,
    parameters: tuple[Var, ...],
    names: Mapping[Var, Expr],
    graph: Graph,
    work: Work,
) -> Expr:
    """The last parameter's best value, with each earlier one already at its own.

    In each parameter the slope is shown to be a positive multiple of (best - parameter), so the
    objective rises up to the best value and falls after it: the maximum is global.
    """
    objective = unfold(objective, graph, parameters)
    if objective.is_positive:
        objective = _log(objective, graph)
        work.steps.append(("take the logarithm", objective))
    for parameter in parameters:
        _require_real_unknown(objective, parameter, work)
        slope = Chain(graph, {}, parameter).derivative(objective)
        slope = sp.factor_terms(_spread_means(slope, parameter, graph))
        work.steps.append((f"differentiate in {parameter}", slope))
        best, power = _stationary(slope, parameter)
        gap = best**power - parameter**power
        work.require(f"the slope in {parameter} changes sign once", sp.cancel(slope / gap), 0, ">")
        if parameter != parameters[-1]:
            if graph.reach(best) & set(parameters):
                raise Stuck(f"the best {parameter} depends on another unknown")
            if parameter not in names:  # a named one carries its domain as a condition
                work.require_inside(parameter, best)
            objective = substitute(objective, graph, {parameter: names.get(parameter, best)})
    return best


def _log(expr: Expr, graph: Graph) -> Expr:
    def spread(node: Expr) -> Expr:
        if isinstance(node, Mean):
            return Mean(sp.expand_log(node.body), node.args[1])
        return rebuild(node, spread)

    return spread(sp.expand_log(sp.log(expr)))


def _spread_means(expr: Expr, parameter: Var, graph: Graph) -> Expr:
    """Take the parameter out of every mean, so that the means are atoms to solve with."""
    if not isinstance(expr, Mean) or not expr.has(parameter):
        return rebuild(expr, lambda arg: _spread_means(arg, parameter, graph))
    body = sp.expand(expr.body, deep=False, power_base=False, multinomial=False)
    terms = [mean_of(term, expr.args[1], graph) for term in sp.Add.make_args(body)]
    if any(mean.has(parameter) for term in terms for mean in term.atoms(Mean)):
        raise Stuck(f"the equation for {parameter} has no closed form")
    return sp.Add(*terms)


def _stationary(slope: Expr, parameter: Var) -> tuple[Expr, int]:
    """Solve slope = 0, where it has the form c * (a + b * parameter**power)."""
    numerator = sp.together(slope).as_numer_denom()[0]
    for factor in sp.Mul.make_args(sp.factor_terms(numerator)):
        constant, varying = factor.as_independent(parameter, as_Add=True)
        weight, power = varying.as_coeff_exponent(parameter)
        simple = power == 1 or (parameter.is_positive and power.is_Integer and power > 0)
        if constant != 0 and simple and not weight.has(parameter):
            return (-constant / weight) ** (1 / power), int(power)
    raise Stuck(f"the equation for {parameter} has no closed form")
