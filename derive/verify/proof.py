"""Exact proofs of equalities and inequalities, for any batch size. None means unknown."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import open_lengths
from derive.core.depth import deep_recursion
from derive.core.graph import Graph
from derive.core.indices import Range
from derive.core.nodes import without_floors
from derive.core.recurrences import rests_on_a_recurrence
from derive.core.variable import Var
from derive.verify import inequalities
from derive.verify.algebra import scale, subtract
from derive.verify.canonical import Canonical
from derive.verify.evidence import Argument
from derive.verify.induction import Induction, Inductor
from derive.verify.matrices.prover import restatements
from derive.verify.order.canonical import readers
from derive.verify.rules import Unknown

_SHORT, _LONG = 40, 400  # nodes in a name, written out
_BY_ALGEBRA = Argument(("the zero test",))


@deep_recursion()
def prove(
    graph: Graph,
    left: Expr,
    right: Expr,
    relation: str = "=",
    *,
    opaque: Collection[Var] = (),
    within: Range | None = None,
    ties: bool = True,
) -> Argument | None:
    """How it follows that the relation holds wherever both sides are defined.

    Names in `opaque` are free variables. With `within`, the sample belongs to that class.
    Without `ties`, no argument sits exactly on a kink.
    """
    left, right = (without_floors(sp.sympify(side)) for side in (left, right))
    if sp.Tuple(left, right).has(sp.zoo, sp.nan):
        return None
    prover = _Prover(graph, opaque, within, ties)
    found = prover.directly(left, right, relation)
    induction = None if found else prover.inductively(left, right, relation)
    return induction.argument if induction else found


@deep_recursion()
def by_induction(graph: Graph, left: Expr, right: Expr, relation: str) -> Induction | None:
    """The proof, if the relation needs one by induction. For < and <=, its sides are swapped."""
    prover, goal = _Prover(graph), (without_floors(left), without_floors(right), relation)
    if not rests_on_a_recurrence(sp.Tuple(left, right), graph) or prover.directly(*goal):
        return None
    return prover.inductively(*goal)


@dataclass(frozen=True)
class _Prover:
    graph: Graph
    opaque: Collection[Var] = ()
    within: Range | None = None
    ties: bool = True

    def inductively(self, left: Expr, right: Expr, relation: str) -> Induction | None:
        def shows(gap: Expr, sign: str) -> Argument | None:
            if gap.has(sp.zoo, sp.nan):
                return None
            return replace(self, within=None).directly(without_floors(gap), sp.S.Zero, sign)

        if not rests_on_a_recurrence(sp.Tuple(left, right), self.graph):
            return None
        if relation in ("<", "<="):
            left, right, relation = right, left, relation.replace("<", ">")
        return Inductor(self.graph, relation, self.opaque, shows).prove(left, right)

    def directly(self, left: Expr, right: Expr, relation: str) -> Argument | None:
        if relation == "=" and self._equal(left, right):
            return _BY_ALGEBRA
        for first, second, closed in restatements(
            self.graph, left, right, relation, self.opaque, self._equal
        ):
            scalar = replace(self, opaque=closed)
            if relation == "=":
                found = _BY_ALGEBRA if scalar._equal(first, second) else None
            else:
                found = scalar._by_search(first, second, relation)
            if found:
                return replace(found, rules=("matrix algebra", *found.rules))
        return self._by_search(left, right, relation)

    def _equal(self, left: Expr, right: Expr) -> bool:
        return cancels(left=left, right=right, **vars(self))

    def _by_search(self, left: Expr, right: Expr, relation: str) -> Argument | None:
        goal = self.graph, left, right, relation, self._equal
        return inequalities.prove(*goal, opaque=self.opaque, within=self.within)


def proves(graph: Graph, left: Expr, right: Expr, relation: str = "=", **options: Any) -> bool:
    return prove(graph, left, right, relation, **options) is not None


@deep_recursion()
def cancels(
    graph: Graph,
    left: Expr,
    right: Expr,
    *,
    opaque: Collection[Var],
    within: Range | None,
    ties: bool,
) -> bool:
    """The zero test: whether the two sides have one canonical form."""
    if left == right:
        return True
    if left.is_infinite or right.is_infinite:
        return False
    gap, symbols = left - right, graph.reach(sp.Tuple(left, right))
    return any(
        _is_zero(gap, reader(graph, symbols, opaque, ties, whole), within)
        for whole in _names_to_keep_whole(graph, gap, opaque)
        for reader in readers(symbols)
    )


def _names_to_keep_whole(graph: Graph, gap: Expr, opaque: Collection[Var]) -> Iterator[set[Var]]:
    """Layers of names double at each step, so they are opened from the top, a few at a time."""
    lengths = open_lengths(graph, gap, opaque)
    if max(lengths.values(), default=0) > _LONG:
        yield set(lengths)
        deep, opened = [name for name, length in lengths.items() if length > _SHORT], 1
        while opened < len(deep):
            yield set(deep[:-opened])
            opened += 1 + opened // 2
    yield set()


def _is_zero(gap: Expr, canonical: Canonical, within: Range | None) -> bool:
    cases = canonical.conditions
    try:
        for scope in canonical.places(canonical.graph.axes(gap), within):
            poly = canonical(gap, scope)
            if canonical.telescopes(poly):
                continue
            zeros = [{}, *(scale(zero, sign) for zero in canonical.zeros for sign in (1, -1))]
            if not any(cases.throughout(subtract(poly, zero), cases.is_zero) for zero in zeros):
                return False
    except (Unknown, ZeroDivisionError):
        return False
    return True
