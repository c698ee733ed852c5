"""Reference values: each is computed at two precisions, which gives its error."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from flint import ctx
from mpmath import mp, mpf
from sympy import Expr

from derive.balls.spans import Ball
from derive.core.chance import AVERAGES
from derive.core.graph import Graph
from derive.core.indices import Axis, Range, Size
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.oracle import enclosure
from derive.oracle.analysis import Analysis
from derive.oracle.copies import Copies
from derive.oracle.frame import Frame, Place, Run, Source, constant
from derive.oracle.points import Point
from derive.oracle.rounding import Borderline
from derive.oracle.special import Real, Undefined, Unreliable
from derive.oracle.tracing import BranchRecord, Tracer

DIGITS = 25
_GUARD = 10
MOST_DIGITS = 800  # enough to see exp(-1600) beside 1
_BORDERLINE = "a difference that may be rounding decides the result"


@dataclass(frozen=True)
class Evaluation:
    """Entries at one precision, with what the run says of them."""

    values: list[Real]
    cancelled: bool
    borderline: bool
    lost: int
    steps: int
    blurred: bool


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
        with mp.workdps(2 * MOST_DIGITS):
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
        self._tracer = Tracer(self.graph)
        self._estimates: dict[tuple[Any, ...], list[Estimate]] = {}

    def is_costly(self, expr: Expr) -> bool:
        return self._compile.is_costly(expr)

    def integrates(self, expr: Expr) -> bool:
        return self._compile.contains(expr, sp.Integral, *AVERAGES)

    def contains(self, expr: Expr, *kinds: type) -> bool:
        """Whether a node of these kinds occurs in `expr` or behind its names."""
        return self._compile.contains(expr, *kinds)

    def dimensions(self, expr: Expr) -> tuple[Axis, ...]:
        return expr.dimensions if isinstance(expr, Var) else tuple(sorted(self.graph.axes(expr)))

    def places(self, expr: Expr, point: Point, within: Range | None = None) -> list[Place]:
        """Every entry of `expr`, in row-major order: one empty place for a scalar."""
        if not (axes := self.dimensions(expr)):
            return [{}]
        frame = self._frame(point, DIGITS)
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
        if self.integrates(expr):
            ladder.append((digits + 15, 60))
        else:
            ladder += [(level, _GUARD) for level in (4 * digits, MOST_DIGITS) if level > digits]
            ladder.append((max(digits, MOST_DIGITS) + 20, _GUARD))
        coarse: list[Real] = []
        for step, (level, guard) in enumerate(ladder):
            fine = self.evaluate(expr, point, places, level, guard, last=step == len(ladder) - 1)
            if coarse:
                with mp.workdps(level + guard):
                    pairs = zip(coarse, fine.values, strict=True)
                    found = [_estimate(*pair, level) for pair in pairs]
                    sharp = all(e.error <= abs(e.value) * mpf(10) ** -digits / 4 for e in found)
                has_value = not any(map(mp.isnan, fine.values))
                if sharp and (not fine.cancelled or (step >= 3 and not fine.borderline)):
                    break
                if has_value and self._compile.contains(expr, sp.Limit):
                    break
            coarse = fine.values
        return found

    def values(self, expr: Expr, point: Point, places: list[Place], digits: int) -> list[Real]:
        """One evaluation with no estimate of its error, for a point near one that has one."""
        return self.evaluate(expr, point, places, digits).values

    def bound(self, expr: Expr, point: Point, place: Place) -> Ball:
        """A ball that holds the value, at Arb's working precision. Raises NoEnclosure."""
        with mp.workprec(ctx.prec):
            return enclosure.bound(self._compile, expr, self._frame(point, DIGITS), place)

    def estimate(self, expr: Expr, point: Point, digits: int = DIGITS) -> Estimate:
        """The value of a scalar."""
        return self.estimates(expr, point, [{}], digits)[0]

    def evaluate(
        self,
        expr: Expr,
        point: Point,
        places: list[Place],
        digits: int,
        guard: int = _GUARD,
        *,
        last: bool = True,
    ) -> Evaluation:
        """At one precision. Unless it is the `last`, NaN stands for what more digits may mend."""
        with mp.workdps(digits + guard):
            frame, compiled = self._frame(point, digits), self._compile(expr)
            run = frame.run
            try:
                values = [compiled(frame, place) for place in places]
                if any(mp.isnan(value) for value in values):
                    raise Undefined("the value is NaN")
            except (Undefined, ZeroDivisionError, ValueError) as error:
                if last or not run.cancelled:
                    if run.borderline:
                        raise Borderline(_BORDERLINE) from error
                    if isinstance(error, Undefined):
                        raise
                    raise Undefined(str(error) or "division by zero") from error
                values = [mp.nan] * len(places)
        if last and run.borderline:
            raise Borderline(_BORDERLINE)
        if run.cancelled and run.vanished and digits >= MOST_DIGITS and any(map(mp.isinf, values)):
            raise Unreliable("a difference is too small for the reference to resolve")
        return Evaluation(values, run.cancelled, run.borderline, run.lost, run.steps, run.blurred)

    def trace(self, expr: Expr, point: Point) -> BranchRecord | None:
        """The way that each branch goes. None where there is no finite value."""
        trace = self._tracer.trace = BranchRecord()
        with mp.workdps(DIGITS + _GUARD):
            frame = self._frame(point, DIGITS)
            try:
                for part in self._tracer.parts(expr):
                    compiled = self._tracer(part)
                    if not all(mp.isfinite(compiled(frame, at)) for at in self.places(part, point)):
                        return None
            except (Undefined, Unreliable, ZeroDivisionError, ValueError, OverflowError):
                return None
        trace.steps = frame.run.steps
        return trace

    def _frame(self, point: Point, digits: int) -> Frame:
        lengths: dict[Axis, int] = {}
        copies: dict[Axis, Copies] = {}
        for var, value in point.items():
            if isinstance(value, Copies):
                if var.range.axis.is_ordered:
                    raise Unreliable("members that have an order cannot stand for copies")
                copies[var.range.axis], lengths[var.range.axis] = value, len(value.counts)
            elif isinstance(var, Size):
                lengths[var.range.axis] = value
            elif isinstance(value, tuple):
                for axis in var.dimensions:
                    lengths[axis.base], value = len(value), value[0]
        sources: dict[Var, Source] = {}
        frame = Frame(Run(lengths, copies), sources, digits)
        for var, value in point.items():
            sources[var] = self._source(var, value, frame)
        return frame

    def _source(self, var: Var, value: Any, frame: Frame) -> Source:
        if isinstance(value, Expr):
            return lambda place: self._compile(value)(frame, place)
        if not isinstance(value, tuple):
            return constant(mpf(int(value) if isinstance(value, Copies) else value))
        entries, axes = _exact(value), var.dimensions
        if len(axes) == 1:  # a position past the end is that of a copy
            return lambda place: entries[place[axes[0]] % len(entries)]
        return lambda place: reduce(lambda part, a: part[place[a] % len(part)], axes, entries)


def _exact(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_exact(entry) for entry in value]
    return _exact_float(value) if isinstance(value, float) else mpf(value)


@lru_cache(maxsize=4096)
def _exact_float(value: float) -> Real:
    """Neighbouring points share all their entries but one."""
    return mpf(value, prec=53)


def _estimate(coarse: Real, fine: Real, digits: int) -> Estimate:
    if mp.isinf(fine):
        return Estimate(fine, mp.zero)
    if mp.isnan(coarse):
        return Estimate(fine, mp.inf, digits)
    return Estimate(fine, abs(fine - coarse) + abs(fine) * mpf(10) ** -digits, digits)


def describe(point: Point, place: Place | None = None) -> str:
    """A point as a user would type it."""

    def shown(value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(shown, value))}]"
        whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        return str(int(value)) if whole else str(value)

    parts = [f"{var} = {shown(value)}" for var, value in point.items() if not isinstance(var, Size)]
    told = {axis.base for var in point for axis in var.axes}
    parts += [
        f"{var.range.axis.name}.size = {value}"
        for var, value in point.items()
        if isinstance(var, Size) and isinstance(value, int) and var.range.axis not in told
    ]
    parts += [
        f"the members of {var.range.axis.name} occur {shown(value.counts)} times"
        for var, value in point.items()
        if isinstance(value, Copies)
    ]
    entry = f" (entry {', '.join(map(str, place.values()))})" if place else ""
    return (", ".join(parts) or "any point") + entry
