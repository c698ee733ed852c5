"""Finds the fewest slips with which the derivation gives the function's own numbers."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from derive.compare.reference import Reference
from derive.compare.slips import Slip, Slips
from derive.core.deadline import OutOfTime, deadline
from derive.oracle.points import Point
from derive.oracle.special import Undefined, Unreliable

_SECONDS = 15
_MOST_SLIPS = 3

Samples = Sequence[tuple[Point, list[np.ndarray]]]  # what the function returned at each point
Blend = tuple[Slip, ...]


class Diagnosis:
    def __init__(self, reference: Reference, tolerance: float) -> None:
        self._reference, self._tolerance = reference, tolerance
        self._slips = Slips(reference)
        self._known: dict[tuple[object, ...], np.ndarray | None] = {}

    def explain(self, candidates: Sequence[Samples]) -> tuple[int, list[str]] | None:
        """Which candidate some slips explain, and those slips in words."""
        values = range(1 if self._reference.wrt is not None else len(self._reference.results))
        usable = [slip for slip in self._slips.all if slip.moves_value]
        best = None
        try:
            with deadline(_SECONDS):
                for count, (k, samples) in itertools.product(
                    range(_MOST_SLIPS + 1), enumerate(candidates)
                ):
                    blends = _blends(usable, count)
                    if found := [b for b in blends if self._fits(b, values, samples)]:
                        best = k, _in_words(found, " (this explains the value)")
                        if len(samples[0][1]) == len(values):
                            return k, _in_words(found)
                        return k, self._with_gradient(found, samples) or best[1]
        except OutOfTime:
            pass
        return best

    def _with_gradient(self, found: list[Blend], samples: Samples) -> list[str]:
        extras = [slip for slip in self._slips.all if not slip.moves_value]
        for count in range(_MOST_SLIPS):
            blends = (first + more for first in found for more in _blends(extras, count))
            if whole := [blend for blend in blends if self._fits(blend, [1], samples)]:
                return _in_words(whole)
        # A gradient that was written by hand can have slips of its own.
        for blend in itertools.chain(_blends(self._slips.all, 0), _blends(self._slips.all, 1)):
            if self._fits(blend, [1], samples):
                own = _in_words([blend], " (in the gradient only)")
                return _in_words(found, " (in the value only)") + own
        return []

    def _fits(self, blend: Blend, parts: Iterable[int], samples: Samples) -> bool:
        for part, (point, results) in itertools.product(parts, samples):
            key = (blend, part, *point.items())
            if key not in self._known:
                try:
                    self._known[key] = self._slips.values(blend, part, point)
                except (Undefined, Unreliable, OverflowError):
                    self._known[key] = None
            wanted = self._known[key]
            if wanted is None or not np.isfinite(wanted).all():
                return False
            # The small allowance is for a function that cancels in a tail.
            allowed = self._tolerance * (np.abs(wanted).max() + 1e-3)
            if not np.abs(results[part] - wanted).max() <= allowed:
                return False
        # A slip that saturates the formula would match any function that returns 0 or 1.
        return not blend or any(np.ptp([r[k][0] for _, r in samples]) > 1e-6 for k in parts)


def _blends(slips: list[Slip], count: int) -> Iterator[Blend]:
    blends = itertools.combinations(slips, count)
    return (blend for blend in blends if len({slip.kind for slip in blend}) == count)


def _in_words(blends: list[Blend], remark: str = "") -> list[str]:
    """The first blend's slips. Numbers cannot tell it from the others, so one of those is named."""
    first, *others = blends
    shared = [slip for slip in first if not others or slip in others[0]]
    lines = [slip.text for slip in shared]
    if others:
        options = (" and ".join(s.text for s in b if s not in shared) for b in (first, others[0]))
        lines.append("; or, with the same effect, ".join(options))
    return [line + remark for line in lines]
