"""How a formula depends on the entries of some random variables, by its shape alone."""

import itertools
import math
from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.chance import Chain, Statistic
from derive.core.expressions import SIGNED, is_power
from derive.core.memo import memoised
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.oracle.compiler import Compiler
from derive.oracle.frame import Frame, Place

Entry = tuple[Var, tuple[int, ...]]
Placed = tuple[Expr, Place]

_AT_ONE_PLACE = (nodes.Slope, nodes.Cases, nodes.Indicator, nodes.At, Statistic)


class Dependence:
    def __init__(self, compiler: Compiler, chain: Chain) -> None:
        self._compiler, self._graph = compiler, compiler.graph
        self.variables = frozenset(var for var, _ in chain)

    def is_random(self, expr: Expr) -> bool:
        return not self._graph.reach(expr, self.variables).isdisjoint(self.variables)

    def parts(self, expr: Expr, frame: Frame, place: Place) -> Iterator[Placed]:
        """What it is made of, and where each is read. An index that is not known is left out."""
        if isinstance(expr, Quantity):
            yield self._graph.formula(expr), place
        elif isinstance(expr, nodes.Reduction):
            for i, _ in self._compiler.weighted(expr)(frame, place):
                yield expr.body, {**place, expr.range.axis: i}
        elif isinstance(expr, nodes.Read):
            moved = {axis: i for axis, i in place.items() if axis not in expr.moves}
            for axis, to in expr.moves.items():
                if self.is_random(to) or not self._graph.axes(to) <= place.keys():
                    yield to, place
                else:
                    moved[axis] = self._compiler.position(to)(frame, place)
            yield expr.args[0], moved
        else:
            is_known = isinstance(expr, _AT_ONE_PLACE) or not isinstance(expr, nodes.Node)
            yield from ((arg, place if is_known else {}) for arg in expr.args)

    def entries(self, expr: Expr, frame: Frame, place: Place) -> frozenset[Entry]:
        """Those that it may read."""
        if expr in self.variables:
            spans = (
                [place[axis]] if axis in place else range(frame.run.lengths[axis.base])
                for axis in expr.dimensions
            )
            return frozenset((expr, at) for at in itertools.product(*spans))
        parts = self.parts(expr, frame, place) if self.is_random(expr) else ()
        return frozenset().union(*(self.entries(part, frame, at) for part, at in parts))

    def switches(self, expr: Expr, frame: Frame, place: Place) -> Iterator[Placed]:
        """The formulas whose signs decide its branches."""
        if self.is_random(expr) and expr not in self.variables:
            yield from ((gap, place) for gap in _gaps(expr) if self.is_random(gap))
            for part, at in self.parts(expr, frame, place):
                yield from self.switches(part, frame, at)

    def sums(self, expr: Expr, frame: Frame, place: Place) -> Iterator[Placed]:
        """Its largest parts that are affine."""
        if expr.is_Relational:
            yield from self.sums(expr.lhs - expr.rhs, frame, place)
        elif self.is_affine(expr):
            yield from [(expr, place)] * self.is_random(expr)
        else:
            for part, at in self.parts(expr, frame, place):
                yield from self.sums(part, frame, at)

    def is_affine(self, expr: Expr) -> bool:
        return self.degree(expr, False) <= 1

    @memoised
    def degree(self, expr: Expr, piecewise: bool) -> float:
        """As a polynomial in all the entries, or as one between its kinks."""
        if expr in self.variables or not self.is_random(expr):
            return int(expr in self.variables)
        if isinstance(expr, Quantity):
            return self.degree(self._graph.formula(expr), piecewise)
        if piecewise and isinstance(expr, sp.Piecewise):
            return max(self.degree(case.expr, piecewise) for case in expr.args)
        degrees = [self.degree(arg, piecewise) for arg in expr.args]
        if expr.is_Mul:
            return sum(degrees)
        if is_power(expr):
            return degrees[0] * int(expr.exp)
        if nodes.is_linear(expr) and not nodes.binder_of(expr).symbols:
            others = (x for k, x in enumerate(degrees) if k not in expr.linear_in)
            return math.inf if any(others) else max(degrees)
        is_kinked = piecewise and isinstance(expr, (*SIGNED, sp.Max, sp.Min))
        return max(degrees) if expr.is_Add or is_kinked else math.inf


def _gaps(expr: Expr) -> list[Expr]:
    if isinstance(expr, sp.Max | sp.Min) or expr.is_Relational:
        return [a - b for a, b in itertools.combinations(expr.args, 2)]
    return [expr.args[0]] if isinstance(expr, SIGNED) else []
