"""Judges floating-point results against the oracle and the problem's own conditioning.

A unit of error is what rounding the result, plus rounding every input, would change it by.
No program can promise less than one unit.
"""

import math
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mpmath import mp, mpf
from sympy import Expr

from derive.core.indices import Size
from derive.core.symbols import Choice, Index, Labels
from derive.core.variable import Var
from derive.oracle.frame import Place
from derive.oracle.points import Point, ends
from derive.oracle.reference import Oracle
from derive.oracle.special import Real, Undefined, Unreliable

EPS = 2.0**-52
# An error above this many units, about ten digits, is a wrong formula and not rounding.
WRONG = 1e6
_DIGITS = 18
_NUDGES = 2


@dataclass(frozen=True)
class Miss:
    """The worst entry of a result."""

    units: float
    place: Place
    got: float
    wanted: Real

    def __str__(self) -> str:
        return f"{self.got!r} for {mp.nstr(self.wanted, 17)}"


class Expected:
    """The true entries of `expr` at a point. Raises Undefined or Unreliable if there are none."""

    def __init__(self, oracle: Oracle, expr: Expr, point: Point) -> None:
        self._oracle, self._expr, self._point = oracle, expr, point
        self.places = oracle.places(expr, point)
        self._estimates = oracle.estimates(expr, point, self.places, _DIGITS)
        for estimate in self._estimates:
            if estimate.error > max(abs(estimate.value) * EPS, mpf(10) ** -330):
                raise Unreliable("the reference does not agree with itself")
        self.values = [estimate.value for estimate in self._estimates]
        self._units = [abs(value) * EPS for value in self.values]
        self._nudges = 0

    def miss(
        self, got: Sequence[float], tolerance: float, overall: bool = False, tiny: float = 0.0
    ) -> Miss | None:
        """The worst entry, if it is more than `tolerance` units off. NaN always is.

        With `overall`, no entry's unit is below rounding in the largest entry. An error
        below `tiny` does not count.
        """
        floor = max(map(abs, self.values)) * EPS or 1e-19 if overall else 0
        while True:
            errors = [
                _units(float(x), wanted, max(unit, floor, tiny / tolerance))
                for x, wanted, unit in zip(got, self.values, self._units, strict=True)
            ]
            k = max(range(len(errors)), key=errors.__getitem__)
            if errors[k] <= tolerance:
                return None
            if self._nudges == _NUDGES:
                return Miss(errors[k], self.places[k], float(got[k]), self.values[k])
            self._widen()

    def _widen(self) -> None:
        """Conditioning costs further evaluations, so it is measured only when it matters."""
        self._nudges += 1
        rng, digits = random.Random(self._nudges), self._estimates[0].digits
        with mp.workdps(digits + 15):
            point = {
                var: _nudged(var, value, self._point, rng) for var, value in self._point.items()
            }
            # The points of a grid are rounded too, before they are used.
            indices = (v for v in self._oracle.graph.reach(self._expr) if isinstance(v, Index))
            point |= dict.fromkeys(indices, 1 + mpf(EPS) * (-1) ** self._nudges)
            try:
                moved = self._oracle.values(self._expr, point, self.places, digits)
            except (Undefined, Unreliable):
                return
            for k, (new, old) in enumerate(zip(moved, self.values, strict=True)):
                if mp.isfinite(new - old):
                    self._units[k] = max(self._units[k], abs(old) * EPS + abs(new - old))


def _nudged(var: Var, value: Any, point: Point, rng: random.Random) -> Any:
    if isinstance(var, Labels | Choice | Size) or var.is_whole:
        return value
    if isinstance(value, tuple):
        return tuple(_nudged(var, entry, point, rng) for entry in value)
    low, high = ends(var, point)
    moved = mpf(value) * (1 + mpf(EPS) * (0.5 + rng.random() / 2) * (-1) ** (rng.random() < 0.5))
    return moved if low < value < high and low < moved < high else value


def _units(got: float, wanted: Real, unit: Real) -> float:
    if got == float(wanted):  # infinite too, where the true value overflows
        return 0.0
    if not math.isfinite(got) or mp.isinf(wanted):
        return math.inf
    with mp.workdps(40):
        # Below the smallest normal number, floats have no relative precision to offer.
        error = abs(got - wanted) - sys.float_info.min
        return 0.0 if error <= 0 else float(error / unit) if unit else math.inf
