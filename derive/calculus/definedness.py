"""Keeps a step from narrowing where a formula has a value.

A proof holds wherever both of its sides have one. So a chain of proofs says nothing of the points
where a formula in its middle has none: x >= 0 would follow from writing x with sqrt(x).
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import factored
from derive.calculus.work import Work
from derive.core.graph import Graph, bound_by
from derive.core.nodes import Reduction, is_linear, membership
from derive.core.symbols import Quantity, bounds
from derive.core.variable import is_whole
from derive.functions import record_of

# These lack a value at single points only, though their records give one interval as the domain.
_WITH_POLES = (sp.tan, sp.cot, sp.sec, sp.csc, sp.gamma, sp.polygamma, sp.factorial, sp.binomial)


class _Need(NamedTuple):
    """For a formula to have a value, `part` must stand in this relation to 0."""

    part: Expr
    relation: str
    local: Expr  # `part` where that formula counts, and 1 elsewhere
    pole: str | None = None  # what to say of it, if it fails at single points only


def require_defined(new: Expr, old: Expr, graph: Graph, work: Work, everywhere: bool) -> None:
    """That `new` has a value wherever `old` has. Unless it must `everywhere`, a pole that is not
    ruled out is named as a lemma, and the edge of a function's domain is left to continuity.
    """
    needs = _needs_in(graph)
    met = {pair for need in needs(old) for pair in _implied(need)}
    for need in needs(new):
        relation = need.relation if everywhere or need.pole else ">="
        if met.isdisjoint({(need.part, relation), (need.local, relation)}):
            reason = need.pole or f"{need.part} {relation} 0"
            lemma = None if everywhere else need.pole
            work.require(f"{reason}, as a step needs", need.local, S.Zero, relation, lemma)


def keeps_values(new: Expr, old: Expr, graph: Graph) -> bool:
    """Whether it is evident that `new` has a value wherever `old` has."""
    require_defined(new, old, graph, work := Work(), everywhere=False)
    return not work.obligations


def _implied(need: _Need) -> Iterator[tuple[Expr, str]]:
    yield need.local, ">="
    if need.relation == ">":
        yield need.local, ">"
        yield from ((divisor.part, ">") for divisor in _divisors(need.local))


def _needs_in(graph: Graph) -> Callable[[Expr], tuple[_Need, ...]]:
    @cache
    def needs(node: Expr) -> tuple[_Need, ...]:
        if isinstance(node, Quantity):
            return needs(graph.formula(node))
        found, bound = list(_own_needs(node)), bound_by(node)
        for k, arg in enumerate(node.args):
            for need in needs(arg.expr if isinstance(node, sp.Piecewise) else arg):
                if bound.isdisjoint(graph.reach(need.local)):
                    found.append(need._replace(local=_where_it_counts(need.local, node, k)))
        return tuple(dict.fromkeys(found))

    return needs


def _where_it_counts(part: Expr, node: Expr, k: int) -> Expr:
    """`part` wherever the node's argument `k` counts, and 1 elsewhere."""
    if isinstance(node, sp.Piecewise):
        return sp.Piecewise(*((part if j == k else 1, c.cond) for j, c in enumerate(node.args)))
    if isinstance(node, Reduction):
        return 1 + membership(node.range) * (part - 1)
    if is_linear(node) and k in node.linear_in:
        args = (S.One if j in node.linear_in else arg for j, arg in enumerate(node.args))
        return node.func(*(part if j == k else arg for j, arg in enumerate(args)))
    return part


def _own_needs(node: Expr) -> Iterator[_Need]:
    if node.is_Pow and is_whole(node.exp):
        yield from () if node.exp.is_nonnegative else _divisors(node.base)
    elif node.is_Pow:
        yield from _above_zero(node.base, strict=not node.exp.is_nonnegative)
    elif (record := record_of(node)) is not None:
        pole = f"{node} has a value" if isinstance(node, _WITH_POLES) else None
        for arg, domain in zip(node.args, record.domain, strict=False):
            if isinstance(domain, sp.Interval):
                for gap, relation in bounds(domain).gaps(arg):
                    yield from _above_zero(gap, relation == ">", pole)


def _above_zero(part: Expr, strict: bool, pole: str | None = None) -> Iterator[_Need]:
    if not (part.is_positive if strict else part.is_nonnegative):
        yield _Need(factored(part), ">" if strict else ">=", factored(part), pole)


def _divisors(divisor: Expr) -> Iterator[_Need]:
    for factor in sp.Mul.make_args(factored(divisor)):
        base, power = factor.as_base_exp()
        if not (factor.is_nonzero or base.is_nonzero or power.is_negative):
            base = -base if base.could_extract_minus_sign() else base
            yield _Need(base**2, ">", base**2, f"{base} is not 0")
