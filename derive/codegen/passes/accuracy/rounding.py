"""How far floating point would take a formula from its value, to first order.

One backward pass gives the result's slope in every part. Each operation rounds, and adds its size
times that slope to the error. The same sum over the inputs is what no code could avoid. All of it
is in Arb, so the verdicts are the same on every machine.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import arb, ctx
from sympy import Expr

from derive.balls.functions import FUNCTIONS
from derive.balls.values import constant
from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.forms import expansion_of
from derive.functions import RECORDS, record_of, slope_of
from derive.functions.elementary import Expm1, Log1p
from derive.functions.record import Between

EPS = 2.0**-52
LARGEST, SMALLEST = arb(2) ** 1023, arb(2) ** -1022
# An input of 0 is taken as this, so that a formula has its limit there. Parts below _NIL are 0.
_NEARLY_ZERO, _NIL = 2.0**-320, arb(2) ** -100
_BITS = (160, 640, 2560)
_SHARP = 70
_AMPLIFIES = 8

_FUNCTIONS: dict[type, Callable[..., arb]] = {
    **{head: FUNCTIONS[head].value for head in FUNCTIONS if head in RECORDS},
    Expm1: arb.expm1,
    Log1p: arb.log1p,
}
_EXACT = (p.Intermediate, p.Patched, sp.Abs, sp.sign)


class NoValue(ArithmeticError):
    """The formula has no real value at the point, or none that Arb can resolve."""


@lru_cache(maxsize=20000)
def _definition(call: Expr) -> Expr | None:
    record = record_of(call)
    if record is not None and record.closed_form is not None:
        return record.closed_form(*call.args)
    return expansion_of(call)


@lru_cache(maxsize=20000)
def is_modelled(node: Expr) -> bool:
    """Whether this node's value and slopes can be had from those of its arguments."""
    if node.is_Add or node.is_Mul or node.is_Pow or isinstance(node, sp.Abs | sp.sign | sp.atan2):
        return True
    if (record := record_of(node)) is not None and record.smoothness != "smooth":
        return False
    return type(node) in _FUNCTIONS or _definition(node) is not None


@lru_cache(maxsize=20000)
def slope(call: Expr, k: int) -> Expr:
    if isinstance(call, p.Hypot):
        return call.args[k] / call
    if isinstance(call, p.Horner):
        return p.Horner(call.args[0], *(k * c for k, c in enumerate(call.args[2:], 1)))
    if isinstance(call, p.Weighted):
        return call.args[1 - k]
    return slope_of(call, k) or sp.S.Zero


class Balls:
    """The values of formulas as balls, at Arb's current precision."""

    def __init__(self, inputs: Mapping[Expr, arb]) -> None:
        self._known = dict(inputs)

    def __call__(self, expr: Expr) -> arb:
        if (value := self._known.get(expr)) is None:
            value = self._known[expr] = self._find(expr)
        return value

    def _find(self, expr: Expr) -> arb:
        if not expr.args:
            return constant(expr)
        if expr.is_Add or expr.is_Mul:
            return reduce(add if expr.is_Add else mul, map(self, expr.args))
        if expr.is_Pow:
            base = self(expr.base)
            if expr.exp.is_Integer:
                return base ** int(expr.exp)
            if base < 0:
                raise NoValue
            return base ** self(expr.exp)
        if isinstance(expr, p.Intermediate | p.Patched):
            return self(self.operands(expr)[0])
        if isinstance(expr, p.Horner):
            x, *terms = map(self, expr.args)
            return reduce(lambda total, term: total * x + term, reversed(terms))
        if (function := _FUNCTIONS.get(type(expr))) is not None:
            args = list(map(self, expr.args))
            value = function(*args)
            if value.is_nan() and all(abs(x) < 1e9 and x.rel_accuracy_bits() > 99 for x in args):
                raise NoValue  # more digits would not help
            return value
        if (definition := _definition(expr)) is None:
            raise NoValue
        return self(definition)

    def operands(self, node: Expr) -> tuple[Expr, ...]:
        """The parts that its value is made from here."""
        if isinstance(node, p.Patched):
            return (node.careful if self.holds(node.test) else node.plain,)
        if isinstance(node, p.Intermediate | p.Horner) or (node.is_Pow and node.exp.is_number):
            return node.args[:1]
        return () if node.is_number else node.args

    def holds(self, test: Any) -> bool:
        if not test.is_Relational:
            return all(map(self.holds, test.args)) if test.args else bool(test)
        try:
            left, right = map(self.as_code_has_it, test.args)
        except NoValue:
            return False
        return bool(left < right if test.rel_op == "<" else left > right)

    def as_code_has_it(self, expr: Expr) -> arb:
        return self(expr)


@dataclass(frozen=True)
class ErrorEstimate:
    """`loss` is the error in units of the unavoidable one, if all parts stay in range."""

    loss: float
    breaks: bool = False  # whether some part that leaves the range spoils the result
    is_finite: bool = True  # and whether it is then a number at all
    # The parts that magnify the error, the worst first, and those that leave the range first.
    sites: tuple[Expr, ...] = ()
    out_of_range: tuple[Expr, ...] = ()
    readers: Mapping[Expr, Expr] = field(default_factory=dict)
    spoilt: tuple[Expr, ...] = ()  # the parts that are infinite in code, and should not be


class Point(Balls):
    """Values for the inputs. An input in `near` is close to that formula in the others."""

    def __init__(
        self, values: Mapping[Expr, float], near: Mapping[Expr, Expr] | None = None
    ) -> None:
        self.values, self.leads = values, True  # whether a failure here is worth a rewrite
        self.zeros = [leaf for leaf, value in values.items() if not value]
        self.inputs = {leaf: arb(value) for leaf, value in values.items()}
        self.inputs |= {x: arb(_NEARLY_ZERO * (1 + k / 7)) for k, x in enumerate(self.zeros)}
        super().__init__(self.inputs)
        self.near, self.has_zero, self._level = near or {}, bool(self.zeros), 0
        self._smallest = _NIL if self.has_zero else SMALLEST

    def as_code_has_it(self, expr: Expr) -> arb:
        return arb(0) if abs(self(expr)) < self._smallest else self(expr)

    def value(self, expr: Expr) -> arb:
        """To more digits than a float has, or to the point where that underflows."""
        level = self._level
        while True:
            with ctx.workprec(_BITS[self._level]):
                value = self(expr)
            if value.rel_accuracy_bits() > _SHARP or abs(value) < SMALLEST * EPS:
                return value
            self._level, self._known = self._level + 1, dict(self.inputs)
            if self._level == len(_BITS):
                self._level = level
                raise NoValue

    def passes(self, test: Any) -> bool:
        with ctx.workprec(_BITS[self._level]):
            return self.holds(test)

    def size(self, expr: Expr) -> arb:
        return abs(self.value(expr))

    def sign(self, expr: Expr) -> int:
        return -1 if self.value(expr) < 0 else 1

    def estimate(self, expr: Expr, true: Expr | None = None) -> ErrorEstimate:
        """Of `expr` as a way to compute `true`. Raises NoValue if that is out of range."""
        wanted = self.value(expr if true is None else true)
        if not abs(wanted) < (1 / _NIL if self.has_zero else LARGEST / 16):
            raise NoValue
        try:
            self.value(expr)
            with ctx.workprec(_BITS[self._level]):
                return _Analysis(self, expr, self._smallest).estimate(wanted)
        except NoValue:
            if true is None:
                raise
            return ErrorEstimate(math.inf, True, False)


class _Analysis:
    def __init__(self, point: Point, root: Expr, smallest: arb) -> None:
        self.point, self.root, self.smallest = point, root, smallest
        self.operands: dict[Expr, tuple[Expr, ...]] = {}  # each part comes after its operands
        self.readers: dict[Expr, Expr] = {}
        self._visit(root)
        self.slopes = {node: self._slopes(node, own) for node, own in self.operands.items()}
        pulled = {root: arb(1)}
        for node in reversed(self.operands):
            for operand, factor in zip(self.operands[node], self.slopes[node], strict=True):
                pulled[operand] = pulled.get(operand, 0) + pulled[node] * factor
        # What the result would change by, if this part were doubled.
        self.sway = {node: abs((pulled[node] * point(node)).mid()) for node in self.operands}
        self.pulled = pulled

    def _visit(self, node: Expr) -> None:
        operands = self.point.operands(node)
        for operand in operands:
            if operand not in self.readers:
                self.readers[operand] = node
                self._visit(operand)
        self.operands[node] = operands

    def _slopes(self, node: Expr, operands: tuple[Expr, ...]) -> list[Any]:
        at = self.point
        if not operands or node.is_Add or isinstance(node, p.Intermediate | p.Patched):
            return [1] * len(operands)
        if node.is_Mul:
            values = list(map(at, operands))
            return [reduce(mul, values[:k] + values[k + 1 :]) for k in range(len(values))]
        if node.is_Pow:
            is_whole = node.exp.is_Integer
            lower = at(node.base) ** int(node.exp - 1) if is_whole else at(node) / at(node.base)
            slopes = [at(node.exp) * lower]
            return slopes + [at(node) * at(node.base).log() for _ in operands[1:]]
        slopes = [at(slope(node, k)) for k in range(len(operands))]
        if isinstance(node, Between):  # its kernel reads the distance, or else the upper end
            low, high, width = slopes[-3:]
            is_narrow = abs(at(operands[-1])) < abs(at(operands[-2]))
            slopes[-3:] = (
                (low + high, 0, high + width) if is_narrow else (low - width, high + width, 0)
            )
        return slopes

    def _rounding(self, node: Expr) -> arb:
        if node.is_Symbol or node.is_Integer or isinstance(node, _EXACT):
            return arb(0)
        if node.is_Add and len(node.args) > 2:  # its partial sums are rounded too
            return abs(self.pulled[node].mid()) * max(abs(self.point(x).mid()) for x in node.args)
        return self.sway[node]

    def estimate(self, wanted: arb) -> ErrorEstimate:
        inputs = (sway for node, sway in self.sway.items() if node.is_Symbol)
        unit = abs(wanted.mid()) + sum(inputs) + SMALLEST * 2**70
        error = sum(map(self._rounding, self.operands))
        error += abs((self.point(self.root) - wanted).mid()) / EPS
        loss = float(error / unit)
        if math.isnan(loss):
            raise NoValue
        overflows, lost = self._out_of_range(unit)
        infinite = overflows.get(self.root, [])
        spoilt = tuple(x for x in overflows if abs(self.point(x)) * self.smallest < 1)
        causes = tuple(dict.fromkeys([*infinite, *lost]))
        sites = self._sites(unit) if loss > _AMPLIFIES else ()
        return ErrorEstimate(
            min(loss, 1e300), bool(causes), not infinite, sites, causes, self.readers, spoilt
        )

    def _sites(self, unit: arb) -> tuple[Expr, ...]:
        found = {}
        for node, operands in self.operands.items():
            pairs = zip(self.slopes[node], operands, strict=True)
            rounded = (
                k * self.point(x) for k, x in pairs if x.args or len(operands) > 2 or x.is_number
            )
            inflow = max((abs((self.pulled[node] * x).mid()) for x in rounded), default=arb(0))
            if inflow > _AMPLIFIES * self.sway[node] and inflow > _AMPLIFIES * unit:
                found[node] = float((inflow / unit).log())
        return tuple(sorted(found, key=lambda node: -round(found[node])))

    def _out_of_range(self, unit: arb) -> tuple[dict[Expr, list[Expr]], list[Expr]]:
        """What makes each infinite part so, and what vanishes and takes digits of the result."""
        at, causes, lost = self.point, dict[Expr, list[Expr]](), list[Expr]()
        for node, operands in self.operands.items():
            size = abs(at(node))
            inherited = [cause for operand in operands for cause in causes.get(operand, ())]
            divides = bool(node.is_Pow and node.exp.is_negative)
            if node.is_Mul and not inherited:  # the numerator is formed first
                top = [at(x) for x in operands if not (x.is_Pow and x.exp.is_negative)]
                top_size = abs(reduce(mul, top, arb(1)))
                size = size if SMALLEST < top_size < LARGEST else top_size
            if divides and abs(at(node.base)) < self.smallest:
                causes[node] = [node.base]
            elif not inherited and size > LARGEST:
                causes[node] = [node]
            elif inherited and not divides and not self._saturates(node):
                causes[node] = inherited
            elif (inherited and divides) or (size < SMALLEST and not node.is_Symbol):
                if self.sway[node] > unit * 2**-40 and not at.has_zero:
                    lost += inherited or [node]
        return causes, lost

    def _saturates(self, node: Expr) -> bool:
        """Whether it is right although its argument is infinite, as tanh is."""
        if not node.is_Function or isinstance(node, _EXACT):
            return False
        pairs = zip(self.slopes[node], self.operands[node], strict=True)
        change = sum(abs(factor * self.point(operand)) for factor, operand in pairs)
        size = abs(self.point(node))
        return bool(size < self.smallest or change < size * EPS)
