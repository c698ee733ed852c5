"""Maxima by the first-derivative test, one unknown at a time."""

import itertools
from collections.abc import Mapping

import sympy as sp
from sympy import Expr

from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.rewriting import mean_of, rebuild, substitute, unfold
from derive.calculus.work import StepRule, Stuck, Work, need_real
from derive.core.graph import Graph
from derive.core.nodes import Mean
from derive.core.symbols import Quantity
from derive.core.variable import Var

ATTAINED = "the maximum is attained"


def maximise(
    objective: Expr,
    parameters: tuple[Var, ...],
    wanted: Var,
    earlier: Mapping[Var, Quantity],
    later: Mapping[Var, Quantity],
    graph: Graph,
    work: Work,
) -> Expr:
    """The value of `wanted` at the maximum over all the parameters.

    Each parameter's slope is shown to be a positive multiple of (best - parameter), whatever the
    remaining ones are. So the objective rises up to the best value and falls after it, and the
    maximum is global. `earlier` and `later` are the names that the author gave to best values.
    """
    objective = unfold(objective, graph, parameters)
    if objective.is_positive:
        objective = work.record(StepRule.LOGARITHM, objective, _log(objective, graph))
    answer = wanted
    for parameter in parameters:
        best = _best(objective, parameter, graph, work)
        is_final = graph.reach(best).isdisjoint(parameters)
        is_needed = parameter in graph.reach(answer) or answer == wanted
        # A name's domain is a condition on whatever uses it.
        if is_final and parameter in earlier:
            best = earlier[parameter]
        elif is_final and not is_needed and parameter in later:
            work.conditions.add(later[parameter])
        elif not (is_final and parameter == wanted):
            work.require_inside(parameter, best, otherwise=None if is_needed else ATTAINED)
        answer = substitute(answer, graph, {parameter: best})
        if parameter != parameters[-1]:
            objective = substitute(objective, graph, {parameter: best})
    return answer


def _best(objective: Expr, parameter: Var, graph: Graph, work: Work) -> Expr:
    need_real(parameter, "a slope says nothing about it")
    require_continuous(objective, parameter, work)
    slope = Chain(graph, {}, parameter).derivative(objective)
    slope = sp.factor_terms(spread_means(slope, parameter, graph))
    best, power = stationary(slope, parameter)
    work.record(StepRule.STATIONARY, objective, slope, parameter, best)
    ratio = sp.cancel(slope / (best**power - parameter**power))
    work.require(f"the slope in {parameter} changes sign once", ratio, 0, ">")
    return best


def _log(expr: Expr, graph: Graph) -> Expr:
    def spread(node: Expr) -> Expr:
        if isinstance(node, Mean):
            return Mean(sp.expand_log(node.body), node.args[1])
        return rebuild(node, spread)

    return spread(sp.expand_log(sp.log(expr)))


def spread_means(expr: Expr, parameter: Var, graph: Graph) -> Expr:
    """Take the parameter out of every mean, so that the means are atoms to solve with."""
    if not isinstance(expr, Mean) or not expr.has(parameter):
        return rebuild(expr, lambda arg: spread_means(arg, parameter, graph))
    body = sp.expand(expr.body, deep=False, power_base=False, multinomial=False)
    terms = [mean_of(term, expr.args[1], graph) for term in sp.Add.make_args(body)]
    if any(mean.has(parameter) for term in terms for mean in term.atoms(Mean)):
        raise Stuck(f"the equation for {parameter} has no closed form")
    return sp.Add(*terms)


def stationary(slope: Expr, parameter: Var) -> tuple[Expr, int]:
    """Solve slope = 0, where it has the form c * (a + b * parameter**power)."""
    numerator = sp.together(slope).as_numer_denom()[0]
    factors = sp.Mul.make_args(sp.factor_terms(numerator))
    collected = (sp.collect(sp.expand_mul(factor), parameter) for factor in factors)
    for factor in itertools.chain(factors, collected):
        constant, varying = factor.as_independent(parameter, as_Add=True)
        weight, power = varying.as_coeff_exponent(parameter)
        simple = power == 1 or (parameter.is_positive and power.is_Integer and power > 0)
        if simple and not weight.has(parameter) and (constant != 0 or not parameter.is_positive):
            return (-constant / weight) ** (1 / power), int(power)
    raise Stuck(f"the equation for {parameter} has no closed form")
