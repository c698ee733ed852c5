"""Bracketed root finders that converge to rounding."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from derive.emit.runtime.numpy.arrays import Array, _blocks
from derive.emit.runtime.numpy.batches import _Members

_EPS = 2.0**-52


class _Centre(NamedTuple):
    """A number held as pivot + rest, so that its distance from a nearby score is exact."""

    pivot: float
    rest: float

    @property
    def value(self) -> float:
        return np.float64(self.pivot + self.rest)


def _halfway(low: float, high: float) -> float:
    """The middle one of the floats in between, so that 64 halvings exhaust any bracket."""
    ranks = (
        struct.unpack("q", struct.pack("d", abs(x)))[0] * (1 if x > 0 else -1) for x in (low, high)
    )
    middle = sum(ranks) // 2
    return math.copysign(struct.unpack("d", struct.pack("q", abs(middle)))[0], middle)


def _refine(f: Callable[[float], Any], low: float, high: float, x: float, unit: float) -> float:
    """The root of a rising f, which returns (value, slope), to rounding in max(|x|, unit).

    Newton's steps are taken while they stay in the bracket and keep shrinking.
    """
    earlier = last = math.inf
    while True:
        value, slope = map(float, f(x))
        if math.isnan(value):
            raise ValueError(f"the equation to be solved is undefined at {x}")
        if value == 0:
            return x
        low, high = (x, high) if value < 0 else (low, x)
        step = value / slope if 0 < slope < math.inf else math.inf
        if abs(step) <= max(2 * _EPS * abs(x), 1e-9 * unit):  # its error is about its square
            return x - step
        following = x - step
        if not low < following < high or abs(step) > earlier / 2:
            narrow = high - low < 1e3 * max(unit, min(abs(low), abs(high)))
            following = low + (high - low) / 2 if narrow else _halfway(low, high)
            if not low < following < high:
                return x
        earlier, last, x = last, abs(following - x), following


def _solve(equation: Callable[[float], Any], low: float, high: float) -> float:
    """The root between low and high of a monotonic equation that returns (residual, slope)."""
    if math.isinf(low):
        start = 0.0 if math.isinf(high) else high - 1.0
    else:
        start = low + 1.0 if math.isinf(high) else (low + high) / 2
    nearest = dict.fromkeys((low, high), start)
    first = float(equation(np.float64(start))[0])
    if first == 0:
        return np.float64(start)
    for power in (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1020):
        for end, last in nearest.items():
            reach = math.copysign(2.0**power, end)
            x = start + reach if math.isinf(end) else end + (start - end) / (1 + abs(reach))
            if (residual := float(equation(np.float64(x))[0])) * math.copysign(1, first) <= 0:
                sign = 1 if (x > last) == (first < 0) else -1

                def rising(x: float, sign: int = sign) -> list[float]:
                    return [sign * part for part in equation(np.float64(x))]

                return np.float64(_refine(rising, min(last, x), max(last, x), x, 0))
            nearest[end] = last if math.isnan(residual) else x
    raise ValueError("the equation has no root for this input")


def _smooth_quantile(
    column: Array, members: _Members, width: float, level: float, side: int
) -> _Centre:
    """The t at which the members' mean of sigmoid(side * (column - t) / width) equals level."""
    if not 0 < level < 1:
        raise ValueError(f"a mean of probabilities cannot reach {level}")
    if level > 0.5:
        level, side = 1 - level, -side
    values = members.read(column.reshape(-1), slice(None)) * -side
    count, wanted = len(values), Fraction(level) * len(values)
    rank = math.ceil(wanted)
    values.partition(rank - 1)
    pivot = float(values[rank - 1])
    # In widths from the pivot, with the first `rank` entries at or above 0.
    scaled = np.clip((pivot - values) / width, -1e300, 1e300, out=values)
    high = math.log(count - rank + 1) - math.log(wanted - rank + 1)
    if wanted < rank:
        low = math.log(rank - wanted) - math.log(wanted)
        start = min(max(0.0, low), high)
    else:  # on a plateau the root lies about midway to the next score
        following = float(scaled[rank:].max())
        low, start = following - math.log(rank) - 1, following / 2

    def imbalance(shift: float) -> tuple[float, float]:
        """The log of (mass still missing / mass in excess), and its slope."""
        above, sums = _tails(scaled, shift, False)
        if above == wanted and min(sums[:2]) < 1e-250:  # only underflowing tails decide
            above, sums = _tails(scaled, shift, True)
        surplus = float(above - wanted)
        missing, excess = sums[0] + max(-surplus, 0), sums[1] + max(surplus, 0)
        return np.log(missing) - np.log(excess), sums[2] / missing + sums[3] / excess

    shift = _refine(imbalance, low - 1, high + 1, start, 1)
    return _Centre(-side * pivot, side * shift * float(width))


def _tails(scaled: Array, shift: float, relative: bool) -> tuple[int, Any]:
    """How many entries exceed `shift`, and the kernel's tail sums and slopes on either side.

    Counting whole samples apart from their tails keeps the tails' digits. With `relative`, the
    sums are in units of the nearest entry's tail.
    """
    nearest = float(np.abs(scaled - shift).min()) if relative else 0.0
    above, sums = 0, np.zeros(4)
    for block in _blocks(len(scaled)):
        distance = scaled[block] - shift
        upper = distance > 0
        small = np.exp(nearest - np.abs(distance, out=distance), out=distance)
        rest = 1 / (1 + math.exp(-nearest) * small)
        tail = np.multiply(small, rest, out=small)
        upper_tail = tail * upper
        tail -= upper_tail
        above += int(np.count_nonzero(upper))
        for k, terms in enumerate((upper_tail, tail, upper_tail * rest, tail * rest)):
            sums[k] += np.add.reduce(terms)
    return above, sums
