"""Judges floating-point results against the oracle and the problem's own conditioning.

A unit of error is what rounding the result, plus rounding every input, would change it by.
No program can promise less than one unit.
"""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from sympy import Expr

from derive.accuracy.precision import DOUBLE, EXPLAINED, GROSS, Precision
from derive.core.matrices import OfMatrix
from derive.core.nodes import Slope
from derive.core.symbols import Index
from derive.oracle.frame import Place
from derive.oracle.matrices import ROUNDING
from derive.oracle.points import Point, nudged
from derive.oracle.reference import MOST_DIGITS, Oracle
from derive.oracle.rough import ROUGH_DIGITS
from derive.oracle.special import Real, Undefined, Unreliable
from derive.oracle.tracing import BRANCHING

EPS = DOUBLE.eps
# An error above this many units, about ten digits, is a wrong formula and not rounding.
WRONG = 1e6
_FLOAT_RANGE = 345  # digits that resolve the smallest float beside 1
_LADDER = (18, 60, 150, _FLOAT_RANGE, MOST_DIGITS, MOST_DIGITS + 20)
_QUADRATURE_LADDER = (18, 22, 33, 40)
_NUDGES = 3


class NoSlope(Undefined):
    """The differences do not settle, as at a jump or a vertical tangent."""


@dataclass(frozen=True)
class Miss:
    """The worst entry of a result."""

    units: float
    place: Place
    got: float
    wanted: Real
    entry: int = 0

    def __str__(self) -> str:
        return f"{self.got!r} for {mp.nstr(self.wanted, 17)}"


@dataclass
class _Entry:
    value: Real = None
    rung: int = -1
    usable: bool = False  # no cancellation can have spoilt it in a way that code would share
    settled: bool = False  # two precisions agree on it
    drift: Real = 0  # what rounding the inputs changes it by
    nudges: int = 0


class Expected:
    """The true entries of `expr` at a point, each as precise as judging it has needed so far.

    Code that matches a first evaluation is right. Only a miss calls for a second precision, and
    then for the conditioning. Methods raise Undefined or Unreliable where there is no reference.
    """

    def __init__(
        self,
        oracle: Oracle,
        expr: Expr,
        point: Point,
        precision: Precision = DOUBLE,
        is_quick: bool = False,
    ) -> None:
        """If it `is_quick`, the first evaluation of an integral has no certificate."""
        self._oracle, self._expr, self._point, self._precision = oracle, expr, point, precision
        self._ladder: tuple[int, ...] = _LADDER
        if oracle.integrates(expr):
            self._ladder = (ROUGH_DIGITS,) * is_quick + _QUADRATURE_LADDER
        self.places = oracle.places(expr, point)
        self._entries = [_Entry() for _ in self.places]
        self.lost = 0  # the most bits that cancel in one of the formula's sums

    @property
    def values(self) -> list[Real]:
        return self.settled(range(len(self.places)))

    def settled(self, among: Iterable[int]) -> list[Real]:
        among = list(among)
        while pending := [k for k in among if not self._entries[k].settled]:
            self._climb(pending)
        return [self._entries[k].value for k in among]

    def rough(self, among: Iterable[int]) -> list[Real]:
        """The entries as far as they are known, which is enough to tell that they exist."""
        among, entries = list(among), self._entries
        while pending := [k for k in among if entries[k].value is None or _is_doubtful(entries[k])]:
            self._climb(pending)
        return [entries[k].value for k in among]

    def miss(
        self,
        got: Sequence[float] | np.ndarray,
        tolerance: float,
        overall: bool = False,
        tiny: float = 0.0,
        among: Iterable[int] | None = None,
        at_zero: float = 0.0,
        allowed: float = 0.0,
    ) -> Miss | None:
        """The worst entry, if it is more than `tolerance` units off. NaN always is.

        With `overall`, no entry's unit is below rounding in the largest entry. An error
        below `tiny` does not count, nor does one below `at_zero` where the true value is 0.
        A share `allowed` of max(1, |value|) is taken off each error.
        """
        among, entries = list(range(len(got)) if among is None else among), self._entries
        while among:
            sizes = [abs(value) for value in self.rough(among) if mp.isfinite(value)]
            rounding = max(sizes, default=0) * self._precision.eps
            floor = max((rounding or 1e-19) * overall, tiny / tolerance)
            errors = {k: self._units(float(got[k]), entries[k], floor, allowed) for k in among}
            off = [k for k in among if errors[k] > tolerance]
            off = [k for k in off if not (abs(got[k]) < at_zero and _is_zero(entries[k]))]
            unsure = [k for k in among if not entries[k].usable and k not in off]
            if overall and not off and any(got[k] for k in among):
                break  # what a finer look might find beside that entry is too small to count
            if unsure := unsure + [k for k in off if not entries[k].settled]:
                self._climb(unsure, max(abs(got[k]) for k in unsure))
            elif stiff := [k for k in off if entries[k].nudges < _NUDGES and errors[k] < math.inf]:
                self._widen(stiff)
            elif off:
                k = max(off, key=lambda k: (math.isnan(got[k]), errors[k]))
                return Miss(errors[k], self.places[k], float(got[k]), entries[k].value, k)
            else:
                break
        return None

    def gross_miss(self, got: np.ndarray, among: Iterable[int]) -> Miss | None:
        """The worst entry, if it is so far off that the code is wrong."""
        return self.miss(got, EXPLAINED, overall=True, among=among, allowed=GROSS)

    def _units(self, got: float, entry: _Entry, floor: Real, allowed: float) -> float:
        wanted, precision = entry.value, self._precision
        if got == float(wanted) or (
            math.isinf(got) and wanted / math.copysign(precision.huge, got) > 1
        ):
            return 0.0
        if not math.isfinite(got) or mp.isinf(wanted):
            return math.inf
        with mp.workdps(40):
            error = abs(got - wanted) - precision.tiny - allowed * max(1, abs(wanted))
            unit = max(abs(wanted) * precision.eps + entry.drift, floor)
            return 0.0 if error <= 0 else min(float(error / unit), 1e300) if unit else 1e300

    def _climb(self, pending: list[int], size: float = 1.0) -> None:
        """Evaluate the least precise of these again, finely enough to see `size` beside 1."""
        top, lowest = len(self._ladder) - 1, min(self._entries[k].rung for k in pending)
        pending = [k for k in pending if self._entries[k].rung == lowest]
        if lowest == top:
            if self._ladder is _LADDER and self._oracle.contains(self._expr, Slope):
                raise NoSlope("there is no derivative")
            raise Unreliable("the reference does not agree with itself")
        rung = lowest + 1
        if self._ladder is _LADDER and rung and not any(self._entries[k].usable for k in pending):
            while _LADDER[rung] < _FLOAT_RANGE and size < 10.0 ** -_LADDER[rung]:
                rung += 1
        digits, places = self._ladder[rung], [self.places[k] for k in pending]
        guard = 60 if self._ladder is not _LADDER and digits > _QUADRATURE_LADDER[1] else 10
        try:
            found = self._oracle.evaluate(
                self._expr, self._point, places, digits, guard, last=rung == top
            )
        except Unreliable:
            if digits > ROUGH_DIGITS:
                raise
            for k in pending:
                self._entries[k].rung = rung
            return self._climb(pending)
        self.lost = max(self.lost, found.lost)
        if found.blurred and digits >= MOST_DIGITS:
            raise Unreliable("the value is too large for its slope to be seen")
        is_deep = (digits >= _FLOAT_RANGE and not found.blurred) or guard > 10
        for k, value in zip(pending, found.values, strict=True):
            entry = self._entries[k]
            before, was_usable = entry.value, entry.usable
            entry.value, entry.rung = value, rung
            entry.usable = not found.borderline and (is_deep or not found.cancelled)
            if before is not None and entry.usable and (was_usable or not found.cancelled):
                close = abs(value - before) <= max(abs(value) * EPS, mpf(10) ** -330)
                entry.settled = close or value == before
                if digits == MOST_DIGITS and abs(value) < abs(before) * 1e-20:
                    entry.value, entry.settled = mp.zero, True  # it shrinks with the rounding

    def _widen(self, stiff: list[int]) -> None:
        """Conditioning costs further evaluations, so it is measured only when it matters."""
        oracle, count = self._oracle, min(self._entries[k].nudges for k in stiff)
        stiff = [k for k in stiff if self._entries[k].nudges == count]
        for k in stiff:
            self._entries[k].nudges += 1
        trace = oracle.contains(self._expr, *BRANCHING) and oracle.trace(self._expr, self._point)
        size, rng = self._precision.eps * (-1) ** count, random.Random(count // 2)
        point = nudged(self._point, self._point, size, rng, held=trace.ties if trace else ())
        # The points of a grid are rounded too, before they are used.
        indices = (v for v in oracle.graph.reach(self._expr) if isinstance(v, Index))
        point |= dict.fromkeys(indices, 1 + size)
        point |= {ROUNDING: size} if oracle.contains(self._expr, OfMatrix) else {}
        digits = self._ladder[max(self._entries[k].rung for k in stiff)]
        try:
            moved = oracle.values(self._expr, point, [self.places[k] for k in stiff], digits)
        except (Undefined, Unreliable):
            return
        for k, new in zip(stiff, moved, strict=True):
            entry = self._entries[k]
            if mp.isfinite(change := abs(new - entry.value)):
                entry.drift = max(entry.drift, change)


def _is_zero(entry: _Entry) -> bool:
    return entry.usable and abs(entry.value) < mpf(10) ** -330


def _is_doubtful(entry: _Entry) -> bool:
    """Whether cancellation may be all that made it infinite or undefined."""
    return bool(mp.isnan(entry.value) or (mp.isinf(entry.value) and not entry.usable))
