"""Proofs of inequalities. None means unknown."""

from collections.abc import Callable, Collection, Iterator, Sequence

import sympy as sp
from flint import ctx
from sympy import Expr

from derive.core.expressions import KINKED
from derive.core.graph import Graph
from derive.core.indices import Range
from derive.core.nodes import Reduction, without_floors
from derive.core.symbols import Index, Quantity, bounds
from derive.core.variable import Var
from derive.verify.canonical import Canonical
from derive.verify.evidence import Argument
from derive.verify.inequalities.rules.table import RULES
from derive.verify.inequalities.search import EFFORT, Goal, ProofSearch, Rule
from derive.verify.inequalities.translation import Translator
from derive.verify.order.canonical import readers
from derive.verify.rules import Unknown

_BITS = 192
_BY_SIGNS = Argument(("the ranges of its parts",))


def prove(
    graph: Graph,
    left: Expr,
    right: Expr,
    relation: str,
    equal: Callable[[Expr, Expr], bool],
    *,
    opaque: Collection[Var] = (),
    within: Range | None = None,
) -> Argument | None:
    """That the relation holds wherever both sides are defined. `equal` is the zero test."""
    if relation in ("<", "<="):
        left, right, relation = right, left, relation.replace("<", ">")
    if left == right:
        return _BY_SIGNS if relation != ">" else None
    if left.is_infinite or right.is_infinite:
        apart = (left == sp.oo and right.is_real) or (right == -sp.oo and left.is_real)
        return _BY_SIGNS if relation != "=" and apart else None
    gap, strict = left - right, relation == ">"
    if relation == "=":
        if not _has_kinks(graph, gap, opaque):
            return None
    elif _has_evident_sign(graph, gap, strict, opaque) or _has_signed_terms(
        graph, left, right, strict, opaque, within
    ):
        return _BY_SIGNS
    for linked in (False, True):
        translator = Translator(graph, opaque, within, linked, strict)
        try:
            with ctx.workprec(_BITS):
                goal = Goal(translator(gap, {}), relation, history=())
                effort = EFFORT // 2 if translator.has_links else EFFORT
                if (used := ProofSearch(translator, RULES, equal).run(goal, effort)) is not None:
                    return _argument(used)
        except Unknown:
            pass
        if not translator.has_links:
            break
    return None


def _argument(used: Sequence[Rule]) -> Argument:
    names = dict.fromkeys(rule.name for rule in used)
    theorems = dict.fromkeys(rule.name for rule in used if rule.cost)
    return Argument(tuple(names), tuple(theorems)) if names else _BY_SIGNS


def _has_kinks(graph: Graph, gap: Expr, opaque: Collection[Var]) -> bool:
    names = (var for var in graph.reach(gap, frozenset(opaque)) if isinstance(var, Quantity))
    return any(e.has(*KINKED) for e in (gap, *(graph.formula(q) for q in names if q not in opaque)))


def _has_signed_terms(
    graph: Graph,
    left: Expr,
    right: Expr,
    strict: bool,
    opaque: Collection[Var],
    within: Range | None,
) -> bool:
    """Whether every term of the canonical form has the sign."""
    gap, symbols = left - right, graph.reach(sp.Tuple(left, right))

    def has_them(canonical: Canonical) -> bool:
        has_sign = canonical.conditions.has_sign
        polys = (canonical(gap, scope) for scope in canonical.places(graph.axes(gap), within))
        try:
            return all(has_sign(poly, strict) for poly in polys)
        except (Unknown, ZeroDivisionError):
            return False

    return any(has_them(reader(graph, symbols, opaque)) for reader in readers(symbols))


def _has_evident_sign(graph: Graph, gap: Expr, strict: bool, opaque: Collection[Var]) -> bool:
    """Ask SymPy's assumptions, writing out one layer of names at a time."""
    while not gap.has(sp.Integral):
        for form in (gap, *_from_the_ends(gap, opaque)):
            if form.is_positive if strict else form.is_nonnegative:
                return True
        names = gap.atoms(Quantity) - set(opaque)
        if not names:
            break
        gap = without_floors(gap.xreplace({name: graph.formula(name) for name in names}))
    return False


def _from_the_ends(gap: Expr, moving: Collection[Var]) -> Iterator[Expr]:
    """`gap` with one bounded symbol written as an end of its range, plus or minus a margin."""
    if gap.has(Reduction):
        return
    for var in sp.ordered(gap.atoms(Var)):
        if isinstance(var, Index):
            yield sp.together(
                gap.xreplace({var.range.points: var + Var("margin", nonnegative=True)})
            )
        low, high, low_open, high_open = bounds(var.domain)
        for end, sign, is_open in ((low, 1, low_open), (high, -1, high_open)):
            if end.is_finite and end != 0 and end.free_symbols.isdisjoint(moving):
                margin = Var("margin", positive=is_open or None, nonnegative=True)
                yield gap.xreplace({var: end + sign * margin})
