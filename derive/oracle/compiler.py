"""Turns an expression into a function of a frame. Nothing here knows a rule of calculus."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from mpmath import mp, mpf
from sympy import Expr, S
from sympy.core.relational import Relational

from derive.core import nodes
from derive.core.chance import AVERAGES
from derive.core.errors import DerivationError
from derive.core.expressions import STEPS
from derive.core.graph import Graph
from derive.core.indices import Position, Size
from derive.core.memo import memoised
from derive.core.needs import needs_of
from derive.core.rules import RuleTable
from derive.core.symbols import Index, Quantity, bounds, interval_text, is_masked
from derive.core.variable import Var
from derive.functions import Phi, phi, sigmoid
from derive.oracle.frame import Compiled, Frame, Place, Source, constant
from derive.oracle.rounding import may_be_zero, note_sum
from derive.oracle.special import (
    FUNCTIONS,
    NearOne,
    Real,
    Undefined,
    Unreliable,
    exact_sum,
    exceeds,
    one_minus,
    product,
)

_CONSTANTS = {sp.pi: "pi", sp.E: "e", sp.EulerGamma: "euler", sp.oo: "inf", -sp.oo: "ninf"}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_TAILS = (sp.exp, sp.erfc, Phi, phi, sigmoid)
_AT_ANY_SIZE = (sp.log, sp.Abs, sp.atan, sp.asinh, sp.acosh, *STEPS)
_MOST_BITS = 20_000  # before the point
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


def _need_moderate(x: Real) -> None:
    """mpmath would write out all the digits of exp(1e15), and GMP then ends the process."""
    if exceeds(x, _MOST_BITS):
        raise Unreliable("a number is too large to evaluate")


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

    def _rounds(self, expr: Expr) -> bool:
        return self.contains(expr, sp.Function, sp.Pow)

    def _may_cancel(self, expr: Expr) -> bool:
        """Whether it may be small only because a sum cancelled, as a tail never is."""
        if isinstance(expr, Quantity):
            return self._may_cancel(self.graph.formula(expr))
        if isinstance(expr, sp.Mul | sp.Pow):
            return any(map(self._may_cancel, expr.args[:1] if expr.is_Pow else expr.args))
        return not (expr.is_Atom or isinstance(expr, _TAILS))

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

    @RULES.rule(sp.Basic)
    def _number_or_function(self, expr: Expr) -> Compiled:
        if expr in _CONSTANTS:
            return lambda frame, place: +getattr(mp, _CONSTANTS[expr])
        if expr.is_Rational:
            return lambda frame, place: mpf(expr.p) / expr.q
        if expr in (sp.true, sp.false):
            return lambda frame, place: bool(expr)
        function: Callable[..., Any] | None = FUNCTIONS.get(type(expr))
        if isinstance(expr, sp.Not):
            function = operator.not_
        if function is None:
            raise DerivationError(f"the function {type(expr).__name__} is not supported")
        arguments = [self(arg) for arg in expr.args]

        def apply(frame: Frame, place: Place) -> Real:
            run, values = frame.run, [argument(frame, place) for argument in arguments]
            run.steps += 2
            if any(value != value for value in values):  # Phi(NaN) or Max(NaN, 1) has no value
                return mp.nan
            if expands:
                _need_moderate(values[-1])
            if is_step:
                gap = exact_sum((values[0], -mp.nint(values[0]))) if is_stair else values[0]
                note_sum(run, values[:1], gap, is_stair and self._rounds(expr.args[0]))
                run.borderline |= may_be_zero(run, gap)
            elif is_fragile and may_be_zero(run, values[0]):
                run.borderline, values = True, [abs(values[0])]
            run.vanished |= rounded and not values[0]
            value = function(*values)
            if isinstance(value, mp.mpc):
                raise Undefined(f"{type(expr).__name__} has no real value here")
            if rounded and not isinstance(values[0], NearOne):
                note_sum(run, [mp.one], value, True)  # near 1, it cancels as a difference does
            return value

        is_log, is_step = isinstance(expr, sp.log), isinstance(expr, STEPS)
        expands = isinstance(expr, sp.Function) and not isinstance(expr, _AT_ANY_SIZE)
        is_stair = isinstance(expr, sp.floor | sp.ceiling)
        rounded = is_log and self._rounds(expr.args[0])
        is_fragile = is_log and self._may_cancel(expr.args[0])
        return apply

    @RULES.rule(sp.And, sp.Or)
    def _joined_conditions(self, expr: Expr) -> Compiled:
        """A part that decides the whole excuses the others from having a value."""
        tests, deciding = [self(arg) for arg in expr.args], isinstance(expr, sp.Or)

        def join(frame: Frame, place: Place) -> bool:
            frame.run.steps += 2
            truths, failure = [], None
            for test in tests:
                try:
                    truths.append(bool(test(frame, place)))
                except Undefined as error:
                    failure = error
            if failure is not None and deciding not in truths:
                raise failure
            return deciding if deciding in truths else not deciding

        return join

    @RULES.rule(Relational)
    def _compare(self, expr: Relational) -> Compiled:
        left, right, rounded = self(expr.lhs), self(expr.rhs), self._rounds(expr)

        def compare(frame: Frame, place: Place) -> bool:
            a, b = left(frame, place), right(frame, place)
            gap = exact_sum((a, mp.fneg(b, exact=True)))
            note_sum(frame.run, (a, b), gap, rounded)
            frame.run.borderline |= may_be_zero(frame.run, gap)
            return _COMPARISONS[expr.rel_op](a, b)

        return compare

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

    @RULES.rule(sp.Add)
    def _add(self, expr: sp.Add) -> Compiled:
        if len(expr.args) == 2 and expr.args[0] == 1 and expr.args[1].could_extract_minus_sign():
            return self._complement(-expr.args[1])
        terms, rounded = [self(arg) for arg in expr.args], self._rounds(expr)

        def add(frame: Frame, place: Place) -> Real:
            values = [term(frame, place) for term in terms]
            total = exact_sum(values)
            note_sum(frame.run, values, total, rounded)
            return total

        return add

    def _complement(self, expr: Expr) -> Compiled:
        inner, rounded = self(expr), self._rounds(expr)

        def complement(frame: Frame, place: Place) -> Real:
            x = inner(frame, place)
            rest = one_minus(x)
            if not isinstance(x, NearOne) or not rest:
                note_sum(frame.run, (mp.one, x), rest, rounded)
            return rest

        return complement

    @RULES.rule(sp.Mul)
    def _multiply(self, expr: sp.Mul) -> Compiled:
        if expr.args[0] == -1:  # exactly, to keep the small part of a sum
            rest = self(sp.Mul(*expr.args[1:]))
            return lambda frame, place: mp.fneg(rest(frame, place), exact=True)
        factors = [self(arg) for arg in expr.args]
        logarithms = [self._is_logarithmic(arg) for arg in expr.args]
        with_log = any(logarithms)

        def multiply(frame: Frame, place: Place) -> Real:
            values = [factor(frame, place) for factor in factors]
            frame.run.steps += 1
            if with_log and not all(values):
                pairs = zip(values, logarithms, strict=True)
                if all(is_log or mp.isfinite(value) for value, is_log in pairs):
                    return mp.zero  # 0 log 0 = 0, as in an entropy
            return product(values)

        return multiply

    @memoised
    def _is_logarithmic(self, expr: Expr) -> bool:
        """Whether it can be infinite through a logarithm, which any power of 0 outweighs."""
        parts = expr.args if expr.is_Add or expr.is_Mul else ()
        if isinstance(symbol := nodes.symbol_of(expr), Quantity):
            parts = (self.graph.formula(symbol),)
        elif isinstance(expr, nodes.Stopped):
            parts = expr.args
        elif expr.is_Pow and expr.exp.is_positive and expr.exp.is_number:
            parts = (expr.base,)
        is_log = isinstance(expr, sp.log) or is_masked(symbol)
        return is_log or any(map(self._is_logarithmic, parts))

    @RULES.rule(sp.Pow)
    def _power(self, expr: sp.Pow) -> Compiled:
        base, exponent, rounded = self(expr.base), self(expr.exp), self._rounds(expr.base)

        is_fragile = self._may_cancel(expr.base)

        def whole_power(frame: Frame, place: Place) -> Real:
            x = base(frame, place)
            frame.run.borderline |= expr.exp.p < 0 and is_fragile and may_be_zero(frame.run, x)
            frame.run.vanished |= rounded and not x
            return x**expr.exp.p if x or expr.exp.p > 0 else mp.inf

        def power(frame: Frame, place: Place) -> Real:
            x, k = base(frame, place), exponent(frame, place)
            _need_moderate(k)
            if x < 0 and not mp.isint(k) and may_be_zero(frame.run, x):
                x = mp.zero
            if not x and k < 0:
                frame.run.vanished |= rounded
                return mp.inf
            if x < 0 and not mp.isint(k):
                raise Undefined("a negative number is raised to a fraction")
            return x**k

        return whole_power if expr.exp.is_Integer else power

    @RULES.rule(sp.Piecewise)
    def _piecewise(self, expr: sp.Piecewise) -> Compiled:
        branches = [(self(value), self(condition)) for value, condition in expr.args]

        def choose(frame: Frame, place: Place) -> Real:
            for value, condition in branches:
                if condition(frame, place):
                    return value(frame, place)
            raise Undefined("no case applies")

        return choose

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
        return self.reduction(expr, partial(_sum, self._rounds(expr.body)))

    @RULES.rule(nodes.Mean)
    def _mean(self, expr: nodes.Mean) -> Compiled:
        rounded = self._rounds(expr.body)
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
