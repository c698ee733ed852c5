"""Reference values: each is computed at two precisions, which gives its error."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import sympy as sp
from mpmath import mp, mpf
from sympy import Expr

from derive.core.graph import Graph
from derive.core.indices import FEATURES, FEATURES_T, Axis, Range, Size
from derive.core.nodes import Argmax, Root
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.oracle.analysis import Analysis
from derive.oracle.frame import Frame, Place, Run, Source
from derive.oracle.points import Point
from derive.oracle.special import Real, Undefined, Unreliable

DIGITS = 25
_GUARD = 10
_MOST_DIGITS = 800  # enough to see exp(-1600) beside 1


@dataclass(frozen=True)
class Estimate:
    value: Real
    error: Real
    digits: int = DIGITS  # the precision that it took

    @property
    def is_noise(self) -> bool:
        """Whether the value cannot be told from zero."""
        return bool(abs(self.value) <= self.error)

    def agrees(self, other: "Estimate", digits: int = DIGITS) -> bool | None:
        """True if equal to `digits` digits, False if surely different, None if not known."""
        if mp.isinf(self.value) or mp.isinf(other.value):
            return bool(self.value == other.value)
        with mp.workdps(2 * _MOST_DIGITS):
            gap, noise = abs(self.value - other.value), self.error + other.error
            if gap > 100 * noise:
                return False
            size = max(abs(self.value), abs(other.value))
            if max(gap, noise) <= size * mpf(10) ** -digits or (self.is_noise and other.is_noise):
                return True
        return None


class Oracle:
    """Evaluates expressions at points. `formula` says what each named quantity stands for."""

    def __init__(self, formula: Callable[[Quantity], Expr]) -> None:
        self.graph = Graph(formula)
        self._compile = Analysis(self.graph)
        self._estimates: dict[tuple[Any, ...], list[Estimate]] = {}

    def is_costly(self, expr: Expr) -> bool:
        """Whether evaluating it takes quadrature, root finding or a search."""
        return self._compile.contains(expr, sp.Integral, Root, Argmax)

    def dimensions(self, expr: Expr) -> tuple[Axis, ...]:
        return expr.dimensions if isinstance(expr, Var) else tuple(sorted(self.graph.axes(expr)))

    def places(self, expr: Expr, point: Point, within: Range | None = None) -> list[Place]:
        """Every entry of `expr`, in row-major order: one empty place for a scalar."""
        frame = self._frame(point, DIGITS)
        axes = self.dimensions(expr)
        spans = [within if within and within.axis is axis else axis.whole for axis in axes]
        ranges = [self._compile.members(span.size, frame) for span in spans]
        return [dict(zip(axes, indices, strict=True)) for indices in itertools.product(*ranges)]

    def estimates(
        self, expr: Expr, point: Point, places: list[Place], digits: int = DIGITS
    ) -> list[Estimate]:
        """Raises Undefined where there is no real value, and Unreliable where a method fails."""
        plain = isinstance(expr, Quantity) and not expr.conditional and expr not in point
        same = self.graph.formula(expr) if plain else expr
        key = (same, digits, *point.items(), *(tuple(place.items()) for place in places))
        if key not in self._estimates:
            self._estimates[key] = self._climb(expr, point, places, digits)
        return self._estimates[key]

    def _climb(self, expr: Expr, point: Point, places: list[Place], digits: int) -> list[Estimate]:
        """Raise the precision until two in a row agree."""
        ladder = [(digits + 1, _GUARD), (digits + 4, _GUARD + 4)]
        if self._compile.contains(expr, sp.Integral):
            ladder.append((digits + 15, 60))
        else:
            ladder += [(level, _GUARD) for level in (4 * digits, _MOST_DIGITS) if level > digits]
            ladder.append((max(digits, _MOST_DIGITS) + 20, _GUARD))
        coarse: list[Real] = []
        for step, (level, guard) in enumerate(ladder):
            fine, cancelled = self._evaluate(expr, point, places, level, guard)
            if coarse:
                with mp.workdps(level + guard):
                    found = [_estimate(*pair, level) for pair in zip(coarse, fine, strict=True)]
                    sharp = all(e.error <= abs(e.value) * mpf(10) ** -digits / 4 for e in found)
                if (
                    (sharp and not cancelled)
                    or (sharp and step >= 3)
                    or self._compile.contains(expr, sp.Limit)
                ):
                    break
            coarse = fine
        return found

    def values(self, expr: Expr, point: Point, places: list[Place], digits: int) -> list[Real]:
        """One evaluation with no estimate of its error, for a point near one that has one."""
        return self._evaluate(expr, point, places, digits, _GUARD)[0]

    def estimate(self, expr: Expr, point: Point, digits: int = DIGITS) -> Estimate:
        """The value of a scalar."""
        return self.estimates(expr, point, [{}], digits)[0]

    def _evaluate(
        self, expr: Expr, point: Point, places: list[Place], digits: int, guard: int
    ) -> tuple[list[Real], bool]:
        with mp.workdps(digits + guard):
            frame, compiled = self._frame(point, digits), self._compile(expr)
            try:
                values = [compiled(frame, place) for place in places]
            except (ZeroDivisionError, ValueError) as error:
                raise Undefined(str(error) or "division by zero") from error
        if frame.run.cancelled and digits >= _MOST_DIGITS and not all(map(mp.isfinite, values)):
            raise Unreliable("a difference is too small for the reference to resolve")
        if any(mp.isnan(value) for value in values):
            raise Undefined("the value is NaN")
        return values, frame.run.cancelled

    def _frame(self, point: Point, digits: int) -> Frame:
        lengths: dict[Axis, int] = {}
        for var, value in point.items():
            if isinstance(var, Size):
                lengths[var.range.axis] = value
            elif isinstance(value, tuple):
                for axis in var.dimensions:
                    lengths[axis.base], value = len(value), value[0]
        if FEATURES in lengths:
            lengths[FEATURES_T] = lengths[FEATURES]
        sources: dict[Var, Source] = {}
        frame = Frame(Run(lengths), sources, digits)
        sources |= {var: self._source(var, value, frame) for var, value in point.items()}
        return frame

    def _source(self, var: Var, value: Any, frame: Frame) -> Source:
        if isinstance(value, Expr):
            return lambda place: self._compile(value)(frame, place)
        if not isinstance(value, tuple):
            number = mpf(value)
            return lambda place: number
        entries, axes = _exact(value), var.dimensions
        if len(axes) == 1:
            return lambda place: entries[place[axes[0]]]
        return lambda place: reduce(getitem, (place[axis] for axis in axes), entries)


def _exact(value: Any) -> Any:
    return [_exact(entry) for entry in value] if isinstance(value, tuple) else mpf(value)


def _estimate(coarse: Real, fine: Real, digits: int) -> Estimate:
    if mp.isinf(fine):
        return Estimate(fine, mp.zero)
    return Estimate(fine, abs(fine - coarse) + abs(fine) * mpf(10) ** -digits, digits)


def describe(point: Point, place: Place | None = None) -> str:
    """A point as a user would type it."""

    def shown(value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(shown, value))}]"
        whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        return str(int(value)) if whole else str(value)

    parts = [f"{var} = {shown(value)}" for var, value in point.items() if not isinstance(var, Size)]
    entry = f" (entry {', '.join(map(str, place.values()))})" if place else ""
    return (", ".join(parts) or "any point") + entry
