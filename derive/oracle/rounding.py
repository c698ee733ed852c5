"""Notes where the oracle's own rounding may have decided a result."""

from collections.abc import Sequence

from mpmath import mp

from derive.oracle.frame import Run
from derive.oracle.special import Real, Unreliable

_LAST_BITS = 20


class Borderline(Unreliable):
    """A difference that may be rounding decides a branch or a divisor: the point shows nothing."""


def note_sum(run: Run, terms: Sequence[Real], total: Real, rounded: bool) -> None:
    """Record how much of `terms` cancelled. Unless they were `rounded`, a zero is exact."""
    run.steps += 1
    _, mantissa, exponent, length = total._mpf_
    if not mantissa:
        run.cancelled |= rounded and not total and any(terms)
        return
    size = exponent + length
    lost = max(term._mpf_[2] + term._mpf_[3] for term in terms if term._mpf_[1]) - size
    if lost > run.lost:
        run.lost = lost
    if lost > mp.prec - _LAST_BITS:
        run.cancelled = True
        run.noise = size if run.noise is None else max(run.noise, size)


def may_be_zero(run: Run, x: Real) -> bool:
    """Whether `x` is so small that it may be what rounding left of a sum."""
    if run.noise is None or not run.cancelled or not x:
        return False
    return bool(mp.mag(x) < run.noise + mp.prec // 2)
