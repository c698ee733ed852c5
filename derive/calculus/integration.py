"""The integration steps. Each returns a new expression and records what it relies on."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.limits import limit
from derive.calculus.rewriting import factored, substitute, unfold
from derive.calculus.work import Stuck, Work
from derive.core.graph import Graph
from derive.core.steps import Substitute
from derive.core.variable import Var
from derive.functions import Phi, phi, sigmoid

CONVERGES = "the integral converges"


def each_integral(expr: Expr, change: Callable[[sp.Integral], Expr], step: str) -> Expr:
    changed = expr.xreplace({node: change(node) for node in sp.ordered(expr.atoms(sp.Integral))})
    if changed == expr:
        raise Stuck(f"{step} finds no integral to work on in {expr}")
    return changed


def change_variable(integral: sp.Integral, step: Substitute, graph: Graph, work: Work) -> Expr:
    ((old, low, high),) = integral.limits
    if old != step.old:
        return integral
    new, ends = step.new, (step.low, step.high)
    if new in graph.reach(integral.function, frozenset({old})) - {old}:
        raise Stuck(f"the new variable {new} already occurs in the integrand")
    value = unfold(step.value, graph, {new})
    jacobian = Chain(graph, {}, new).derivative(value)
    _require_path(value, new, ends, work)
    falling = jacobian.could_extract_minus_sign()
    work.require("the substitution is monotonic", jacobian, S.Zero, "<" if falling else ">")
    first, last = _at_ends(value, new, ends)
    if falling:
        first, last = last, first
    work.require("the substitution reaches the lower limit", first, low)
    work.require("the substitution reaches the upper limit", last, high)
    body = substitute(integral.function, graph, {old: value})
    return sp.Integral(body * (-jacobian if falling else jacobian), (new, *ends))


def evaluate(integral: sp.Integral, function: Expr | None, graph: Graph, work: Work) -> Expr:
    """The fundamental theorem of calculus."""
    ((var, low, high),) = integral.limits
    body = unfold(integral.function, graph, {var})
    function = _propose(body, var) if function is None else unfold(function, graph, {var})
    slope = Chain(graph, {}, var).derivative(function)
    work.require("the antiderivative's slope is the integrand", slope, body)
    _require_path(function, var, (low, high), work)
    first, last = _at_ends(function, var, (low, high))
    if not (first - last).is_finite and (first - last).is_number:
        raise Stuck("the integral diverges")
    return factored(last - first)


def reflect(integral: sp.Integral, graph: Graph, work: Work) -> Expr:
    ((var, low, high),) = integral.limits
    work.require("the range is symmetric", low, -high)
    body = unfold(integral.function, graph, {var})
    if not _is_dominated(body, var):
        work.lemmas.add(CONVERGES)
    return sp.Integral((body + body.xreplace({var: -var})) / 2, (var, low, high))


def _is_dominated(body: Expr, var: Var) -> bool:
    """Whether `body` is the normal density times bounded factors."""
    factors = [factor for factor in sp.Mul.make_args(body) if factor.has(var)]
    return phi(var) in factors and all(isinstance(f, Phi | phi | sigmoid) for f in factors)


def _propose(body: Expr, var: Var) -> Expr:
    constant, varying = body.as_independent(var, as_Add=False)
    plain = {s: sp.Dummy(**s.assumptions0) for s in sorted(varying.free_symbols, key=str)}
    varying = varying.replace(lambda e: hasattr(e, "spelled_out"), lambda e: e.spelled_out())
    function = sp.integrate(varying.xreplace(plain), plain.get(var, var))
    if function.has(sp.Integral):
        raise Stuck(f"no antiderivative of {body} was found; supply one")
    function = function.xreplace({dummy: symbol for symbol, dummy in plain.items()})
    return constant * function.replace(sp.erf, lambda x: 2 * Phi(sp.sqrt(2) * x) - 1)


def _at_ends(function: Expr, var: Var, ends: tuple[Expr, Expr]) -> tuple[Expr, Expr]:
    return limit(function, var, ends[0], "+"), limit(function, var, ends[1], "-")


def _require_path(function: Expr, var: Var, ends: tuple[Expr, Expr], work: Work) -> None:
    for end in ends:
        work.require_inside(var, end, closure=True)
    require_continuous(function, var, work)
