"""Bracketed root finders that converge to rounding."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from derive.codegen.runtime.torch.host.arrays import Array, _blocks, _sums
from derive.codegen.runtime.torch.host.batches import _Members

_EPS = 2.0**-52
_ROOTLESS = "the equation has no root for this input"


class _Centre(NamedTuple):
    """A number held as pivot + rest, so that its distance from a nearby score is exact."""

    pivot: float
    rest: float

    @property
    def value(self) -> float:
        return np.float64(self.pivot + self.rest)


def _undefined_at(x: float) -> ValueError:
    return ValueError(f"the equation to be solved is undefined at {x}")


def _unreachable(level: float) -> ValueError:
    return ValueError(f"a mean of probabilities cannot reach {level}")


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
            raise _undefined_at(x)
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
    raise ValueError(_ROOTLESS)


def _smooth_quantile(
    column: Array, members: _Members, width: float, level: float, side: int
) -> _Centre:
    """The t at which the members' mean of sigmoid(side * (column - t) / width) equals level."""
    if not 0 < level < 1:
        raise _unreachable(level)
    if level > 0.5:
        level, side = 1 - level, -side
    flat = column.reshape(-1)
    values = np.concatenate([members.read(flat, block) for block in _blocks(len(flat))])
    values *= -side
    # The first `whole` samples count as 1 less a tail, and the others as a tail. All tails are
    # positive, so their sums keep their digits, however small they are.
    count, wanted = len(values), Fraction(level) * len(values)
    whole, rank = round(wanted), math.ceil(wanted)
    values.partition(whole)
    first, second = float(values[:whole].max(initial=-math.inf)), float(values[whole])
    first = first if whole else second
    width = max(float(width), second / 1e300 - first / 1e300)
    counted, others = (
        _weights(values[:whole], first, width),
        _weights(values[whole:], second, width),
    )

    # The root is sought in widths below the pivot, the sample that completes the wanted mass.
    gap = (second / 2 - first / 2) / width * 2
    pivot, top, bottom = (first, 0.0, -gap) if rank == whole else (second, gap, 0.0)
    high = math.log(count - rank + 1) - math.log(wanted - rank + 1)
    if wanted < rank:
        low = math.log(rank - wanted) - math.log(wanted)
        start = min(max(0.0, low), high)
    else:  # on a plateau the root lies about midway to the next score
        low, start = -gap - math.log(rank) - 1, -gap / 2
    surplus = float(whole - wanted)

    def imbalance(shift: float) -> tuple[float, float]:
        """The log of (mass still missing / mass in excess), and its slope."""
        missing, rise = _log_tails(counted, top - shift, -surplus)
        excess, fall = _log_tails(others, shift - bottom, surplus)
        return missing - excess, rise + fall

    shift = _refine(imbalance, low - 1, high + 1, start, 1)
    return _Centre(-side * pivot, side * shift * width)


def _weights(values: Array, edge: float, width: float) -> Array:
    """exp(-distance from the edge in widths), in place. No step of the solver needs exp again."""
    np.abs(np.subtract(values, edge, values), values)
    np.exp(np.divide(values, -width, values), values)
    return values


def _log_tails(weights: Array, margin: float, extra: float) -> tuple[float, float]:
    """log(sum(sigmoid(log(weights) - margin)) + max(extra, 0)), and minus its slope in margin."""
    if not len(weights):
        return math.log(extra), 0.0
    # Beyond 45 the sigmoid is exp to rounding, and the rest of the margin is a plain factor.
    odds = math.exp(min(max(margin, -700), 45))
    total = squares = 0.0
    for block in _blocks(len(weights)):
        tails = weights[block] + odds
        np.divide(weights[block], tails, tails)
        block_total, block_squares = _sums(tails)
        total, squares = total + block_total, squares + block_squares
    if extra <= 0:
        return math.log(total * odds) - max(margin, -700), 1 - squares / total
    factor = math.exp(min(45 - margin, 0))
    mass = total * factor + extra
    return math.log(mass), (total - squares) * factor / mass
