"""Proofs by induction along the axis of a recurrence. None means unknown.

The claim is proved where the recurrence starts, and then at any later position, given that it holds
at the one before. Each of those is an ordinary goal, in which the entries before are plain arrays.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.definedness import require_defined
from derive.calculus.indexing import Moves, moved, rebound, unused
from derive.calculus.order import offset_of, settled
from derive.calculus.recurrences import carried_axes, given_the_origin, written_out
from derive.calculus.rewriting import rebuild, with_names_open
from derive.calculus.work import Work
from derive.core import nodes
from derive.core.conditions import kept
from derive.core.graph import Graph, bound_by
from derive.core.recurrences import Recurrence, State, recurrence_of, rests_on_a_recurrence, sign_of
from derive.core.symbols import Array, Quantity
from derive.core.variable import Var
from derive.verify.evidence import Argument

INDUCTION, BY_THE_STEP = "induction", "the recurrence"

Shows = Callable[[Expr, str], Argument | None]  # that a formula stands in a relation to 0
Change = Callable[[Quantity, Recurrence, Moves], Expr | None]  # of a name that is read elsewhere


@dataclass(frozen=True)
class Induction:
    """What a proof did. Each pair is the claim's two sides."""

    argument: Argument
    along: Recurrence | None = None  # None if the claim follows from one step, with no hypothesis
    statement: sp.Tuple | None = None  # at any position, if the claim is about the last alone
    base: sp.Tuple | None = None
    step: sp.Tuple | None = None
    assumed: sp.Tuple | None = None  # the step, with the value that the hypothesis gives
    companions: tuple[Expr, ...] = ()  # what is shown with it to stand in its relation to 0


class _Bound(NamedTuple):
    """The hypothesis, as a value of one recurrence's entry, or a bound on it or on its size."""

    value: Expr
    side: int  # 1 if the entry is above it, and -1 if below
    is_of_size: bool = False


class Inductor:
    """`relation` is =, > or >=. Names in `opaque` are variables."""

    def __init__(self, graph: Graph, relation: str, opaque: Collection[Var], shows: Shows) -> None:
        self._graph, self._relation, self._opaque, self._shows = graph, relation, opaque, shows

    def prove(self, left: Expr, right: Expr) -> Induction | None:
        sides = self._opened(sp.Tuple(left, right), lambda x: rests_on_a_recurrence(x, self._graph))
        names = sorted(filter(self._node, sides.atoms(Quantity)), key=lambda name: -name.serial)
        ways = {(node.axis, node.direction): node for node in map(self._graph.formula, names)}
        attempts = [partial(self._along, node, sides, names) for node in ways.values()]
        # A failed attempt is dear, and one step is likely to do only where neighbours are compared.
        has_neighbours = any(any(seen) for seen in self._lateness(sides).values())
        attempts.insert(0 if has_neighbours else len(attempts), partial(self._by_a_step, sides))
        return next(filter(None, (attempt() for attempt in attempts if names)), None)

    def _node(self, name: Expr) -> Recurrence | None:
        return None if name in self._opaque else recurrence_of(name, self._graph)

    def _opened(self, expr: Expr, is_due: Callable[[Expr], bool]) -> Expr:
        """With these names written out, as far as the recurrences behind them."""
        return with_names_open(
            expr, self._graph, lambda x: not (x in self._opaque or self._node(x)) and is_due(x)
        )

    def _changed(self, expr: Expr, change: Change, axis: object = None) -> Expr:
        """With another formula for some entries. Under a sum along `axis`, none is changed."""
        if node := self._node(name := nodes.symbol_of(expr)):
            new = change(name, node, nodes.moves_of(expr))
            return expr if new is None else moved(new, nodes.moves_of(expr), self._graph)
        if isinstance(expr, nodes.Read) or bound_by(expr) or axis in nodes.bound_axes(expr):
            return expr
        return rebuild(expr, lambda arg: self._changed(arg, change, axis))

    def _step(self, node: Recurrence, before: Expr) -> Expr:
        step = written_out(node, before, self._graph)
        return self._opened(step, lambda name: rests_on_a_recurrence(name, self._graph))

    def _lateness(self, sides: Expr) -> dict[Quantity, list[Expr | None]]:
        """For each time that a recurrence is read, by how many steps that is after the position."""
        seen: dict[Quantity, list[Expr | None]] = {}
        self._changed(sides, lambda name, *at: seen.setdefault(name, []).append(_steps_ahead(*at)))
        return seen

    def _by_a_step(self, sides: Expr) -> Induction | None:
        """With the definition in place of each entry at an origin, and of the latest ones."""
        seen = self._lateness(sides)

        def change(name: Quantity, node: Recurrence, moves: Moves) -> Expr | None:
            if moves.get(node.axis) == node.origin:
                return node.start
            latest = max((x for x in seen[name] if x is not None), default=None)
            if _steps_ahead(node, moves) != latest:
                return None
            return kept(self._step(node, node.previous(name)), node.has_started, node.start)

        found = self._shows(_gap(settled(self._changed(sides, change))), self._relation)
        return Induction(_led_by(BY_THE_STEP, found)) if found else None

    def _along(self, way: Recurrence, sides: Expr, names: list[Quantity]) -> Induction | None:
        axis, graph = way.axis, self._graph
        is_general = axis in graph.axes(sides)
        sides = sides if is_general else self._up_to(way, sides)
        if axis not in graph.axes(gap := _gap(sides)):
            return None

        def stepping(expr: Expr, direction: int, given: dict[Quantity, Expr]) -> Expr:
            def change(name: Quantity, node: Recurrence, moves: Moves) -> Expr | None:
                if node.axis is not axis or node.direction != direction or axis in moves:
                    return None
                return self._step(node, given.get(name, node.previous(name)))

            return self._changed(expr, change, axis)

        def at_the_origin(expr: Expr) -> Expr:
            def change(_: Quantity, node: Recurrence, moves: Moves) -> Expr | None:
                return node.start if moves.get(node.axis) == node.origin else None

            first = moved(expr, {axis: way.origin}, graph)
            return settled(self._changed(self._changed(first, change), change))

        def earlier(expr: Expr) -> Expr:
            return moved(expr, {axis: axis.position - way.direction}, graph)

        def proved(argument: Argument, assumed: Expr | None = None, *others: Expr) -> Induction:
            statement, step = None if is_general else sides, stepping(sides, way.direction, {})
            parts = way, statement, base, step, assumed, others
            return Induction(_led_by(INDUCTION, argument), *parts)

        base = at_the_origin(sides)
        if not self._shows(_gap(base), self._relation) or not self._has_values(gap, way, names):
            return None
        for name in names:
            node = graph.formula(name)
            if (
                node.axis is axis
                and node.direction == way.direction
                and graph.axes(gap) <= name.axes
            ):
                for before, others in self._hypotheses(gap, name, earlier):
                    assumed, *more = (
                        stepping(x, way.direction, {name: before}) for x in (sides, *others)
                    )
                    if found := self._later(way, _gap(assumed)):
                        starts = (self._shows(at_the_origin(x), self._relation) for x in others)
                        if all(starts) and all(self._later(way, x) for x in more):
                            return proved(
                                found, assumed if self._relation == "=" else None, *others
                            )
        # The gap itself may stay as it is, or only grow. That needs no entry on its own.
        change = stepping(gap, way.direction, {}) - earlier(stepping(gap, -way.direction, {}))
        found = self._later(way, change, "=" if self._relation == "=" else ">=")
        found = found or self._later(way, stepping(gap, way.direction, {}))
        return proved(found) if found else None

    def _later(self, way: Recurrence, gap: Expr, relation: str | None = None) -> Argument | None:
        """That it holds at every position but the origin."""
        relation = relation or self._relation
        gap = given_the_origin(gap, way, False)
        if relation != "=" and (found := self._shows(gap, relation)):
            return found
        if relation != "=" and not gap.has(sp.Piecewise):
            return None
        return self._shows(kept(gap, way.has_started, int(relation != "=")), relation)

    def _has_values(self, gap: Expr, way: Recurrence, names: list[Quantity]) -> bool:
        """A claim holds where it has a value, so a position without one would break the chain."""
        graph, work = self._graph, Work()
        arrays = {name: State.along(name.name, name.axes, None, sign_of(name)) for name in names}
        require_defined(gap.xreplace(arrays), S.Zero, graph, work, everywhere=True)
        own = frozenset.intersection(*(carried_axes(graph.formula(x), graph) for x in names))
        duties = (
            duty for duty in work.obligations if not graph.axes(duty.left) <= own - {way.axis}
        )
        back = {array: name for name, array in arrays.items()}
        return all(self._shows(duty.left.xreplace(back), duty.relation) for duty in duties)

    def _hypotheses(
        self, gap: Expr, name: Quantity, earlier: Callable[[Expr], Expr]
    ) -> Iterator[tuple[Expr, list[Expr]]]:
        """What the entry before may be. A bound may need a second one, which is proved with it."""
        if (bound := self._solved(gap, name, _Bound(S.Zero, 1))) is None:
            return
        value, is_strict = earlier(bound.value), self._relation == ">"

        def some(low: int, high: Expr) -> Expr:
            share = Array("share", **{"positive" if is_strict else "nonnegative": low == 0 or None})
            share.axes, share.domain = name.axes, sp.Interval(low, high, is_strict, is_strict)
            return share

        if self._relation == "=":
            yield value, []
        elif bound.is_of_size:
            yield value * some(-1, S.One), []
        else:
            yield value + bound.side * some(0, sp.oo), []
            for other in dict.fromkeys(map(S, (0, bound.side, -bound.value))):
                if other != bound.value:
                    between = value + (earlier(other) - value) * some(0, S.One)
                    yield between, [bound.side * (other - name)]

    def _solved(self, expr: Expr, name: Quantity, bound: _Bound) -> _Bound | None:
        """The same as `bound` says of `expr`, said of the entry that it holds once."""
        if expr == name:
            return bound
        holding = [arg for arg in expr.args if _holds(arg, name)]
        if len(holding) != 1 or not _holds(expr, name) or not isinstance(holding[0], Expr):
            return None
        (inner,), (value, side, _) = holding, bound
        if expr.is_Add:
            return self._solved(inner, name, _Bound(value - (expr - inner), side))
        if expr.is_Mul:
            rest = sp.Mul(*(arg for arg in expr.args if arg != inner))
            sign = next((s for s in (1, -1) if self._shows(s * rest, ">")), None)
            return self._solved(inner, name, _Bound(value / rest, sign * side)) if sign else None
        if isinstance(expr, sp.log):
            return self._solved(inner, name, _Bound(sp.exp(value), side))
        if isinstance(expr, sp.exp) and self._shows(value, ">"):
            return self._solved(inner, name, _Bound(sp.log(value), side))
        is_size = expr == sp.Abs(name) and side < 0 and self._relation != "="
        return _Bound(value, side, is_of_size=True) if is_size else None

    def _up_to(self, way: Recurrence, sides: Expr) -> Expr:
        """A claim about the whole axis, as one about its part up to a position. At the end they
        are the same.
        """
        axis, size, graph = way.axis, way.axis.whole.size, self._graph
        count = (axis.position - way.origin) * way.direction + 1

        def cut(expr: Expr) -> Expr:
            if expr == size:
                return count
            if isinstance(expr, nodes.Read):
                moves = expr.moves.items()
                ends = {a: axis.position for a, to in moves if a.base is axis and to == way.end}
                return nodes.Read.of(expr.args[0], expr.moves | ends)
            if isinstance(expr, nodes.Mean) and expr.range.size == size:
                other = unused(axis, {axis, *graph.axes(expr)})
                body = cut(rebound(expr, other, graph).body)
                is_within = (sp.Le if way.direction > 0 else sp.Ge)(other.position, axis.position)
                return size * nodes.Mean(kept(body, is_within), other.whole.marker) / count
            is_whole = any(own.base is axis for own in nodes.bound_axes(expr)) or bound_by(expr)
            if is_whole:
                return expr
            if isinstance(expr, nodes.Reduction):
                return expr.func(cut(expr.body), *expr.args[1:])
            return rebuild(expr, cut)

        return cut(self._opened(sides, lambda name: size in graph.reach(name)))


def _steps_ahead(node: Recurrence, moves: Moves) -> Expr | None:
    found = offset_of(moves.get(node.axis, node.axis.position))
    return found[1] * node.direction if found and found[1].is_number else None


def _gap(sides: Expr) -> Expr:
    return sides[0] - sides[1]


def _holds(expr: Expr, name: Quantity) -> bool:
    """Whether it has the entry at its own indices."""
    if isinstance(expr, nodes.Read):
        return False
    return expr == name or any(_holds(arg, name) for arg in expr.args)


def _led_by(rule: str, argument: Argument) -> Argument:
    return Argument((rule, *argument.rules), (rule,))
