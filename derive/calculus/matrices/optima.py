"""Roots and maxima over arrays or under constraints, with what must be proved of them."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.matrices.solving import eliminate
from derive.calculus.partials import AWAY_FROM_KINKS
from derive.calculus.rewriting import substitute, unfold
from derive.calculus.work import StepRule, Stuck, Work, need_real
from derive.core import nodes
from derive.core.expressions import is_power, sized_mean_over
from derive.core.graph import Graph
from derive.core.matrices import Inverse, OfMatrix
from derive.core.symbols import Array
from derive.core.variable import Structure, Var
from derive.functions import phi

IS_THE_MAXIMUM = "the stationary point is the maximum"
IN_ITS_DOMAIN = "the solution lies in the unknown's domain"


def array_root(residual: Expr, unknown: Var, graph: Graph, work: Work) -> Expr:
    residual = unfold(residual, graph, {unknown})
    values = eliminate({unknown: residual}, graph, work)
    work.require("the solution solves the equation", substitute(residual, graph, values), S.Zero)
    _require_domain(unknown, values[unknown], graph, work)
    return values[unknown]


def optimum(
    problem: tuple[Expr, ...], unknowns: tuple[Var, ...], wanted: Var, graph: Graph, work: Work
) -> Expr:
    """`problem` is the objective, and then each constraint as a formula that must be 0.

    Lagrange's equations are solved. If the objective is concave and the constraints are linear,
    their solution is the maximum; otherwise that is a lemma.
    """
    objective, *constraints = (unfold(part, graph, unknowns) for part in problem)
    names = [f"nu{k + 1}" for k in range(len(constraints))] if constraints[1:] else ["nu"]
    multipliers = [
        _like(graph.axes(x), n, wanted) for x, n in zip(constraints, names, strict=False)
    ]
    pairs = zip(multipliers, constraints, strict=True)
    penalties = (sized_mean_over(k * part, k.dimensions) for k, part in pairs)
    lagrangian = objective - sp.Add(*penalties)
    slopes = {}
    for unknown in unknowns:
        need_real(unknown, "a slope says nothing about it")
        chain = Chain(graph, {}, unknown)
        slopes[unknown] = chain.derivative(lagrangian)
        if AWAY_FROM_KINKS in chain.lemmas:
            raise Stuck(f"the objective has a kink in {unknown}")
    equations = slopes | dict(zip(multipliers, constraints, strict=True))
    values = eliminate(equations, graph, work)
    for var, residual in equations.items():
        reason = f"the slope in {var} is 0" if var in slopes else "the constraint holds"
        work.require(reason, substitute(residual, graph, values), S.Zero)
    for unknown in unknowns:
        _require_domain(unknown, values[unknown], graph, work)
    _require_concave((objective, *constraints), unknowns, graph, work)
    for var in unknowns:
        work.record(StepRule.STATIONARY, lagrangian, slopes[var], var, values[var], *multipliers)
    return values[wanted]


def _require_concave(
    problem: tuple[Expr, ...], unknowns: tuple[Var, ...], graph: Graph, work: Work
) -> None:
    if any(_may_have_a_pole(part, unknowns, graph) for part in problem):
        work.lemmas.add(IS_THE_MAXIMUM)
        return
    directions = {var: _like(var.axes, f"d_{var.name}", var) for var in unknowns}
    for var, direction in directions.items():
        direction.order, direction.structure = var.order, var.structure and Structure.Symmetric
    bend, *others = (_bend(part, directions, graph) for part in problem)
    work.require("the objective is concave", bend, S.Zero, "<=", IS_THE_MAXIMUM)
    for other in others:
        work.require("the constraint is linear", other, S.Zero, "=", IS_THE_MAXIMUM)


def _like(axes: nodes.Axes, name: str, other: Var) -> Var:
    var = Array(name) if axes else Var(name)
    var.axes, var.owner = axes, other.owner
    return var


def _bend(expr: Expr, directions: dict[Var, Var], graph: Graph) -> Expr:
    """The second derivative along a line."""
    for _ in range(2):
        expr = sp.Add(*(Chain(graph, {}, *pair).derivative(expr) for pair in directions.items()))
    return expr


def _may_have_a_pole(expr: Expr, unknowns: tuple[Var, ...], graph: Graph) -> bool:
    """Concave on each side of a pole is not concave."""
    for part in sp.preorder_traversal(expr):
        if graph.reach(part).isdisjoint(unknowns) or part.is_Atom:
            continue
        if isinstance(part, OfMatrix):
            # A likelihood is not concave in a covariance, so no proof is sought.
            if isinstance(part, Inverse) or part.given_structure is not Structure.PositiveDefinite:
                return True
        elif part.is_Pow and not is_power(part):
            if not part.base.is_positive:
                return True
        elif part.is_Function and not isinstance(part, sp.exp | phi):
            if not (isinstance(part, sp.log) and part.args[0].is_positive):
                return True
    return False


def _require_domain(unknown: Var, value: Expr, graph: Graph, work: Work) -> None:
    if unknown.structure is None:
        work.require_inside(unknown, value, otherwise=IN_ITS_DOMAIN)
        return
    row, column = unknown.dimensions[-2:]
    found = structure_of(value, row, column, graph)
    if found is None:
        raise Stuck(f"the solution for {unknown} may not be symmetric")
    if found not in (unknown.structure, Structure.PositiveDefinite):
        work.lemmas.add(IN_ITS_DOMAIN)
