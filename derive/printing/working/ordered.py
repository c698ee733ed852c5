"""Tells how a claim about sums along an ordered axis comes about.

These steps only explain. The claim has its own proof, and each side is proved again for print.
"""

from collections.abc import Callable, Iterator

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import moved
from derive.calculus.order import offset_of, shifted
from derive.calculus.rewriting import rebuild
from derive.core import nodes
from derive.core.conditions import kept
from derive.core.expressions import is_power
from derive.core.graph import Graph
from derive.core.symbols import Indexed, Quantity
from derive.printing.ordered import Stretch, stretch_of
from derive.printing.working.lines import Words, words

_GRAPH = Graph()


def along_the_axis(left: Expr, right: Expr) -> Iterator[tuple[Expr, Words]]:
    """The sides from `left` to `right`, each with its reason. There may be none."""
    names = [x for x in sp.ordered(left.atoms(Quantity)) if _sums(x.definition) and not x.steps]
    opened = _opened(left, names)
    by_definition = words(f"by the definition{'s' * (len(names) > 1)} of {{}}", names or [left])
    if not (sums := _sums(opened)):
        return
    if names:
        yield opened, by_definition
    recurs = any(read.args[0] in names and _offsets(read) for read in right.atoms(nodes.Read))
    if recurs:
        yield _each(opened, _without_its_end), Words("splitting off one term")
        yield right, by_definition
    elif (reindexed := _each(opened, _reindexed)) != opened:
        yield reindexed, Words("reindexing")
        yield right, Words("cancelling" if len(_sums(right)) < len(sums) else "collecting terms")
    elif (swapped := _each(opened, _swapped)) != opened:
        yield swapped, Words("swapping the sums")
        yield right, Words("rearranging")
    elif not _sums(right) and not any(x.axes for x in sp.Tuple(*sums).atoms(Indexed)):
        powers = sp.Tuple(*sums).atoms(sp.Pow, sp.exp)
        if any(_GRAPH.axes(power.exp) for power in powers):
            yield right, Words("a geometric sum")
        else:
            is_polynomial = all(map(is_power, powers))
            yield right, Words("a sum of powers" if is_polynomial else "a telescoping sum")
    elif names:
        yield right, Words("rearranging")


def _sums(expr: Expr) -> list[nodes.Total]:
    return [total for total in sp.ordered(expr.atoms(nodes.Total)) if stretch_of(total)]


def _opened(expr: Expr, names: list[Quantity]) -> Expr:
    if (name := nodes.symbol_of(expr)) in names:
        return moved(name.definition, nodes.moves_of(expr), _GRAPH)
    is_whole = isinstance(expr, nodes.At | nodes.Slope)
    return expr if is_whole else rebuild(expr, lambda arg: _opened(arg, names))


def _each(expr: Expr, change: Callable[[nodes.Total, Stretch], Expr]) -> Expr:
    """With each outermost sum along an ordered axis changed."""
    if isinstance(expr, nodes.Total) and (stretch := stretch_of(expr)):
        return change(expr, stretch)
    return rebuild(expr, lambda arg: _each(arg, change))


def _between(total: nodes.Total, low: Expr, high: Expr, term: Expr) -> Expr:
    position = total.range.axis.position
    above = sp.true if low == 0 else position >= low
    return kept(term, above & (sp.true if high == total.size - 1 else position < high + 1))


def _offsets(expr: Expr) -> list[tuple[object, Expr]]:
    targets = (to for read in sp.ordered(expr.atoms(nodes.Read)) for to in read.moves.values())
    return [found for found in map(offset_of, targets) if found and found[1] != 0]


def _without_its_end(total: nodes.Total, stretch: Stretch) -> Expr:
    """The end that moves with another index comes off."""
    low, high, term = stretch
    is_low = bool(_GRAPH.axes(low))
    end = moved(term, {total.range.axis: low if is_low else high}, _GRAPH)
    rest = _between(total, low + int(is_low), high - int(not is_low), term)
    return end + nodes.Total(rest, total.args[1])


def _reindexed(total: nodes.Total, stretch: Stretch) -> Expr:
    """As one sum for each term, in which what was shifted stands at the index itself."""
    axis, parts = total.range.axis, []
    if not any(index is axis for index, _ in _offsets(stretch.term)):
        return total
    for term in sp.Add.make_args(sp.expand_mul(stretch.term, deep=False)):
        weight, term = term.as_coeff_Mul()
        body = _between(total, stretch.low, stretch.high, term)
        if by := next((by for index, by in _offsets(term) if index is axis), 0):
            body = shifted(body, axis, -by, 0, _GRAPH)
        parts.append(weight * nodes.Total(body, total.args[1]))
    return sp.Add(*parts)


def _swapped(total: nodes.Total, stretch: Stretch) -> Expr:
    """A sum over a triangle, with its inner index outside."""
    for inner in sp.Mul.make_args(stretch.term):
        own = stretch_of(inner) if isinstance(inner, nodes.Total) else None
        if own and total.range.axis in _GRAPH.axes(own.low + 2 * own.high):
            factor = stretch.term / inner
            if inner.range.axis not in _GRAPH.axes(factor):
                body = _between(inner, own.low, own.high, factor * own.term)
                body = _between(total, stretch.low, stretch.high, body)
                return nodes.Total(nodes.Total(body, total.args[1]), inner.args[1])
    return total
