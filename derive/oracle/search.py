"""Searches along a line of floats, for a function that may have no value at some of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from mpmath import mp

from derive.oracle.special import Real

Margin = Callable[[Any], Real | None]

_GOLDEN = 0.381966
_DIP_STEPS = 45


def crossing(f: Margin, a: Any, b: Any, whole: bool) -> Any:
    """The number between `a` and `b` that is nearest to a change in the sign of `f`."""
    fa: Real = f(a)
    fb: Real = f(b)
    stalls, last = 0, None
    for _ in range(150):
        if not fa or not fb:
            break
        t = (a + b) // 2 if whole else _between(a, b)
        if not whole and stalls < 2 and mp.isfinite(fa - fb):
            with mp.workdps(40):
                secant = float(a + (mp.mpf(b) - a) * fa / (fa - fb))
            t = min(max(secant, float(np.nextafter(a, b))), float(np.nextafter(b, a)))
        if not a < t < b or (ft := f(t)) is None:
            break
        left = mp.sign(ft) == mp.sign(fa)
        stalls, last = (stalls + 1) % 3 if left == last else 0, left
        a, fa, b, fb = (t, ft, b, fb) if left else (a, fa, t, ft)
    return a if abs(fa) <= abs(fb) else b


def _between(a: float, b: float) -> float:
    """Halves the exponent while the ends differ by orders of magnitude."""
    if a < 0 < b:
        return 0.0
    small, large = sorted((abs(a), abs(b)))
    if large > 16 * small:
        return max(small, 1e-308) ** 0.5 * large**0.5 * (1 if b > 0 else -1)
    return a + (b - a) / 2


def dip(f: Margin, known: list[tuple[float, Real]]) -> float | None:
    """A place where `f` changes sign, in the deepest valley of its size at the `known` places."""
    if len(known) < 3 or len({mp.sign(value) for _, value in known}) > 1:
        return None
    positive = known[0][1] > 0

    def lower(first: Real, second: Real) -> bool:  # without rounding, which would level a tail
        return bool(first < second if positive else first > second)

    best = 0
    for k, (_, value) in enumerate(known):
        best = k if lower(value, known[best][1]) else best
    if not 0 < best < len(known) - 1:
        return None
    (a, _), (t, ft), (b, _) = known[best - 1 : best + 2]
    for _ in range(_DIP_STEPS):
        u = t + _GOLDEN * ((a if t - a > b - t else b) - t)
        if (fu := f(u)) is None:
            return None
        if mp.sign(fu) != mp.sign(ft):
            return u
        if lower(fu, ft):
            a, t, ft, b = (a, u, fu, t) if u < t else (t, u, fu, b)
        else:
            a, b = (u, b) if u < t else (a, u)
    return None
