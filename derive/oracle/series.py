"""Sums over whole numbers, term by term."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

from mpmath import mp, mpf

from derive.oracle.special import Real, Undefined, Unreliable

Term = Callable[[Real], Real]

_SLOW = "a series converges too slowly to evaluate"
_BEYOND = (40, 60)  # doublings at which a slow decay is told from none
_MOST_TERMS, _MOST_FOR_A_TAIL = 500, 2048
_FARTHEST = 20  # doublings of the distance from the first term
_BEFORE_EXTRAPOLATING = 5  # likewise
_LEAST_DECAY = 0.9  # over one doubling, of what a tail or an alternating term is to come to


def terms_of(term: Term, low: Real, high: Real, digits: int) -> list[Real]:
    """Numbers that add up to the sum of term(j) from `low` to `high`, which may be infinite."""
    if mp.isinf(high):
        return _endless(lambda k: term(low + k), mpf(10) ** -(digits + 6))
    if high - low >= _MOST_TERMS:
        raise Unreliable("a sum has too many terms to evaluate")
    return [term(low + k) for k in range(int(high - low) + 1)]


def _endless(term: Term, share: Real) -> list[Real]:
    """Terms far out are looked at first, since small ones may lie before a second peak."""
    at = cache(term)  # not for Levin's transform, which raises the precision
    sizes = [max(abs(at(2**n - 1)), abs(at(2**n))) for n in range(_FARTHEST + 1)]
    if not all(map(mp.isfinite, sizes)):
        raise Undefined("a term of a series has no value")
    # Roughly what the terms of each doubling add up to.
    blocks = [mp.ldexp(size, n) for n, size in enumerate(sizes)]
    last = max((n for n in range(1, _FARTHEST + 1) if blocks[n] > blocks[n - 1]), default=0)
    small = share * max(sizes)
    end = next((n for n in range(last + 1, _FARTHEST + 1) if blocks[n] <= small), _FARTHEST)
    if 2**end > _MOST_FOR_A_TAIL:
        return _extrapolated(term, at, sizes, blocks)
    terms: list[Real] = []
    for k in range(2**end + 1):
        terms.append(at(k))
        if k > 2 ** (last + 1) and all(0 < abs(x) * k <= small for x in terms[-4:]):
            break
    return terms


def _extrapolated(term: Term, at: Term, sizes: list[Real], blocks: list[Real]) -> list[Real]:
    """Levin's transform gives a number for a divergent series too, so decay is checked first."""
    start = 2**_BEFORE_EXTRAPOLATING
    alternates = all(at(2**n - 1) * at(2**n) < 0 for n in range(_BEFORE_EXTRAPOLATING, _FARTHEST))
    *_, before, farthest = sizes if alternates else blocks
    if farthest > _LEAST_DECAY * before:
        before, farthest = (abs(at(2**n)) * (1 if alternates else 2**n) for n in _BEYOND)
        if farthest > before / 2:
            raise Undefined("a series does not seem to converge")
        raise Unreliable(_SLOW)
    if any(later > earlier for earlier, later in pairwise(sizes[_BEFORE_EXTRAPOLATING:])):
        raise Unreliable("a series has too many terms that matter")
    if sizes[-1] < sizes[-2] / 2**_FARTHEST:  # it is geometric, with a ratio near 1
        raise Unreliable(_SLOW)
    try:
        tail = mp.nsum(term, [start, mp.inf], method="levin", strict=True)
    except (mp.NoConvergence, ValueError, ZeroDivisionError) as error:
        raise Unreliable(_SLOW) from error
    return [*map(at, range(start)), tail]
