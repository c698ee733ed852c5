"""An evaluation that records which way each branch went, and by what margin."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from mpmath import mp
from sympy import Expr
from sympy.core.relational import Relational

from derive.core import nodes
from derive.core.expressions import KINKED, SIGNED
from derive.core.graph import Graph
from derive.core.memo import memoised
from derive.core.symbols import Array, Given
from derive.oracle.analysis import Analysis
from derive.oracle.frame import Compiled, Frame, Place
from derive.oracle.special import Real, Undefined, exact_sum

_STAIRS = (sp.floor, sp.ceiling)
BRANCHING = (*KINKED, *_STAIRS, nodes.Largest)
_UNRECORDED = (*nodes.ACCUMULATIONS, sp.Limit, nodes.Argmax)


@dataclass(frozen=True)
class Way:
    """One way that a branching node can go."""

    node: Expr
    number: int

    @property
    def needs(self) -> list[Any]:
        """Conditions that all hold where it is taken."""
        node, k = self.node, self.number
        if isinstance(node, sp.Piecewise):
            return [node.args[k].cond, *(sp.Not(pair.cond) for pair in node.args[:k])]
        if isinstance(node, SIGNED):
            return [(sp.Gt, sp.Lt)[k](node.args[0], 0, evaluate=False)]
        beats = sp.Gt if isinstance(node, sp.Max) else sp.Lt
        return [beats(node.args[k], x, evaluate=False) for x in node.args if x != node.args[k]]

    def __str__(self) -> str:
        if isinstance(self.node, sp.Piecewise):
            condition = self.node.args[self.number].cond
            if condition != sp.true:
                return _Subscripts().doprint(condition)
            return " and ".join(map(_Subscripts().doprint, self.needs[1:]))
        return " and ".join(map(_Subscripts().doprint, self.needs))


class _Subscripts(sp.StrPrinter):
    def _print_Read(self, node: Expr) -> str:
        return (
            f"{self.parenthesize(node.args[0], 1000, True)}[{self.stringify(node.args[2], ', ')}]"
        )


@dataclass(frozen=True)
class Switch:
    """A number whose sign decides a branch. `calls` are the substitutions that it lies in."""

    node: Expr
    number: int
    calls: tuple[Expr, ...]


@dataclass
class BranchRecord:
    margins: dict[tuple[Switch, tuple[int, ...]], Real] = field(default_factory=dict)
    ways: set[Way] = field(default_factory=set)
    patterns: set[Any] = field(default_factory=set)  # the truths under each And and Or
    # The inputs' entries that were compared as they stand, and found equal. No rounding excuses
    # code that takes the wrong branch there.
    ties: set[tuple[Expr, Real]] = field(default_factory=set)
    steps: int = 0


def ways_of(node: Expr) -> list[Way]:
    return [Way(node, k) for k in range(2 if isinstance(node, SIGNED) else len(node.args))]


class Tracer(Analysis):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.trace: BranchRecord | None = None
        self._calls: tuple[Expr, ...] = ()

    def parts(self, expr: Expr) -> Iterator[Expr]:
        """What to evaluate to meet every branch, with as few differences and searches as can be."""
        if not self._meets_a_branch(expr):
            return
        binds = isinstance(expr, nodes.Node | sp.Integral | sp.Limit | Relational)
        is_dear = isinstance(expr, sp.Tuple) or self.contains(expr, nodes.Slope, sp.Integral)
        if isinstance(expr, nodes.Slope):
            yield from self.parts(expr.args[0])
        elif not is_dear or binds or isinstance(expr, BRANCHING):
            yield expr
        else:
            for part in self.graph.parts(expr):
                yield from self.parts(part)

    @memoised
    def _meets_a_branch(self, expr: Expr) -> bool:
        """One inside an integral or a search leaves no trace, so it is not worth their cost."""
        parts = self.graph.parts(expr)
        inside = not isinstance(expr, _UNRECORDED) and any(map(self._meets_a_branch, parts))
        return inside or isinstance(expr, BRANCHING)

    def _node(self, expr: Expr) -> Compiled:
        compiled = super()._node(expr)
        if isinstance(expr, _UNRECORDED):
            return self._unrecorded(compiled)
        if isinstance(expr, nodes.At):
            return self._called(expr, compiled)
        if not isinstance(expr, (*BRANCHING, Relational, sp.And, sp.Or)):
            return compiled
        record = self._recorder(expr)

        def traced(frame: Frame, place: Place) -> Real:
            if self.trace is not None:
                record(self.trace, frame, place)
            return compiled(frame, place)

        return traced

    def _unrecorded(self, compiled: Compiled) -> Compiled:
        def quietly(frame: Frame, place: Place) -> Real:
            trace, self.trace = self.trace, None
            try:
                return compiled(frame, place)
            finally:
                self.trace = trace

        return quietly

    def _called(self, expr: Expr, compiled: Compiled) -> Compiled:
        def call(frame: Frame, place: Place) -> Real:
            outer, self._calls = self._calls, (*self._calls, expr)
            try:
                return compiled(frame, place)
            finally:
                self._calls = outer

        return call

    def _recorder(self, expr: Expr) -> Callable[[BranchRecord, Frame, Place], None]:
        axes, visit = sorted(self.graph.axes(expr)), None
        if isinstance(expr, sp.Piecewise):
            arguments = [self(pair.cond) for pair in expr.args]
        elif isinstance(expr, nodes.Largest):
            arguments, visit = [self(expr.body)], self.weighted(expr)
        else:
            arguments = [self(arg) for arg in expr.args]

        is_plain = isinstance(expr, Relational) and all(map(_is_plain, expr.args))

        def record(trace: BranchRecord, frame: Frame, place: Place) -> None:
            if isinstance(expr, sp.Piecewise):
                true = (k for k, condition in enumerate(arguments) if condition(frame, place))
                if (taken := next(true, None)) is not None:
                    trace.ways.add(Way(expr, taken))
                return
            if isinstance(expr, sp.And | sp.Or):
                trace.patterns.add((expr, *(_truth(test, frame, place) for test in arguments)))
                return
            places, at = [place], tuple(place.get(axis, -1) for axis in axes)
            if visit:
                if (visited := (record, self._calls, at)) in frame.memo:
                    return  # a sum may read one maximum in each of its terms
                frame.memo[visited] = True
                places = [{**place, expr.range.axis: i} for i, _ in visit(frame, place)]
            values = [argument(frame, at) for at in places for argument in arguments]
            if is_plain and values[0] == values[1]:
                trace.ties |= {(var, values[0]) for var in expr.free_symbols}
            for k, margin in enumerate(_margins(expr, values)):
                if mp.isnan(margin):  # between two entries that are masked or left out
                    continue
                key = (Switch(expr, 0, self._calls), (*at, k))
                if not visit:
                    key = (Switch(expr, k, self._calls), at)
                trace.margins[key] = margin
                if isinstance(expr, (*SIGNED, sp.Max, sp.Min)):
                    two_way = isinstance(expr, SIGNED) or len(values) == 2
                    if margin > 0 or (two_way and margin < 0):
                        trace.ways.add(Way(expr, k + int(margin < 0)))

        return record


def _truth(test: Compiled, frame: Frame, place: Place) -> bool:
    """Another part of a condition may excuse this one from having a value."""
    try:
        return bool(test(frame, place))
    except Undefined:
        return False


def _is_plain(expr: Expr) -> bool:
    expr = nodes.symbol_of(expr)
    return isinstance(expr, Given | Array) or (
        expr.is_Rational and sp.Rational(float(expr)) == expr
    )


def _margins(expr: Expr, values: list[Real]) -> list[Real]:
    if isinstance(expr, SIGNED):
        return values[:1]
    if isinstance(expr, _STAIRS):
        return [mp.sinpi(values[0])]
    if len(values) < 2:
        return []
    if isinstance(expr, sp.Min):
        values = [mp.fneg(x, exact=True) for x in values]
    contenders = range(1 if len(values) == 2 else len(values))
    rivals = (max(values[:k] + values[k + 1 :]) for k in contenders)
    return [exact_sum((x, mp.fneg(y, exact=True))) for x, y in zip(values, rivals, strict=False)]
