"""Reductions whose terms depend on how far one index is from another of the same ordered axis.

Conditions on that distance cut the axis into two tails and a few positions between them. Each of
those is a shift, and each tail is a scan, so nothing with two indices of the axis is ever made.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.order import always, reaches, settled
from derive.calculus.rewriting import rebuild
from derive.codegen.passes import primitives as p
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.pairs import gap_at, where_sign_is
from derive.codegen.passes.running import HalfAxis, RunningTotal, Shortfall
from derive.codegen.passes.separation import Entangled
from derive.core import nodes
from derive.core.conditions import kept
from derive.core.indices import Axis, Position
from derive.core.memo import memoised
from derive.core.symbols import Quantity
from derive.core.variable import is_whole

_WIDEST = 64  # positions between the tails
_MOST_OPENED = 400
_MAXIMA = (nodes.Largest, p.Peak)
_KINDS = (nodes.Mean, nodes.Total, p.TotalOfOthers, *_MAXIMA)


class Windows:
    """`recognise` gives a temporary's formula its careful form."""

    def __init__(self, formulas: Formulas, recognise: Callable[[Expr], Expr]) -> None:
        self.formulas, self.graph, self.recognise = formulas, formulas.graph, recognise

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        found = next(self._rewrites(expr), None)
        return _tidied(rebuild(expr, self)) if found is None else found

    def _rewrites(self, node: Expr) -> Iterator[Expr]:
        if isinstance(node, _KINDS) and (own := node.range.axis).base.is_ordered:
            for other in sorted(axis for axis in self.graph.axes(node) if axis.base is own.base):
                try:
                    yield _Window(self, node, other).rewritten()
                except Entangled:
                    continue  # every pair of positions is visited


def _tidied(expr: Any) -> Any:
    """Without a test that no position meets, and with discounts that undo each other joined."""
    positions = expr.atoms(Position) if isinstance(expr, sp.Eq | sp.Mul) else ()
    if not any(position.axis.base.is_ordered for position in positions):
        return expr
    if isinstance(expr, sp.Eq) and any(always(s * (expr.lhs - expr.rhs) - 1) for s in (1, -1)):
        return sp.false
    discounts = [x for x in expr.args if expr.is_Mul and x.is_Pow and x.exp.has(Position)]
    if len({x.base for x in discounts}) == len(discounts):
        return expr
    return sp.Mul(sp.powsimp(sp.Mul(*discounts), combine="exp"), *({*expr.args} - {*discounts}))


class _Window:
    """One reduction, along the distance from the index `other` to its own."""

    def __init__(self, windows: Windows, node: nodes.Reduction, other: Axis) -> None:
        self.windows, self.graph, self.node = windows, windows.graph, node
        self.own, self.other = node.range.axis, other
        self.neutral = -sp.oo if isinstance(node, _MAXIMA) else S.Zero
        self.origin: Expr = S.Zero  # the distance at the first cut that was found
        self.cuts: set[int] = set()  # each as so much more than that
        self._opened = itertools.count()

    def rewritten(self) -> Expr:
        body = self.node.body
        for labels, value in self.node.range.conditions:
            own = nodes.Read.of(labels, {self.own.base: self.own.position})
            body = kept(body, value * own > 0, self.neutral)
        terms = {0: self._at(body, 0)}
        while self.cuts and (missing := {*self._span()} - terms.keys()):
            terms |= {distance: self._at(body, distance) for distance in sorted(missing)}
        if not self.cuts:
            raise Entangled
        span = self._span()
        low = next((x for x in span if terms[x] != terms[span[0]]), span[-1])
        high = next((x for x in span[::-1] if terms[x] != terms[span[-1]]), low - 1)
        sides = (low - 1, -1, terms[span[0]]), (high + 1, 1, terms[span[-1]])
        tails = [(self._tail(edge, step), x) for edge, step, x in sides if x != self.neutral]
        return self._joined(tails, [self._single(terms[x], x) for x in range(low, high + 1)])

    def _span(self) -> range:
        """The cuts, all that lies between them, and one distance on either side."""
        if max(self.cuts) - min(self.cuts) > _WIDEST:
            raise Entangled
        return range(min(self.cuts) - 1, max(self.cuts) + 2)

    def _tail(self, edge: int, step: int) -> HalfAxis:
        windows, indices = self.windows, (self.own, self.other)
        return HalfAxis(windows.formulas, windows.recognise, indices, self.origin + edge, step)

    def _single(self, term: Expr, distance: int) -> Expr:
        by = self.origin + distance
        term = term.replace(Shortfall, lambda entry, largest: entry - largest)
        there = settled(moved(term, {self.own: self.other.position + by}, self.graph))
        return kept(self.windows(there), reaches(self.other, by), self.neutral)

    def _joined(self, tails: list[tuple[HalfAxis, Expr]], singles: list[Expr]) -> Expr:
        singles = [single for single in singles if single != self.neutral]
        if isinstance(self.node, _MAXIMA):
            parts = [*(tail.largest(term) for tail, term in tails), *singles] or [self.neutral]
            return sp.Max(*parts, evaluate=False) if parts[1:] else parts[0]
        is_less_one = isinstance(self.node, p.TotalOfOthers)
        if is_less_one and len(tails) == 1 and not singles:
            total = tails[0][0].total_of_others(tails[0][1])
        else:
            total = sp.Add(*(tail.total(term) for tail, term in tails), *singles) - int(is_less_one)
        if any(isinstance(factor, sp.Piecewise) for factor in sp.Mul.make_args(total)):
            total = self.windows.formulas.temporary(total)  # SymPy would divide by its case of 0
        return total / (self.node.size if isinstance(self.node, nodes.Mean) else 1)

    def _at(self, expr: Any, distance: int) -> Any:
        """The formula that holds at this distance, with the names that hide it written out."""
        if not self.graph.axes(expr) >= {self.own, self.other}:
            return self.windows(expr)
        source, formulas = nodes.symbol_of(expr), self.windows.formulas
        if isinstance(source, Quantity) and source not in formulas.origin:
            if isinstance(source.definition, RunningTotal):  # its parts stand at other positions
                return expr
            if next(self._opened) > _MOST_OPENED * (1 + len(self.cuts)):
                raise Entangled
            definition = self.windows.recognise(source.definition)
            return self._at(moved(definition, nodes.moves_of(expr), self.graph), distance)
        if source is not expr or expr.is_Atom:
            return expr
        if isinstance(expr, sp.Ge | sp.Le) and self._is_term_of(expr.gts, expr.lts):
            sides = (self._named(self._at(side, distance)) for side in (expr.gts, expr.lts))
            return Shortfall(*sides) >= 0
        expr = rebuild(expr, lambda arg: self._at(arg, distance))
        side = self._side(expr, distance)
        return expr if side is None else where_sign_is(expr, side)

    def _named(self, expr: Expr) -> Expr:
        """SymPy would take a case distinction out of a comparison."""
        return self.windows.formulas.temporary(expr, "entries") if expr.has(sp.Piecewise) else expr

    def _is_term_of(self, term: Expr, largest: Expr) -> bool:
        if not isinstance(largest, nodes.Largest):
            return False
        places = ({largest.range.axis: axis.position} for axis in (self.own, self.other))
        return any(moved(largest.body, place, self.graph) == term for place in places)

    def _side(self, node: Any, distance: int) -> int | None:
        """The sign of what decides this node, if the distance alone decides that."""
        is_tie = isinstance(node, sp.Eq | sp.Ne | nodes.Delta)
        gap = node.args[0] - node.args[1] if is_tie else gap_at(node)
        if gap is None or not (slope := gap.coeff(self.own.position)).is_Rational or slope == 0:
            return None
        cut = sp.expand_mul(self.own.position - self.other.position - gap / slope)
        fraction = cut.as_coeff_Add()[0] % 1
        if self.graph.axes(cut) or not is_whole(cut - fraction):
            return None
        if not self.cuts:
            self.origin = cut - fraction
        if not (beyond := cut - self.origin).is_Rational:
            raise Entangled
        self.cuts |= {int(sp.floor(beyond)), int(sp.ceiling(beyond))}
        return int(sp.sign(slope * (distance - beyond)))
