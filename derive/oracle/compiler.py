"""Turns an expression into a function of a frame. Nothing here knows a rule of calculus."""

from collections.abc import Callable
from functools import partial

import sympy as sp
from mpmath import mp, mpf
from sympy import Expr, S

from derive.core import nodes
from derive.core.chance import AVERAGES
from derive.core.graph import Graph
from derive.core.indices import Position, Size
from derive.core.memo import memoised
from derive.core.needs import needs_of
from derive.core.rules import RuleTable
from derive.core.symbols import Index, Quantity, bounds, interval_text, is_masked
from derive.core.variable import Var
from derive.oracle.frame import Compiled, Frame, Place, Source, constant
from derive.oracle.rounding import note_sum
from derive.oracle.special import Real, Undefined, exact_sum

_ARITHMETIC = {sp.Mul, sp.Pow, sp.Integer, sp.Rational, *map(type, (S.Half, S.One, -S.One, S.Pi))}

Terms = list[tuple[Real, int]]  # each value under a reduction, and how often it occurs

RULES: RuleTable[Compiled] = RuleTable("the oracle")
RULES.refuse(nodes.LogSum, because="{} belongs to generated code, and is no definition")


def _per_precision(compiled: Compiled) -> Compiled:
    values: dict[int, Real] = {}

    def number(frame: Frame, place: Place) -> Real:
        if mp.prec not in values:
            values[mp.prec] = compiled(frame, place)
        return values[mp.prec]

    return number


class Outside(Undefined):
    """The point breaks a condition of the derivation, such as sigma > 0."""


class Unmet(Outside):
    """A term that counts fails one of its needs."""


class EmptyClass(Outside):
    def __str__(self) -> str:
        return "a class is empty"


def _some(terms: Terms) -> Terms:
    if not terms:
        raise EmptyClass
    return terms


def _sum(rounded: bool, frame: Frame, terms: Terms) -> Real:
    values = [x if k == 1 else mp.fmul(x, k, exact=True) for x, k in terms]
    total = exact_sum(values)
    note_sum(frame.run, values, total, rounded)
    return total


class Compiler:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @memoised
    def __call__(self, expr: Expr) -> Compiled:
        compiled = self._node(expr)
        is_number = self._kinds(expr) <= _ARITHMETIC and expr.is_number
        return _per_precision(compiled) if is_number else compiled

    def _node(self, expr: Expr) -> Compiled:
        compiled = RULES(self, expr)
        needs = [(self(need.amount), need.failure) for need in needs_of(expr, self.graph)]

        def checked(frame: Frame, place: Place) -> Real:
            for amount, failure in needs:
                if not amount(frame, place):
                    raise Unmet(failure)
            return compiled(frame, place)

        return checked if needs else compiled

    def contains(self, expr: Expr, *kinds: type) -> bool:
        """Whether a node of these kinds occurs in `expr` or behind its names."""
        return any(issubclass(kind, kinds) for kind in self._kinds(expr))

    def is_costly(self, expr: Expr) -> bool:
        """Whether evaluating it takes quadrature, root finding or a search."""
        return self.contains(expr, sp.Integral, nodes.Solution, *AVERAGES)

    @memoised
    def _kinds(self, expr: Expr) -> frozenset[type]:
        return frozenset({type(expr)}).union(*map(self._kinds, self.graph.parts(expr)))

    def members(self, size: Size, frame: Frame) -> list[int]:
        batch = size.range
        if batch.points is not None:
            return list(range(int(self(batch.points)(frame, {}))))
        everyone = range(frame.run.lengths[batch.axis.base])
        tests = [(self(labels), value) for labels, value in batch.conditions]
        return [i for i in everyone if all(y(frame, {batch.axis.base: i}) == v for y, v in tests)]

    def weighted(self, expr: nodes.Reduction) -> Callable[[Frame, Place], list[tuple[int, int]]]:
        """The positions that a reduction visits, each with the number that it stands for."""
        size, base = expr.args[1], expr.range.axis.base
        once = self._remembered(size, lambda frame, _: [(i, 1) for i in self.members(size, frame)])

        def visit(frame: Frame, place: Place) -> list[tuple[int, int]]:
            if base not in frame.run.copies:
                return once(frame, place)
            singled = {i for at in (place, *frame.moved) for a, i in at.items() if a.base is base}
            return frame.run.copies[base].weighted((i for i, _ in once(frame, place)), singled)

        return visit

    def _count(self, size: Size, frame: Frame) -> Real:
        members, copies = self.members(size, frame), frame.run.copies.get(size.range.axis.base)
        return mpf(sum(copies.counts[i] for i in members) if copies else len(members))

    def rounds(self, expr: Expr) -> bool:
        """Whether its value is rounded, as a sum of products of inputs is not."""
        return self.contains(expr, sp.Function, sp.Pow)

    def _remembered(self, expr: Expr, compute: Compiled) -> Compiled:
        reach, axes = self.graph.reach(expr), sorted(self.graph.axes(expr))

        def lookup(frame: Frame, place: Place) -> Real:
            frame = frame.owner(reach)
            key = (compute, *[place.get(axis) for axis in axes]) if axes else compute
            value = frame.memo.get(key)
            if value is None:
                value = frame.memo[key] = compute(frame, place)
            return value

        return lookup

    @RULES.rule(Var)
    def _input(self, expr: Var) -> Compiled:
        if isinstance(expr, Index):
            exact = constant(mp.one)  # a point may scale the index, to stand for rounding in it
            return lambda frame, at: (at[expr.range.axis] + 1) * frame.sources.get(expr, exact)(at)
        if isinstance(expr, Position):
            return lambda frame, place: mpf(place[expr.axis])
        if isinstance(expr, Size):
            return self._remembered(expr, lambda frame, _: self._count(expr, frame))
        return lambda frame, place: frame.sources[expr](place)

    @RULES.rule(Quantity)
    def _quantity(self, expr: Quantity) -> Compiled:
        formula = self(self.graph.formula(expr))
        low, high, low_open, high_open = bounds(expr.domain)

        def compute(frame: Frame, place: Place) -> Real:
            value = formula(frame, place)
            if expr.floor is not None and expr.floor in frame.sources:
                value = max(value, frame.sources[expr.floor](place))
            if expr.conditional:
                below, above = self(low)(frame, place), self(high)(frame, place)
                on_edge = (low_open and value == below) or (high_open and value == above)
                if on_edge or not below <= value <= above:
                    raise Outside(f"{expr.name} is outside {interval_text(expr.domain)}")
            return value

        lookup = self._remembered(expr, compute)

        def read(frame: Frame, place: Place) -> Real:
            source = frame.sources.get(expr)
            return lookup(frame, place) if source is None else source(place)

        return read

    @RULES.rule(nodes.Unfloored)
    def _unfloored(self, expr: nodes.Unfloored) -> Compiled:
        quantity = expr.args[0]
        value = self(quantity)
        return lambda frame, place: mpf(
            quantity.floor not in frame.sources
            or value(frame, place) > frame.sources[quantity.floor](place)
        )

    @memoised
    def is_logarithmic(self, expr: Expr) -> bool:
        """Whether it can be infinite through a logarithm, which any power of 0 outweighs."""
        parts = expr.args if expr.is_Add or expr.is_Mul else ()
        if isinstance(symbol := nodes.symbol_of(expr), Quantity):
            parts = (self.graph.formula(symbol),)
        elif isinstance(expr, nodes.Stopped):
            parts = expr.args
        elif expr.is_Pow and expr.exp.is_positive and expr.exp.is_number:
            parts = (expr.base,)
        is_log = isinstance(expr, sp.log) or is_masked(symbol)
        return is_log or any(map(self.is_logarithmic, parts))

    @RULES.rule(nodes.Cases)
    def _cases(self, expr: nodes.Cases) -> Compiled:
        y, positive, negative = map(self, expr.args)
        return lambda frame, place: (positive if y(frame, place) > 0 else negative)(frame, place)

    @RULES.rule(nodes.Iverson)
    def _iverson(self, expr: nodes.Iverson) -> Compiled:
        y, value = map(self, expr.args)
        return lambda frame, place: mpf(y(frame, place) == value(frame, place))

    @RULES.rule(nodes.Unmasked)
    def _unmasked(self, expr: nodes.Unmasked) -> Compiled:
        """It may ask about the entry at a choice, which nothing else may read if it is masked."""
        (formula,) = expr.args
        if moves := nodes.moves_of(formula):
            return self(nodes.Read.of(nodes.Unmasked(formula.args[0]), moves))
        value = self(formula)
        return lambda frame, place: mpf(value(frame, place) > mp.ninf)

    @RULES.rule(nodes.Stopped)
    def _undisplaced(self, expr: nodes.Stopped) -> Compiled:
        value = self(expr.args[0])
        return lambda frame, place: value(frame.at_rest, place)

    def reduction(self, expr: nodes.Reduction, combine: Callable[[Frame, Terms], Real]) -> Compiled:
        body, axis, visit = self(expr.body), expr.range.axis, self.weighted(expr)

        def reduce(frame: Frame, place: Place) -> Real:
            terms = [(body(frame, {**place, axis: i}), k) for i, k in visit(frame, place)]
            return combine(frame, terms)

        return self._remembered(expr, reduce)

    @RULES.rule(nodes.Total)
    def _total(self, expr: nodes.Total) -> Compiled:
        return self.reduction(expr, partial(_sum, self.rounds(expr.body)))

    @RULES.rule(nodes.Mean)
    def _mean(self, expr: nodes.Mean) -> Compiled:
        rounded = self.rounds(expr.body)
        return self.reduction(
            expr, lambda frame, terms: _sum(rounded, frame, terms) / sum(k for _, k in _some(terms))
        )

    @RULES.rule(nodes.Product)
    def _product(self, expr: nodes.Product) -> Compiled:
        return self.reduction(expr, lambda _, terms: mp.fprod(x**k for x, k in terms))

    @RULES.rule(nodes.Largest)
    def _largest(self, expr: nodes.Largest) -> Compiled:
        return self.reduction(expr, lambda _, terms: max(x for x, _ in _some(terms)))

    @RULES.rule(nodes.Read)
    def _read(self, expr: nodes.Read) -> Compiled:
        inner, own = self(expr.args[0]), self.graph.axes(expr.args[0])
        moves = [(axis, self.position(to)) for axis, to in expr.moves.items() if axis in own]
        return lambda frame, place: inner(
            frame, {**place, **{axis: to(frame, place) for axis, to in moves}}
        )

    def position(self, expr: Expr) -> Callable[[Frame, Place], int]:
        if isinstance(expr, Position):
            return lambda frame, place: place[expr.axis]
        chosen = self(expr)
        return lambda frame, place: int(chosen(frame, place))

    @RULES.rule(nodes.Delta)
    def _delta(self, expr: nodes.Delta) -> Compiled:
        first, second = map(self.position, expr.args)
        return lambda frame, place: mpf(first(frame, place) == second(frame, place))

    @RULES.rule(nodes.At)
    def _at(self, expr: nodes.At) -> Compiled:
        inner = self(expr.args[0])
        values = [(var, self(value)) for var, value in expr.values.items()]

        def source(var: Var, value: Compiled, frame: Frame, place: Place) -> Source:
            if var.axes:
                return lambda at: value(frame, {**place, **at})
            return constant(value(frame, place))

        def evaluate(frame: Frame, place: Place) -> Real:
            def sources(parent: Frame) -> dict[Var, Source]:
                return {var: source(var, value, parent, place) for var, value in values}

            return inner(frame.binding(sources), place)

        return self._remembered(expr, evaluate)
