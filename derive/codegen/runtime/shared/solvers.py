"""Bracketed root finders that converge to rounding."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from derive.codegen.runtime.numpy.primitives import (
    _among,
    _as_indices,
    _counting,
    _floats,
    _require,
    _where,
    _while,
    _xp,
)
from derive.codegen.runtime.shared.batches import _Members
from derive.codegen.runtime.shared.kernels import _patched

_ROOTLESS = "the equation has no root for this input"
_UNSOLVED = "the equation to be solved is undefined, or has no root"


class _Centre(NamedTuple):
    """A number held as pivot + rest, so that its distance from a nearby score is exact."""

    pivot: Any
    rest: Any

    @property
    def value(self) -> Any:
        return _floats(self.pivot + self.rest)


def _middle(low: Any, high: Any, unit: float) -> Any:
    """Of a wide bracket, the middle of its exponents, so that 64 halvings exhaust any."""
    tiny = float(_xp.finfo(low.dtype).tiny)
    left, right = _xp.maximum(abs(low), tiny), _xp.maximum(abs(high), tiny)
    size = _xp.sqrt(left) * _xp.sqrt(right)
    wide = _where(high <= tiny, -size, _where(low < -tiny, tiny, size))
    is_narrow = high - low < 1e3 * _xp.maximum(_xp.minimum(left, right), unit)
    return _where(is_narrow, low + (high - low) / 2, wide)


def _refine(f: Callable[[Any], Any], low: Any, high: Any, x: Any, unit: float) -> Any:
    """The root of a rising f, which returns (value, slope), to rounding in max(|x|, unit).

    Newton's steps are taken while they stay in the bracket and keep shrinking. NaN ends it.
    """
    start = [_floats(part) for part in (low, high, x, math.inf, math.inf)]
    eps = float(_xp.finfo(start[0].dtype).eps)

    def advance(state: Any) -> Any:
        _, low, high, x, earlier, last = state
        value, slope = map(_floats, f(x))
        low, high = _where(value < 0, x, low), _where(value < 0, high, x)
        step = _where((slope > 0) & (slope < math.inf), value / slope, math.inf)
        step = _where(value == 0, 0.0, step)
        newton, size = x - step, abs(step)
        close = (size <= 2 * eps * abs(x)) | (size <= eps**0.5 / 16 * unit)  # it leaves size**2
        trusted = close | ((low < newton) & (newton < high) & (size <= earlier / 2))
        following = _patched(newton, ~trusted, _middle, low, high, unit)
        following = _where(value == value, following, math.nan)
        going = ~close & (low < following) & (following < high)
        return going, low, high, following, last, abs(following - x)

    root = _while(lambda state: state[0], advance, (start[3] > 0, *start))[3]
    _require(root == root, _UNSOLVED)
    return root


def _solve(equation: Callable[[Any], Any], low: float, high: float) -> Any:
    """The root between low and high of a monotonic equation that returns (residual, slope)."""
    points = _probes(low, high)

    def unchecked(x: Any) -> Any:
        return _among(False, equation, x)

    first = _floats(unchecked(points[0])[0])

    def probe(state: Any) -> Any:
        _, k, nearest = state
        residual = unchecked(points[k])[0] * _xp.sign(first)
        nearest = _where((_counting(2) == k % 2) & (residual > 0), points[k], nearest)
        return residual <= 0, k + 1, nearest

    start = first == 0, _as_indices(2), points[:2]
    found, k, nearest = _while(lambda state: ~state[0] & (state[1] < len(points)), probe, start)
    _require(found, _ROOTLESS)
    x, last = points[k - 1], nearest[(k - 1) % 2]
    sign = _where((x > last) == (first < 0), 1.0, -1.0)
    ends = _xp.minimum(last, x), _xp.maximum(last, x)
    root = _refine(lambda x: [sign * part for part in unchecked(x)], *ends, x, 0.0)
    equation(root)  # for the conditions that it requires
    return root


def _probes(low: float, high: float) -> Any:
    """A start, twice, and points that go from it ever closer to each end in turn."""
    if math.isinf(low):
        start = 0.0 if math.isinf(high) else high - 1.0
    else:
        start = low + 1.0 if math.isinf(high) else (low + high) / 2
    powers = [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]
    powers += [128, 256, 512, 1020] if _floats(0).itemsize == 8 else [124]
    points = [
        start + side * 2.0**power if math.isinf(end) else end + (start - end) / (1 + 2.0**power)
        for power in powers
        for side, end in ((-1, low), (1, high))
    ]
    return _floats([start, start, *points])


def _require_reachable(level: Any) -> None:
    _require((level > 0) & (level < 1), "a mean of probabilities must lie between 0 and 1", level)


def _upper_half(x: Any) -> Any:
    """The float's leading digits, so few that a product of two such is exact."""
    (fraction, power), steps = _xp.frexp(x), 2.0 ** (26 if x.itemsize == 8 else 12)
    return _xp.ldexp((fraction * steps).round() / steps, power)


def _surplus(count: Any, level: Any, size: Any) -> Any:
    """count - level * size, where the product is not rounded: it is made of exact halves."""
    a, b = _upper_half(level), _upper_half(size)
    exact = (((count - a * b) - a * (size - b)) - (level - a) * b) - (level - a) * (size - b)
    return _where(count == 0, -level * size, exact)


def _ranked(values: Any, members: _Members, rank: Any) -> Any:
    """The members' value of this rank from the top."""
    order = _xp.argsort(members.only(-values, math.inf))
    return values[order[_xp.clip(_as_indices(rank) - 1, 0, len(values) - 1)]]


def _smooth_quantile(column: Any, members: _Members, width: Any, level: Any, side: int) -> _Centre:
    """The t at which the members' mean of sigmoid(side * (column - t) / width) equals level."""
    _require_reachable(level)
    level = _floats(level)
    sign, level = side * _where(level > 0.5, -1.0, 1.0), _xp.minimum(level, 1 - level)
    values, size = column.reshape(-1) * sign, members.size
    rank = _xp.maximum((level * size).round(), 1.0)
    rank = rank + _floats(_surplus(rank, level, size) < 0)
    pivot = _ranked(values, members, rank)
    reach = float(_xp.finfo(values.dtype).max) / 16
    scaled = _xp.clip((values - pivot) / width, -reach, reach)  # in widths from the pivot
    slack = _surplus(rank, level, size)
    high = _xp.log(size - rank + 1) - _xp.log(-_surplus(rank - 1, level, size))
    # Without slack there is a plateau, and the root lies about midway to the next score.
    following = members.max(_where(scaled < 0, scaled, -reach))
    following = _where((members.mask & (scaled >= 0)).sum() > rank, 0.0, following)
    low = _where(slack > 0, _xp.log(slack) - _xp.log(level * size), following - _xp.log(rank) - 1)
    start = _where(slack > 0, _xp.minimum(_xp.maximum(low, 0.0), high), following / 2)

    def imbalance(shift: Any) -> Any:
        """The log of (mass still missing / mass in excess), and its slope."""
        upper, distance = scaled > shift, abs(scaled - shift)
        surplus = _surplus(_floats((members.mask & upper).sum()), level, size)
        missing, rise = _log_mass(distance, members.mask & upper, -surplus)
        excess, fall = _log_mass(distance, members.mask & ~upper, surplus)
        return missing - excess, rise + fall

    return _Centre(sign * pivot, sign * _refine(imbalance, low - 1, high + 1, start, 1) * width)


def _log_mass(distance: Any, mask: Any, whole: Any) -> tuple[Any, Any]:
    """The log of the kernel's tails on one side plus max(whole, 0), and the size of its slope.

    Tails are in units of the largest term, since all of them may underflow.
    """
    log_whole = _xp.log(_xp.maximum(whole, 0))
    peak = _xp.maximum(_where(mask, -distance, -math.inf).max(), log_whole)
    rest = 1 / (1 + _xp.exp(-distance))
    tails = _where(mask, _xp.exp(-distance - peak) * rest, 0.0)
    total = tails.sum() + _xp.exp(log_whole - peak)
    return _where(peak > -math.inf, peak + _xp.log(total), peak), (tails * rest).sum() / total
