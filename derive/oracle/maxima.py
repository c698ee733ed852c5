"""Finds where a function of several unknowns is largest, from its values and slopes."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from mpmath import mp, mpf

from derive.oracle.roots import find_root, inside
from derive.oracle.special import Real, Undefined, Unreliable

Function = Callable[[Sequence[Real]], Real]
Ends = Sequence[tuple[Real, Real]]

_SWEEPS = 3
_NEWTON_STEPS = 30
_STRIDES = (0.03, 3, 40, 1000)


def maximum(value: Function, slopes: Sequence[Function], ends: Ends, digits: int) -> list[Real]:
    """A stationary point that is higher than the probes around it, near and far.

    Raises Undefined if some slope has no zero.
    """
    best = _stationary(slopes, ends, digits)
    top = value(best)
    for probe in _probes(best, ends):
        try:
            if value(probe) > top + abs(top) * mpf(10) ** -digits:
                raise Unreliable("the stationary point that was found is no maximum")
        except Undefined:
            continue
    return best


def _stationary(slopes: Sequence[Function], ends: Ends, digits: int) -> list[Real]:
    """One unknown at a time, which is quick unless they are coupled."""
    best, unmoved = [inside(*pair) for pair in ends], 0
    for k in list(range(len(slopes))) * _SWEEPS:

        def slope(x: Real, k: int = k) -> Real:
            return slopes[k](_with(best, k, x))

        near = (abs(best[k]) or 1) * mpf(10) ** -digits
        if slope(best[k] - near) * slope(best[k] + near) > 0:
            best[k], unmoved = find_root(slope, *ends[k], digits), 0
        unmoved += 1
        if unmoved == len(slopes):
            return best
    return _newton(slopes, best, ends, digits)


def _newton(slopes: Sequence[Function], best: list[Real], ends: Ends, digits: int) -> list[Real]:
    for _ in range(_NEWTON_STEPS):
        here, bend = [slope(best) for slope in slopes], mp.zeros(len(best))
        for k, x in enumerate(best):
            step = (abs(x) or 1) * mpf(10) ** -(digits // 2)
            for i, slope in enumerate(slopes):
                bend[i, k] = (slope(_with(best, k, x + step)) - here[i]) / step
        try:
            move = list(mp.lu_solve(bend, here))
        except ZeroDivisionError:
            break
        is_last = max(map(abs, move)) <= max(map(abs, best)) * mpf(10) ** -digits
        while not _is_inside(moved := [x - dx for x, dx in zip(best, move, strict=True)], ends):
            move = [dx / 2 for dx in move]
        best = moved
        if is_last:
            return best
    raise Unreliable("no maximum was found")


def _probes(best: list[Real], ends: Ends) -> Iterator[list[Real]]:
    for k, stride, sign in itertools.product(range(len(best)), _STRIDES, (1, -1)):
        probe = _with(best, k, best[k] + sign * stride * (abs(best[k]) or 1))
        if _is_inside(probe, ends):
            yield probe


def _with(point: Sequence[Real], k: int, x: Real) -> list[Real]:
    return [*point[:k], x, *point[k + 1 :]]


def _is_inside(point: Sequence[Real], ends: Ends) -> bool:
    return all(low < x < high for x, (low, high) in zip(point, ends, strict=True))
