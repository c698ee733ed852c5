"""The values that a derivation takes with slips in it."""

import math
from typing import Any

from sympy import Expr

from derive.compare.slips import Slip
from derive.core.graph import Graph
from derive.core.memo import memoised
from derive.core.nodes import Slope
from derive.core.symbols import Quantity
from derive.oracle.frame import Place
from derive.oracle.points import Point
from derive.oracle.reference import Oracle
from derive.oracle.special import Undefined, Unreliable

_DIGITS = 14

Blend = tuple[Slip, ...]


class Variants:
    def __init__(self, oracle: Oracle) -> None:
        self._plain = oracle
        self._rewritings: dict[Blend, _Rewriting] = {}
        self._known: dict[tuple[Any, ...], float] = {}

    def entry(self, blend: Blend, result: Quantity, point: Point, place: Place) -> float:
        """NaN where there is none."""
        is_derivative = self._plain.contains(result, Slope)
        own = [slip for slip in blend if is_derivative or not slip.in_derivatives]
        inner = tuple(slip for slip in own if slip.rewrites or slip.inputs or slip.detached)
        value = self._remembered(inner, result, point, place)
        for slip in own:
            factor = slip.factor
            value *= (
                float(factor) if factor.is_Number else self._remembered((), factor, point, place)
            )
            value += 0 if is_derivative else slip.offset
        return value

    def _remembered(self, blend: Blend, expr: Expr, point: Point, place: Place) -> float:
        key = (blend, expr, id(point), *place.values())  # the caller keeps its points
        if key not in self._known:
            try:
                self._known[key] = self._evaluate(blend, expr, point, place)
            except (Undefined, Unreliable, OverflowError):
                self._known[key] = math.nan
        return self._known[key]

    def _evaluate(self, blend: Blend, expr: Expr, point: Point, place: Place) -> float:
        inside = tuple(slip for slip in blend if slip.rewrites)
        if inside not in self._rewritings:
            self._rewritings[inside] = _Rewriting(self._plain.graph, inside)
        rewriting = self._rewritings[inside]
        oracle, expr = rewriting.oracle, rewriting(expr)
        if not oracle.graph.axes(expr) <= place.keys():
            return math.nan
        for slip in blend:
            point = slip.inputs(point) if slip.inputs else point
        held = [rewriting.name(quantity) for slip in blend for quantity in slip.detached]
        values = {q: oracle.values(q, point, oracle.places(q, point), 2 * _DIGITS) for q in held}
        point = {**point, **{q: tuple(x) if q.axes else x[0] for q, x in values.items()}}
        return float(oracle.values(expr, point, [place], _DIGITS)[0])


class _Rewriting:
    """Gives each name a changed copy, since a wrong axis changes the axes that it runs along."""

    def __init__(self, graph: Graph, blend: Blend) -> None:
        self._graph, self._blend = graph, blend
        self.oracle = Oracle(lambda quantity: quantity.definition)

    def __call__(self, node: Expr) -> Expr:
        if isinstance(node, Quantity):
            return self.name(node)
        for slip in self._blend:
            if node in slip.instead:
                return self(slip.instead[node])
        arguments = tuple(map(self, node.args))
        if isinstance(node, Slope) and not isinstance(node.args[1], Quantity):
            arguments = (arguments[0], *node.args[1:])  # it stays a slope in the same input
        new = node if arguments == node.args else node.func(*arguments)
        for slip in self._blend:
            new = slip.nodes[node](new) if node in slip.nodes else new
        if isinstance(new, Slope) and isinstance(new.args[1], Quantity) and new != node:
            if new.args[1] != arguments[1]:  # a slip has put a name there
                return Slope(new.args[0], self.name(new.args[1]))
        return new

    @memoised
    def name(self, quantity: Quantity) -> Quantity:
        copy = Quantity(quantity.name, **quantity.assumptions0)
        copy.definition = self(self._graph.formula(quantity))
        copy.axes, copy.floor = self.oracle.graph.axes(copy.definition), quantity.floor
        return copy
