"""A function of one variable with numbers for all else, written in a few primitives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

from flint import acb, arb

from derive.oracle.enclosure import spans
from derive.oracle.enclosure.spans import Ball, Span

T = TypeVar("T")


class NoEnclosure(ArithmeticError):
    """No rigorous bound was found."""


@dataclass(frozen=True, eq=False)
class Formula:
    """`select` has four arguments: a switch, and the values where it is < 0, = 0 and > 0."""

    head: str
    args: tuple[Formula, ...] = ()
    value: Ball = None  # a number's; it is exact

    @cached_property
    def nodes(self) -> list[Formula]:
        """Each node once, after its arguments."""
        seen: dict[Formula, None] = {}

        def visit(node: Formula) -> None:
            if node not in seen:
                for arg in node.args:
                    visit(arg)
                seen[node] = None

        visit(self)
        return list(seen)

    def fold(self, step: Callable[[Formula, list[T]], T]) -> T:
        done: dict[Formula, T] = {}
        for node in self.nodes:
            done[node] = step(node, [done[arg] for arg in node.args])
        return done[self]

    def has(self, *heads: str) -> bool:
        return any(node.head in heads for node in self.nodes)

    def equals(self, value: int) -> bool:
        return self.head == "number" and bool(self.value == value)

    def replaced(self, new: dict[Formula, Formula]) -> Formula:
        return self.fold(lambda node, args: new.get(node) or rebuilt(node, args))

    def __add__(self, other: Any) -> Formula:
        return add(self, _lifted(other))

    def __mul__(self, other: Any) -> Formula:
        return multiply(self, _lifted(other))

    def __neg__(self) -> Formula:
        return self * -1

    def __sub__(self, other: Any) -> Formula:
        return self + -_lifted(other)

    def __truediv__(self, other: Any) -> Formula:
        return self * _lifted(other) ** -1

    def __pow__(self, other: Any) -> Formula:
        exponent = _lifted(other)
        if exponent.head != "number":
            return call("exp", exponent * call("log", self))
        if exponent.equals(0) or exponent.equals(1):
            return self if exponent.equals(1) else number(1)
        return call("power", self, exponent)


X = Formula("x")


def number(value: Any) -> Formula:
    ball = arb(value)
    if not ball.is_finite():
        raise NoEnclosure("a constant in it is not finite")
    return Formula("number", value=ball.mid())


def _lifted(value: Any) -> Formula:
    return value if isinstance(value, Formula) else number(value)


def _flat(head: str, parts: tuple[Formula, ...]) -> tuple[list[Ball], list[Formula]]:
    flat = [arg for part in parts for arg in (part.args if part.head == head else (part,))]
    return [f.value for f in flat if f.head == "number"], [f for f in flat if f.head != "number"]


def add(*terms: Formula) -> Formula:
    numbers, rest = _flat("add", terms)
    constant = number(sum(numbers))
    if constant.equals(1) and len(rest) == 1 and (complement := _complement(-rest[0])):
        return complement
    if not rest or not constant.equals(0):
        rest.insert(0, constant)
    return rest[0] if len(rest) == 1 else Formula("add", tuple(rest))


def _complement(p: Formula) -> Formula | None:
    """1 - p, in a form that keeps a far tail."""
    if p.head == "Phi":
        return call("Phi", -p.args[0])
    if p.head == "power" and p.args[1].equals(-1) and p.args[0].head == "add":
        first, second, *more = p.args[0].args
        if first.equals(1) and second.head == "exp" and not more:
            return sigmoid(second.args[0])
    return None


def multiply(*factors: Formula) -> Formula:
    numbers, rest = _flat("multiply", factors)
    constant = number(reduce(arb.__mul__, numbers, arb(1)))
    if constant.equals(0):
        return constant
    if not rest or not constant.equals(1):
        rest.insert(0, constant)
    return rest[0] if len(rest) == 1 else Formula("multiply", tuple(rest))


def call(head: str, *args: Formula) -> Formula:
    if all(arg.head == "number" for arg in args):
        return number(_BALLS[head](*(arg.value for arg in args)))
    return _logarithm(args[0]) if head == "log" else Formula(head, args)


def _logarithm(x: Formula) -> Formula:
    """Written out where it can be: balls bound log(exp(a) / exp(b)) far worse than a - b."""
    if x.head == "exp":
        return x.args[0]
    if x.head == "power" and _is_positive(x.args[0]):
        return call("log", x.args[0]) * x.args[1]
    if x.head == "multiply" and (positive := list(filter(_is_positive, x.args))):
        rest = multiply(*(factor for factor in x.args if factor not in positive))
        return add(*(call("log", factor) for factor in (*positive, rest)))
    return Formula("log", (x,))


def _is_positive(x: Formula) -> bool:
    if x.head in ("add", "multiply", "power"):
        return all(map(_is_positive, x.args[:1] if x.head == "power" else x.args))
    return x.head in ("exp", "Phi") or (x.head == "number" and bool(x.value > 0))


def select(switch: Formula, negative: Formula, zero: Formula, positive: Formula) -> Formula:
    if switch.head == "number":
        return negative if switch.value < 0 else positive if switch.value > 0 else zero
    return Formula("select", (switch, negative, zero, positive))


def sigmoid(x: Formula) -> Formula:
    return (call("exp", -x) + 1) ** -1


def phi(x: Formula) -> Formula:
    return call("exp", x**2 / -2) / (2 * arb.pi()).sqrt()


def rebuilt(node: Formula, args: list[Formula]) -> Formula:
    if all(new is old for new, old in zip(args, node.args, strict=True)):
        return node
    makers: dict[str, Callable[..., Formula]] = {"add": add, "multiply": multiply, "select": select}
    return makers[node.head](*args) if node.head in makers else call(node.head, *args)


_SLOPES: dict[str, Callable[..., Formula]] = {
    "power": lambda x, k: x ** (k - 1) * k,
    "exp": lambda x: call("exp", x),
    "log": lambda x: x**-1,
    "Phi": phi,
    "Phi_inv": lambda p: phi(call("Phi_inv", p)) ** -1,
    "sin": lambda x: call("cos", x),
    "cos": lambda x: -call("sin", x),
    "atan": lambda x: (x**2 + 1) ** -1,
    "loggamma": lambda x: call("polygamma", x, number(0)),
    "polygamma": lambda x, order: call("polygamma", x, order + 1),
    "floor": lambda x: number(0),
    "gammainc": lambda x, a: x ** (a - 1) * call("exp", -x - call("loggamma", a)),
    "betainc": lambda x, a, b: x ** (a - 1) * (-x + 1) ** (b - 1) / _beta(a, b),
}


def _beta(a: Formula, b: Formula) -> Formula:
    return call("exp", call("loggamma", a) + call("loggamma", b) - call("loggamma", a + b))


def slope(formula: Formula, variable: Formula = X) -> Formula:
    """The derivative, away from kinks and jumps."""

    def step(node: Formula, slopes: list[Formula]) -> Formula:
        args = node.args
        if all(inner.equals(0) for inner in slopes):
            return number(int(node is variable))
        if node.head == "add":
            return add(*slopes)
        if node.head == "multiply":
            return add(*(multiply(d, *args[:k], *args[k + 1 :]) for k, d in enumerate(slopes)))
        if node.head == "select":
            return select(args[0], *slopes[1:])
        return _SLOPES[node.head](*args) * slopes[0]

    return formula.fold(step)


def affine(formula: Formula) -> tuple[Ball, Ball] | None:
    """(a, b), if the formula is a + b x with b not 0."""
    if formula.has("select", "floor") or (rate := slope(formula)).head != "number":
        return None
    return None if rate.equals(0) else (value_at(formula, arb(0)).mid(), rate.value)


def _ball_power(x: Any, k: Ball) -> Any:
    if k.is_integer():
        return x ** k.unique_fmpz()
    return x**k if x.real > 0 or x.is_zero() else arb.nan()


def _ball_quantile(p: Any) -> Any:
    """Off the real line: erfinv's series has radius 1 and no negative coefficient."""
    if isinstance(p, arb):
        return spans.normal_quantile(p)
    centre = p.real.mid()
    tail = centre.min(1 - centre)
    moved = spans.normal_quantile(tail) - spans.normal_quantile(tail - abs(p - centre).upper())
    error = arb(0, spans.above(moved))
    return acb(spans.normal_quantile(centre) + error, error)


def _ball_polygamma(x: Any, order: Ball) -> Any:
    value = acb(x).polygamma(order)
    return value.real if isinstance(x, arb) else value


def _ball_cdf(head: str, x: Any, *shapes: Ball) -> Any:
    """From the value at the centre and the density over the ball, which Arb bounds far better."""
    centre = x.real.mid()
    if not (x.real > 0 and (head == "gammainc" or x.real < 1)):
        return arb.nan()
    density = value_at(_SLOPES[head](X, *map(number, shapes)), x)
    return spans.cdf_at(centre, *shapes) + (x - centre) * density


# On a complex ball, each is finite only if it is analytic there.
_BALLS: dict[str, Any] = {
    "add": lambda first, *rest: sum(rest, first),
    "multiply": lambda *factors: reduce(lambda a, b: a * b, factors),
    "power": _ball_power,
    "exp": lambda x: x.exp(),
    "log": lambda x: x.log() if x.real > 0 else arb.nan(),
    "Phi": spans.normal_cdf,
    "Phi_inv": _ball_quantile,
    "sin": lambda x: x.sin(),
    "cos": lambda x: x.cos(),
    "atan": lambda x: x.atan() if abs(x.imag) < 1 or abs(x.real) > 0 else arb.nan(),
    "loggamma": lambda x: x.lgamma() if x.real > 0 else arb.nan(),
    "polygamma": _ball_polygamma,
    "floor": lambda x: x.floor() if isinstance(x, arb) else arb.nan(),
    "gammainc": partial(_ball_cdf, "gammainc"),
    "betainc": partial(_ball_cdf, "betainc"),
    "select": lambda *_: arb.nan(),
}


def value_at(formula: Formula, x: Any) -> Any:
    """Over a real or complex ball. It is NaN unless every part is finite there."""
    done: dict[Formula, Any] = {X: x}
    for node in formula.nodes:
        if node.args:
            value = done[node] = _BALLS[node.head](*[done[arg] for arg in node.args])
            if not value.is_finite():
                return arb.nan()
        elif node is not X:
            done[node] = node.value
    return done[formula]


def span_of(node: Formula, args: list[Span]) -> Span:
    """The range of one node, from the ranges of its arguments."""
    if node.head == "number":
        return Span.of(node.value)
    if node.head in ("add", "multiply"):
        return reduce(Span.__add__ if node.head == "add" else Span.__mul__, args)
    if node.head == "power":
        return args[0] ** args[1].low
    if node.head == "polygamma":
        return spans.polygamma(int(args[1].low.unique_fmpz()), args[0])
    if node.head in ("gammainc", "betainc"):
        return spans.cdf(args[0], *(shape.value for shape in node.args[1:]))
    if node.head == "select":
        switch, *values = args
        reached = (switch.low < 0, switch.low <= 0 <= switch.high, switch.high > 0)
        return reduce(Span.__or__, (v for v, there in zip(values, reached, strict=True) if there))
    return getattr(spans, node.head)(*args)


def range_over(formula: Formula, x: Span) -> Span:
    return formula.fold(lambda node, args: x if node is X else span_of(node, args))
