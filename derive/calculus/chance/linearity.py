"""Takes an expectation inside sums and cases, until only products of single entries are left."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import rebound, unused
from derive.calculus.polynomials import MOST_TERMS
from derive.calculus.rewriting import for_label, mean_of, own_labels
from derive.calculus.work import Stuck
from derive.core import nodes
from derive.core.expressions import KINKED, is_power
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.symbols import Labels
from derive.core.variable import Var


class Monomial(NamedTuple):
    """`around`, innermost first, are linear maps that the expectation passes through."""

    factors: tuple[Expr, ...]
    around: tuple[Callable[[Expr], Expr], ...] = ()
    indices: frozenset[Axis] = frozenset()  # those that the maps bind

    def wrapped(self, value: Expr) -> Expr:
        for linear in self.around:
            value = sp.Add(*map(linear, sp.Add.make_args(sp.expand_mul(value, deep=False))))
        return value


def entries_in(expr: Expr, var: Var, graph: Graph) -> set[Expr | None]:
    """The entries of `var` that a formula reads. None stands for all those under a reduction."""
    if nodes.symbol_of(expr) == var:
        return {expr}
    if not expr.has(var):
        return set()
    found = set().union(*(entries_in(arg, var, graph) for arg in expr.args))
    is_open = type(expr) in (nodes.Read, nodes.Cases, nodes.Delta) or not isinstance(
        expr, nodes.Node
    )
    bound = nodes.bound_axes(expr) or (() if is_open else var.axes)
    return {x if x is not None and graph.axes(x).isdisjoint(bound) else None for x in found}


class Spreader:
    def __init__(self, var: Var, graph: Graph) -> None:
        self._var, self._graph = var, graph

    def monomials(self, expr: Expr, taken: frozenset[Axis]) -> Iterator[Monomial]:
        """They add up to `expr`. No sum among them binds an index in `taken`."""
        if self._is_simple(expr):
            yield Monomial((expr,))
        elif expr.is_Add:
            simple, others = sp.sift(expr.args, self._is_simple, binary=True)
            entry = functools.partial(entries_in, var=self._var, graph=self._graph)
            for group in sp.sift(simple, lambda term: frozenset(entry(term))).values():
                yield Monomial((sp.Add(*group),))
            for term in others:
                yield from self.monomials(term, taken)
        elif expr.is_Mul or is_power(expr):
            factors = expr.args if expr.is_Mul else (expr.base,) * int(expr.exp)
            for count, monomial in enumerate(self._product(factors, taken)):
                if count > MOST_TERMS:
                    raise Stuck(f"an expectation has more than {MOST_TERMS} terms")
                yield monomial
        elif type(expr) is nodes.Mean:
            mean = rebound(expr, axis := unused(expr.range.axis, taken), self._graph)
            linear = functools.partial(mean_of, size=mean.args[1], graph=self._graph)
            for inner in self.monomials(mean.body, taken | {axis}):
                yield Monomial(inner.factors, (*inner.around, linear), inner.indices | {axis})
        elif branches := list(self._branches(expr)):
            for value, put_back in branches:
                for inner in self.monomials(value, taken):
                    yield inner._replace(around=(*inner.around, put_back))
        else:
            yield Monomial((expr,))

    def _is_simple(self, expr: Expr) -> bool:
        """Whether it reads one entry at most, and has no sum or case to take out."""
        entries = entries_in(expr, self._var, self._graph)
        if len(entries) > 1 or None in entries:
            return False
        if entries and (expr.is_Add or expr.is_Mul or is_power(expr)):
            return all(map(self._is_simple, expr.args))
        return not entries or not (type(expr) is nodes.Mean or any(self._branches(expr)))

    def _product(self, factors: tuple[Expr, ...], taken: frozenset[Axis]) -> Iterator[Monomial]:
        if not factors:
            yield Monomial(())
            return
        for first in self.monomials(factors[0], taken):
            for rest in self._product(factors[1:], taken | first.indices):
                joined = first.factors + rest.factors, first.around + rest.around
                yield Monomial(*joined, first.indices | rest.indices)

    def _branches(self, expr: Expr) -> Iterator[tuple[Expr, Callable[[Expr], Expr]]]:
        """Of cases that nothing random decides: each value, and what puts it back in its place."""
        if isinstance(expr, KINKED) and not expr.is_Piecewise:  # a label's sign turns the kink
            for labels in own_labels(expr, (Labels,))[:1]:
                expr = nodes.Cases(labels, *(for_label(expr, labels, y) for y in (1, -1)))
        if isinstance(expr, nodes.Cases):
            labels, positive, negative = expr.args
            yield positive, lambda value: nodes.Cases(labels, value, 0)
            yield negative, lambda value: nodes.Cases(labels, 0, value)
        elif expr.is_Piecewise and not any(case.cond.has(self._var) for case in expr.args):
            for k, case in enumerate(expr.args):
                yield case.expr, functools.partial(_only_in_case, expr, k)


def _only_in_case(cases: sp.Piecewise, k: int, value: Expr) -> Expr:
    return sp.Piecewise(*((value if j == k else 0, case.cond) for j, case in enumerate(cases.args)))


def degree_in(expr: Expr, variables: Collection[Var]) -> float:
    """As a polynomial in their entries. Infinite if it is none."""
    if not expr.has(*variables):
        return 0
    if nodes.symbol_of(expr) in variables:
        return 1
    degrees = [degree_in(arg, variables) for arg in expr.args]
    if expr.is_Mul or is_power(expr):
        return sum(degrees) * (int(expr.exp) if expr.is_Pow else 1)
    is_linear = expr.is_Add or type(expr) is nodes.Mean
    return max(degrees) if is_linear else S.Infinity


def partitions(items: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], ...]]:
    """Each way to put the items in blocks."""
    if not items:
        yield ()
        return
    first, *rest = items
    for count in range(len(items)):
        for others in itertools.combinations(rest, count):
            for blocks in partitions(tuple(k for k in rest if k not in others)):
                yield ((first, *others), *blocks)
