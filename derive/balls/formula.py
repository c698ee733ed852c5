"""A function of one variable with balls for all else, written in a few primitives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeVar

import sympy as sp
from flint import arb
from sympy import Expr

from derive.balls import values
from derive.balls.functions import FUNCTIONS, NAN
from derive.balls.spans import Ball, Span
from derive.core.expressions import in_postorder
from derive.functions import RECORDS, Phi, sigmoid

T = TypeVar("T")

# The heads that are not SymPy's.
NUMBER, SELECT, VARIABLE = "number", "select", "variable"
# Whether each relation holds where left - right is negative, zero and positive.
TRUTHS = {
    "<": (True, False, False),
    "<=": (True, True, False),
    "==": (False, True, False),
    "!=": (True, False, True),
    ">=": (False, True, True),
    ">": (False, False, True),
}


class NoEnclosure(ArithmeticError):
    """No rigorous bound was found."""


class TooWide(NoEnclosure):
    """A ball has grown so wide that it says nothing. More digits may mend that."""


@dataclass(frozen=True, eq=False)
class Formula:
    """A SELECT has four arguments: a switch, and the values where it is < 0, = 0 and > 0.

    A power or a primitive has one that varies, which comes first here, and then numbers.
    """

    head: Any
    args: tuple[Formula, ...] = ()
    value: Ball = None  # a number's

    @cached_property
    def nodes(self) -> list[Formula]:
        """Each node once, after its arguments."""
        return list(in_postorder(self, lambda node: node.args))

    @property
    def is_number(self) -> bool:
        return self.head is NUMBER

    def fold(self, step: Callable[[Formula, list[T]], T]) -> T:
        done: dict[Formula, T] = {}
        for node in self.nodes:
            done[node] = step(node, [done[arg] for arg in node.args])
        return done[self]

    @cached_property
    def has_branches(self) -> bool:
        return any(node.head in (SELECT, sp.floor) for node in self.nodes)

    def equals(self, value: int) -> bool:
        return self.is_number and bool(self.value == value)

    def replaced(self, new: dict[Formula, Formula]) -> Formula:
        return self.fold(lambda node, args: new.get(node) or rebuilt(node, args))

    def rounded(self) -> Formula:
        """With each ball's midpoint in its place, so that equal rates cancel."""

        def step(node: Formula, args: list[Formula]) -> Formula:
            if node.is_number:
                return Formula(NUMBER, value=node.value.mid())
            if node.head is SELECT:
                return select(*args)
            return Formula(node.head, tuple(args)) if args else node

        return self.fold(step)

    def __add__(self, other: Any) -> Formula:
        return _add(self, lifted(other))

    def __mul__(self, other: Any) -> Formula:
        return _multiply(self, lifted(other))

    def __neg__(self) -> Formula:
        return self * -1

    def __sub__(self, other: Any) -> Formula:
        return self + -lifted(other)

    def __truediv__(self, other: Any) -> Formula:
        return self * lifted(other) ** -1

    def __pow__(self, other: Any) -> Formula:
        return call(sp.Pow, self, other)


X = Formula(VARIABLE)
_NO_VALUE = Formula(sp.log, (Formula(sp.Mul, (Formula(NUMBER, value=arb(-1)), X, X)),))


def lifted(value: Any) -> Formula:
    """A formula as it is, and a number as a formula."""
    if isinstance(value, Formula):
        return value
    if not (ball := arb(value)).is_finite():
        raise NoEnclosure("a constant in it is not finite")
    return Formula(NUMBER, value=ball)


def call(head: type, *arguments: Any) -> Formula:
    """Any function, sum, product or power of SymPy's or ours, of formulas or numbers."""
    args, function = tuple(map(lifted, arguments)), FUNCTIONS.get(head)
    if head is sp.Add or head is sp.Mul:
        return _add(*args) if head is sp.Add else _multiply(*args)
    if function is not None and all(arg.is_number for arg in args):
        return _folded(function.value, [arg.value for arg in args])
    if head is sp.Pow:
        return _power(*args)
    if head is sp.Max or head is sp.Min:
        return reduce(lambda a, b: select(a - b if head is sp.Max else b - a, b, a, a), args)
    if function is not None and function.span is not None:
        *others, x = args
        if not all(other.is_number for other in others):
            raise NoEnclosure(f"there is no bound for {head.__name__} with parameters that vary")
        return _logarithm(x) if head is sp.log else Formula(head, (x, *others))
    form = (function and function.form) or (head in RECORDS and RECORDS[head].expansion)
    if not form:
        raise NoEnclosure(f"there is no bound for {head.__name__}")
    return _by_rule(form, args)


def _folded(function: Callable[..., Ball], balls: list[Ball]) -> Formula:
    found = function(*balls)
    if not (found.is_finite() or balls[0].is_zero() or all(ball.is_exact() for ball in balls)):
        raise TooWide("a constant in it is not finite")
    return lifted(found)


def _by_rule(rule: Callable[..., Expr], args: tuple[Formula, ...]) -> Formula:
    expr, symbols = values.template(rule, len(args))
    return translated(expr, dict(zip(symbols, args, strict=True)))


def translated(expr: Expr, symbols: Mapping[Expr, Formula]) -> Formula:
    """A formula of arithmetic, functions and cases."""
    known = dict(symbols)

    def of(part: Expr) -> Formula:
        if part not in known:
            if isinstance(part, sp.Piecewise):
                known[part] = by_cases(part, of)
            elif part.args:
                known[part] = call(type(part), *map(of, part.args))
            else:
                known[part] = lifted(values.constant(part))
        return known[part]

    return of(expr)


def by_cases(cases: sp.Piecewise, of: Callable[[Expr], Formula], first: int = 0) -> Formula:
    """A case that is known not to apply is left alone, since it may have no value."""
    if first == len(cases.args):
        return _NO_VALUE
    value, condition = cases.args[first]
    return _choose(condition, lambda: of(value), lambda: by_cases(cases, of, first + 1), of)


def _choose(
    condition: Any,
    then: Callable[[], Formula],
    otherwise: Callable[[], Formula],
    of: Callable[[Expr], Formula],
) -> Formula:
    if isinstance(condition, sp.And | sp.Or):
        first, *others = condition.args

        def rest() -> Formula:
            return _choose(condition.func(*others), then, otherwise, of)

        pair = (rest, otherwise) if isinstance(condition, sp.And) else (then, rest)
        return _choose(first, *pair, of)
    if condition in (sp.true, sp.false):
        return then() if condition else otherwise()
    if not condition.is_Relational:
        raise NoEnclosure(f"there is no bound for the condition {condition}")
    switch, truths = of(condition.lhs) - of(condition.rhs), TRUTHS[condition.rel_op]
    if (place := _place(switch)) is not None:
        return then() if truths[place] else otherwise()
    branches = {True: then(), False: otherwise()}
    return select(switch, *(branches[truth] for truth in truths))


def _place(switch: Formula) -> int | None:
    """0, 1 or 2 if it is a number that is surely negative, zero or positive."""
    x = switch.value
    return None if not switch.is_number else 0 if x < 0 else 2 if x > 0 else 1 if x == 0 else None


def select(switch: Formula, *branches: Formula) -> Formula:
    place = _place(switch)
    return Formula(SELECT, (switch, *branches)) if place is None else branches[place]


def _flat(head: type, parts: tuple[Formula, ...]) -> tuple[list[Ball], list[Formula]]:
    flat = [arg for part in parts for arg in (part.args if part.head is head else (part,))]
    return [f.value for f in flat if f.is_number], [f for f in flat if not f.is_number]


def _add(*terms: Formula) -> Formula:
    numbers, rest = _flat(sp.Add, terms)
    constant = lifted(sum(numbers))
    if constant.equals(1) and len(rest) == 1 and (complement := _complement(-rest[0])):
        return complement
    if not rest or not constant.equals(0):
        rest.insert(0, constant)
    return rest[0] if len(rest) == 1 else Formula(sp.Add, tuple(rest))


def _complement(p: Formula) -> Formula | None:
    """1 - p, in a form that keeps a far tail."""
    if p.head is Phi:
        return call(Phi, -p.args[0])
    if p.head is sp.Pow and p.args[1].equals(-1) and p.args[0].head is sp.Add:
        first, second, *more = p.args[0].args
        if first.equals(1) and second.head is sp.exp and not more:
            return call(sigmoid, second.args[0])
    return None


def _multiply(*factors: Formula) -> Formula:
    numbers, rest = _flat(sp.Mul, factors)
    constant = lifted(reduce(arb.__mul__, numbers, arb(1)))
    if constant.equals(0):
        return constant
    if not rest or not constant.equals(1):
        rest.insert(0, constant)
    return rest[0] if len(rest) == 1 else Formula(sp.Mul, tuple(rest))


def _power(base: Formula, exponent: Formula) -> Formula:
    if not exponent.is_number:
        return call(sp.exp, exponent * call(sp.log, base))
    if exponent.equals(0) or exponent.equals(1):
        return base if exponent.equals(1) else lifted(1)
    return Formula(sp.Pow, (base, exponent))


def _logarithm(x: Formula) -> Formula:
    """Written out where it can be: balls bound log(exp(a) / exp(b)) far worse than a - b."""
    if x.head is sp.exp:
        return x.args[0]
    if x.head is sp.Pow and _is_positive(x.args[0]):
        return call(sp.log, x.args[0]) * x.args[1]
    if x.head is sp.Mul and (positive := list(filter(_is_positive, x.args))):
        rest = _multiply(*(factor for factor in x.args if factor not in positive))
        return _add(*(call(sp.log, factor) for factor in (*positive, rest)))
    return Formula(sp.log, (x,))


def _is_positive(x: Formula) -> bool:
    if x.head in (sp.Add, sp.Mul, sp.Pow):
        return all(map(_is_positive, x.args[:1] if x.head is sp.Pow else x.args))
    return x.head in (sp.exp, Phi) or (x.is_number and bool(x.value > 0))


def in_order(head: type, args: list[T]) -> list[T]:
    """A node's arguments as its function takes them."""
    return args if head in (sp.Add, sp.Mul, sp.Pow) else [*args[1:], args[0]]


def rebuilt(node: Formula, args: list[Formula]) -> Formula:
    if all(new is old for new, old in zip(args, node.args, strict=True)):
        return node
    return select(*args) if node.head is SELECT else call(node.head, *in_order(node.head, args))


def slope(formula: Formula, variable: Formula = X) -> Formula:
    """The derivative, away from kinks and jumps."""

    def step(node: Formula, slopes: list[Formula]) -> Formula:
        args = node.args
        if all(inner.equals(0) for inner in slopes):
            return lifted(int(node is variable))
        if node.head is sp.Add:
            return _add(*slopes)
        if node.head is sp.Mul:
            return _add(*(_multiply(d, *args[:k], *args[k + 1 :]) for k, d in enumerate(slopes)))
        if node.head is sp.Pow:
            return args[0] ** (args[1] - 1) * args[1] * slopes[0]
        if node.head is SELECT:
            return select(args[0], *slopes[1:])
        rule = FUNCTIONS[node.head].slope
        assert rule is not None
        return _by_rule(rule, tuple(in_order(node.head, list(args)))) * slopes[0]

    return formula.fold(step)


def affine(formula: Formula) -> tuple[Ball, Ball] | None:
    """About (a, b), if the formula is a + b x with b not 0."""
    if formula.has_branches or not (rate := slope(formula)).is_number or rate.value.contains(0):
        return None
    return value_at(formula, arb(0)).mid(), rate.value.mid()


def value_at(formula: Formula, x: Any) -> Any:
    """Over a real or complex ball. It is NaN unless every part is finite and has no branch."""
    done: dict[Formula, Any] = {X: x}
    for node in formula.nodes:
        if node.head is SELECT:
            return NAN
        if node.args:
            function, args = FUNCTIONS[node.head], [done[arg] for arg in node.args]
            done[node] = (function.off_axis or function.value)(*in_order(node.head, args))
            if not done[node].is_finite():
                return NAN
        elif node is not X:
            done[node] = node.value
    return done[formula]


def span_of(node: Formula, args: list[Span]) -> Span:
    """The range of one node, from the ranges of its arguments."""
    if node.is_number:
        return Span.of(node.value)
    if node.head is sp.Add or node.head is sp.Mul:
        return reduce(Span.__add__ if node.head is sp.Add else Span.__mul__, args)
    if node.head is SELECT:
        switch, *branches = args
        reached = (switch.low < 0, switch.low <= 0 <= switch.high, switch.high > 0)
        return reduce(Span.__or__, (v for v, there in zip(branches, reached, strict=True) if there))
    numbers = [arg.value for arg in node.args[1:]]
    if node.head is sp.Pow:
        return args[0] ** numbers[0]
    span = FUNCTIONS[node.head].span
    assert span is not None
    return span(*numbers, args[0])


def range_over(formula: Formula, x: Span) -> Span:
    return formula.fold(lambda node, args: x if node is X else span_of(node, args))
