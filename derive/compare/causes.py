"""Finds the fewest slips with which the derivation gives the function's own numbers."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from derive.compare.reference import Results
from derive.compare.slips import Slip, Slips
from derive.compare.variants import Blend, Variants
from derive.core.deadline import OutOfTime, deadline
from derive.core.nodes import Slope
from derive.oracle.frame import Place
from derive.oracle.points import Point
from derive.oracle.reference import Oracle

_SECONDS = 15
_MOST_SLIPS = 3
_MOST_ENTRIES = 8
# These two get their number from the function's results.
_FACTOR = Slip("scale", "", is_generic=True)
_OFFSET = Slip("offset", "", is_generic=True)
_REMARKS = {math.log(2): "logarithms to base 2 and e", math.log(10): "logarithms to base 10 and e"}

Samples = Sequence[tuple[Point, list[np.ndarray]]]  # what the function returned at each point


class Diagnosis:
    def __init__(self, oracle: Oracle, results: Results, tolerance: float) -> None:
        self._oracle, self._tolerance, self._variants = oracle, tolerance, Variants(oracle)
        self._results, self._names = results.export.results, results.names
        name = "loss" if self._names[0] == "value" else self._names[0]
        self._slips = [*Slips(oracle.graph, results.export, name).all, _FACTOR, _OFFSET]
        self._places: dict[tuple[int, int], list[Place]] = {}

    def explain(self, candidates: Sequence[Samples]) -> tuple[int, list[str]] | None:
        """Which candidate some slips explain, and those slips in words."""
        count = len(candidates[0][0][1])
        plain = [k for k in range(count) if not self._oracle.contains(self._results[k], Slope)]
        best = None
        with contextlib.suppress(OutOfTime), deadline(_SECONDS):
            # One story for all the values is likelier than one for each.
            for lead in dict.fromkeys([tuple(plain or [0]), (0,)]):
                pool = [s for s in self._slips if not s.in_derivatives or lead[0] not in plain]
                for size, (k, samples) in itertools.product(
                    range(_MOST_SLIPS + 1 - (len(lead) > 1)), enumerate(candidates)
                ):
                    if found := self._fitting(_blends(pool, size), lead, samples):
                        names = " and the ".join(self._names[part] for part in lead)
                        best = k, _in_words(found, f" (this explains the {names})")
                        others = [part for part in range(count) if part not in lead]
                        return k, self._with_others(found, lead, others, samples) or best[1]
        return best

    def _with_others(
        self, found: list[Blend], lead: Sequence[int], others: list[int], samples: Samples
    ) -> list[str]:
        """A result that was written by hand may share the slips, add to them, or have its own."""
        shared, unexplained = list(lead), []
        own: dict[Slip, list[int]] = {}
        for part in others:
            for keeps, extras in self._stories():
                bases = found if keeps else [()]
                blends = (base + extra for extra in extras for base in bases)
                if fits := self._fitting(blends, [part], samples):
                    size = len(bases[0])
                    if keeps:
                        found = [base for base in found if base + fits[0][size:] in fits]
                        shared.append(part)
                    for slip in fits[0][size:]:
                        same = next((other for other in own if other.text == slip.text), slip)
                        own.setdefault(same, []).append(part)
                    break
            else:
                unexplained.append(part)
        if unexplained:
            remark = f" (this explains {self._listed(shared)})"
        else:
            remark = f" (in {self._listed(shared)} only)" * (len(shared) < len(lead) + len(others))
        if remark and len(found) == len(found[0]) == len(shared) == 1 and not unexplained:
            own, found = {found[0][0]: shared, **own}, [()]
        return _in_words(found, remark) + [self._apart(slip, parts) for slip, parts in own.items()]

    def _stories(self) -> Iterator[tuple[bool, Iterable[Blend]]]:
        """Whether the first results' slips stay, and what may be added; the simplest first."""
        outward = [slip for slip in self._slips if slip.is_outward and not slip.offset]
        yield from ((True, [()]), (False, [()]))
        yield from ((True, _blends(outward, 1)), (False, _blends(self._slips, 1)))
        yield from ((True, _blends(outward, 2)), (False, _blends(self._slips, 2)))

    def _apart(self, slip: Slip, parts: list[int]) -> str:
        if slip.alone and len(parts) == 1:
            return slip.alone.format(self._names[parts[0]])
        is_obvious = slip.in_derivatives and self._names[0] == "value" and len(self._names) == 2
        return slip.text + f" (in {self._listed(parts)} only)" * (not is_obvious)

    def _listed(self, parts: list[int]) -> str:
        return " and ".join(f"the {self._names[part]}" for part in parts)

    def _fitting(
        self, blends: Iterable[Blend], parts: Sequence[int], samples: Samples
    ) -> list[Blend]:
        """Of those that fit, the ones that say most."""
        filled = (self._filled(blend, parts[0], samples) for blend in blends)
        fits = [b for b in filled if b is not None and self._fits(b, parts, samples)]
        return [b for b in fits if not any(slip.is_generic for slip in b)] or fits[:1]

    def _pairs(self, blend: Blend, part: int, samples: Samples) -> Iterator[tuple[float, ...]]:
        """Entries as they were returned and as the blend has them, with their result's size."""
        for point, returned in samples:
            if (key := (part, id(point))) not in self._places:
                self._places[key] = self._oracle.places(self._results[part], point)
            got = returned[part]
            order = np.argsort(-np.abs(got), kind="stable")
            for k in order[:: len(order) // _MOST_ENTRIES + 1]:
                wanted = self._variants.entry(
                    blend, self._results[part], point, self._places[key][k]
                )
                yield float(got[k]), wanted, abs(float(got[order[0]]))

    def _filled(self, blend: Blend, part: int, samples: Samples) -> Blend | None:
        if _FACTOR not in blend and _OFFSET not in blend:
            return blend
        rest = tuple(slip for slip in blend if slip not in (_FACTOR, _OFFSET))
        got, wanted, _ = next(self._pairs(rest, part, samples))
        least = 100 * self._tolerance
        if _OFFSET in blend:
            if not least * abs(got) < abs(got - wanted) < math.inf:
                return None
            words = f"is off by the constant {got - wanted:.6g}"
            slip = replace(_OFFSET, offset=got - wanted)
        else:
            if not wanted or not 1e-9 < got / wanted < 1e9 or abs(got / wanted - 1) < least:
                return None
            size = max(got / wanted, wanted / got)
            words = f"is too {'large' if got / wanted > 1 else 'small'} by a factor of {size:.5g}"
            for number, remark in _REMARKS.items():
                words += f", as between {remark}" * math.isclose(size, max(number, 1 / number))
            slip = replace(_FACTOR, factor=sp.Float(got / wanted))
        return (*rest, replace(slip, text=f"it {words}", alone=f"the {{}} {words}"))

    def _fits(self, blend: Blend, parts: Sequence[int], samples: Samples) -> bool:
        for part in parts:
            for got, wanted, size in self._pairs(blend, part, samples):
                # The small allowance is for a function that cancels in a tail.
                if not abs(got - wanted) <= self._tolerance * (size + 1e-3):
                    return False
        # A slip that saturates the formula would match any function that returns 0 or 1.
        varies = any(np.ptp([r[k][0] for _, r in samples]) > 1e-6 for k in parts)
        return not blend or varies or all(map(_only_scales, blend))


def _only_scales(slip: Slip) -> bool:
    """As a squared error's constant Hessian may be."""
    return not (slip.rewrites or slip.inputs or slip.detached or slip.offset)


def _blends(slips: list[Slip], count: int) -> Iterator[Blend]:
    most_generic = 1 if count < _MOST_SLIPS else 0
    pool = [slip for slip in slips if count == 1 or not slip.is_lone]
    for blend in itertools.combinations(pool, count):
        kinds, generic = {slip.kind for slip in blend}, sum(slip.is_generic for slip in blend)
        if len(kinds) == count and generic <= most_generic:
            yield blend


def _in_words(blends: list[Blend], remark: str = "") -> list[str]:
    """The first blend's slips. Numbers cannot tell it from the others, so one of those is named."""
    first, *others = blends
    others = [b for b in others if [s.text for s in b] != [s.text for s in first]]
    shared = [slip for slip in first if not others or slip in others[0]]
    lines = [slip.text for slip in shared]
    if others:
        options = (" and ".join(s.text for s in b if s not in shared) for b in (first, others[0]))
        lines.append("; or, with the same effect, ".join(options))
    return [line + remark for line in lines]
