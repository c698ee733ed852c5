"""Sums over pairs of samples that need not visit every pair.

If the summand is a sum of products a(i) b(j), each b is summed once: O(n). If it is so on either
side of an order between the two samples, each b is summed along that order: O(n log n).
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.rewriting import mean_of, rebuild
from derive.codegen.ir import is_batch
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.separation import ABSENT, Entangled, Separation, has_two_samples
from derive.core import nodes
from derive.core.expressions import SIGNED
from derive.core.memo import memoised
from derive.core.symbols import Quantity


class Pairs:
    """`recognise` gives a new formula, or a temporary's, its careful form."""

    def __init__(self, formulas: Formulas, recognise: Callable[[Expr], Expr], sorts: bool) -> None:
        self.formulas, self.graph, self.recognise = formulas, formulas.graph, recognise
        self.sorts, self.is_pair = sorts, partial(has_two_samples, self.graph)

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        new = rebuild(expr, self)
        if isinstance(new, nodes.Mean | nodes.Total | nodes.Largest) and self.is_pair(new.body):
            with suppress(Entangled):  # then it is taken in blocks
                return self._rewrite(new)
        return new

    def _rewrite(self, node: nodes.Reduction) -> Expr:
        members = node.range
        if not is_batch(members.axis) or self.is_pair(node):
            return node
        body = self._opened(node.body, itertools.count(1))
        separation = Separation(self.formulas, self.recognise, members, set(self.graph.axes(body)))
        if (order := self._order(body, separation)) is not None:
            return self._along(node, body, separation, *order)
        if isinstance(node, nodes.Largest):
            outer, inner = separation.addends(body)
            return outer + nodes.Largest(inner, members.marker)
        scale = members.size if isinstance(node, nodes.Total) else S.One
        return scale * self._mean(body, separation)

    def _mean(self, body: Expr, separation: Separation) -> Expr:
        members, own = separation.members, separation.members.axis.position
        deltas = (x for x in sp.ordered(body.atoms(nodes.Delta)) if own in x.args)
        if (delta := next(filter(self.is_pair, deltas), None)) is None:
            return sp.Add(*map(separation.mean, separation.terms(body)))
        met, apart = body.xreplace({delta: S.One}), body.xreplace({delta: S.Zero})
        (other,) = set(delta.args) - {own}
        if self._is_mild(apart, other, separation):
            diagonal = mean_of(delta * (met - apart), members.marker, self.graph)
            return diagonal + self._mean(apart, separation)
        if not self.sorts or len(self.graph.axes(other)) != 1:
            raise Entangled
        # The samples before and after it are summed, since its own term may swamp theirs.
        orders = ((side * own, side * other, S.Zero) for side in (1, -1))
        others = (separation.running(x, order) for order in orders for x in separation.terms(apart))
        return mean_of(delta * met, members.marker, self.graph) + sp.Add(*others) / members.size

    def _is_mild(self, apart: Expr, other: Expr, separation: Separation) -> bool:
        """Whether a sample's own term can be added with the others and then taken off."""
        if moved(apart, {separation.members.axis: other}, self.graph) == 0:
            return True
        return all(
            nodes.symbol_of(term.inner).is_Atom and term.inner_log == 0 and not term.differences
            for term in separation.terms(apart)
        )

    def _opened(self, expr: Expr, count: Any) -> Expr:
        """With the temporaries that hold pairs written out, unless that makes it long."""
        if not self.is_pair(expr):
            return expr
        if next(count) > 400:
            raise Entangled
        source, moves = (expr.args[0], expr.moves) if isinstance(expr, nodes.Read) else (expr, {})
        if isinstance(source, Quantity) and source not in self.formulas.origin:
            definition = self(self.recognise(source.definition))
            return self._opened(moved(definition, moves, self.graph), count)
        return expr if expr is not source else rebuild(expr, lambda arg: self._opened(arg, count))

    def _order(self, body: Expr, separation: Separation) -> tuple[Expr, Expr, list[Expr]] | None:
        """(keys, bounds, the summand where key > bound, where they tie and where key < bound)."""
        kinks = [
            (node, gap)
            for node in sp.ordered(body.atoms(sp.Rel, sp.Max, sp.Min, *SIGNED))
            if self.is_pair(node) and (gap := gap_at(node)) is not None
        ]
        if not kinks or not self.sorts:
            return None
        gaps = [gap for _, gap in kinks if not any(gap.has(other) for other, _ in kinks)]
        outer, inner = separation.addends(gaps[0])
        if any(len(self.graph.axes(side)) != 1 for side in (outer, inner)):
            raise Entangled
        if inner.could_extract_minus_sign():
            outer, inner = -outer, -inner

        def on_side(expr: Expr, side: int) -> Expr:
            if not self.is_pair(expr):
                return expr
            expr = rebuild(expr, lambda arg: on_side(arg, side))
            if (gap := gap_at(expr)) is None:
                return expr
            ratio = sp.cancel(gap / (outer + inner))
            if not (ratio.is_positive or ratio.is_negative):
                raise Entangled
            return where_sign_is(expr, side if ratio.is_positive else -side)

        above, tied, below = (on_side(body, side) for side in (1, 0, -1))
        if not body.has(sp.Rel, sp.Heaviside, sp.sign):  # no jump, so a tie may go with a side
            tied = S.Zero if 0 in (above, below) else above
        return inner, -outer, [above, tied, below]

    def _along(
        self,
        node: Any,
        body: Expr,
        separation: Separation,
        keys: Expr,
        bounds: Expr,
        sides: list[Expr],
    ) -> Expr:
        (above, tied, below), members = sides, node.range
        is_max = isinstance(node, nodes.Largest)
        # Each region is (its side, whether it has the ties, its summand).
        if tied in (above, below):
            regions = [(1, tied == above, above), (-1, tied != above, below)]
        elif tied == (-sp.oo if is_max else 0):
            regions = [(1, False, above), (-1, False, below)]
        elif not is_max and sp.expand_mul(2 * tied - above - below) == 0:
            halves = (1, above / 2), (-1, below / 2)
            regions = [(side, ties, half) for side, half in halves for ties in (False, True)]
        else:  # the ties alone would be a difference of two sums, which may cancel
            raise Entangled
        parts = []
        for side, ties, summand in regions:
            order = side * keys, side * bounds, S(int(ties))
            if not is_max:
                parts += [separation.running(term, order) for term in separation.terms(summand)]
            elif summand != -sp.oo:
                outer, inner = separation.addends(summand)
                parts.append(outer + separation.ordered(order, ABSENT, inner))
        if is_max:
            return sp.Max(*parts, evaluate=False) if len(parts) > 1 else parts[0]
        return sp.Add(*parts) / (members.size if isinstance(node, nodes.Mean) else 1)


def gap_at(node: Any) -> Expr | None:
    """What changes sign where this node changes its formula."""
    if isinstance(node, SIGNED):
        return node.args[0]
    is_choice = isinstance(node, sp.Max | sp.Min) and len(node.args) == 2
    if is_choice or isinstance(node, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return node.args[0] - node.args[1]
    return None


def where_sign_is(node: Any, sign: int) -> Expr:
    """The node, where its gap has this sign."""
    if isinstance(node, nodes.Delta):
        return S(int(sign == 0))
    if isinstance(node, sp.Max | sp.Min):
        return node.args[(sign < 0) == isinstance(node, sp.Max)]
    if isinstance(node, sp.Abs):
        return sign * node.args[0]
    return node.func(S(sign), 0) if node.is_Relational else node.func(S(sign), *node.args[1:])
