"""A bracketed root finder that judges relative error."""

from collections.abc import Callable

from mpmath import mp, mpf

from derive.oracle.compiler import Outside
from derive.oracle.special import Real, Undefined, Unreliable


class NotFound(Undefined):
    """A search failed. Very likely there is no root, but one that only touches 0 is missed too."""


def find_root(
    f: Callable[[Real], Real], low: Real, high: Real, digits: int, start: Real = None
) -> Real:
    """A zero of `f` between `low` and `high`, by Chandrupatla's method."""
    a, fa, b, fb = _bracket(f, low, high, start)
    tolerance, t = mpf(10) ** -(digits + 3), mpf(0.5)
    for _ in range(20 * digits + 200):
        if not fa or not fb:
            return b if fa else a
        x = _midpoint(a, b) if t == 0.5 else a + t * (b - a)
        fx = f(x)
        if mp.sign(fx) == mp.sign(fa):
            c, fc = a, fa
        else:
            c, fc, b, fb = b, fb, a, fa
        a, fa = x, fx
        margin = tolerance * max(abs(a), abs(b)) / abs(b - a)
        if margin > 0.5:
            return a if abs(fa) < abs(fb) else b
        xi, ratio = (a - b) / (c - b), (fa - fb) / (fc - fb)
        t = mpf(0.5)
        if ratio**2 < xi and (1 - ratio) ** 2 < 1 - xi:
            t = fa / (fb - fa) * fc / (fb - fc)
            t += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            t = min(1 - margin, max(margin, t))
    raise Unreliable("the root finder did not converge")


def _midpoint(a: Real, b: Real) -> Real:
    """Bisects the exponent while the ends differ by many orders of magnitude."""
    small, large = sorted((a, b), key=abs)
    if small * large > 0 and large / small > 1000:
        return mp.sign(large) * mp.sqrt(small * large)
    return (a + b) / 2


def _bracket(
    f: Callable[[Real], Real], low: Real, high: Real, start: Real
) -> tuple[Real, Real, Real, Real]:
    step = mp.one if start is None else (abs(start) or mp.one) / 1024
    if start is None:
        start = inside(low, high)
    last = dict.fromkeys((low, high), (start, _if_defined(f, start)))
    for attempt in range(60):
        for end, (x, fx) in last.items():
            y = start + mp.sign(end) * step if mp.isinf(end) else end + (start - end) / (1 + step)
            fy = _if_defined(f, y)
            if fx is None or fy is None:
                if fx is not fy and (found := _up_to_the_edge(f, x, fx, y, fy)):
                    return found
            elif mp.sign(fx) != mp.sign(fy) or not fx:
                return x, fx, y, fy
            last[end] = y, fy
        step *= 2 ** (2 + attempt)
    raise NotFound("no root of the equation was found")


def _if_defined(f: Callable[[Real], Real], x: Real) -> Real | None:
    try:
        return f(x)
    except Outside:
        raise
    except Undefined:
        return None


def _up_to_the_edge(
    f: Callable[[Real], Real], x: Real, fx: Real, y: Real, fy: Real
) -> tuple[Real, Real, Real, Real] | None:
    """A bracket between a point where `f` has a value and one where it has none."""
    inner, value, outer = (x, fx, y) if fy is None else (y, fy, x)
    for _ in range(mp.prec):
        middle = _midpoint(inner, outer)
        if (there := _if_defined(f, middle)) is None or mp.isinf(there):
            outer = middle
        elif mp.sign(there) != mp.sign(value):
            return inner, value, middle, there
        else:
            inner, value = middle, there
    return None


def inside(low: Real, high: Real) -> Real:
    """An unremarkable point of an interval."""
    if mp.isinf(low):
        return mpf(0.125) if mp.isinf(high) else high - 1
    return low + 1 if mp.isinf(high) else (low + high) / 2
