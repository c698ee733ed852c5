"""Judges a function away from the ordinary points, and says what kind of miss each one is.

What rounding cannot explain is a disagreement: a miss at a zero, a tie or the end of a domain, a
reversed sign, and a jump to another formula. The rest are warnings, each under its own name.
"""

import contextlib
import itertools
import math
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from derive.accuracy.expected import WRONG
from derive.accuracy.faults import Fault, summarised
from derive.accuracy.plan import Category, Probe
from derive.accuracy.precision import SINGLE, magnitudes
from derive.compare.judge import WITH_EPSILON, Finding, Tolerances, examine, finding_of, outcome_at
from derive.compare.onset import Onset, onset
from derive.compare.parts import out_of_range
from derive.compare.reading import Reading
from derive.compare.report import Failure
from derive.compare.subject import Misbehaves, Outcome, Subject
from derive.oracle.compiler import EmptyClass, Outside
from derive.oracle.copies import Copies
from derive.oracle.points import Point, ends, entries, is_real, is_valid, mapped, nudged
from derive.oracle.rounding import Borderline
from derive.oracle.special import Undefined, Unreliable

_SECONDS = 60
_INEXACT = "loses digits"
_GROSS = 1e-3  # of a result's size
_MOST_SEARCHES = 4
_GRID = 64  # numbers in these parts of 1 are added and squared exactly


@dataclass
class Outlook:
    """`inexact` names the results that a better form would help."""

    failure: Failure | None = None
    causes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    inexact: set[str] = field(default_factory=set)


class Extremes:
    """`ordinary` are points at which the function is right."""

    def __init__(
        self, subject: Subject, reading: Reading, standard: Tolerances, ordinary: list[Point]
    ) -> None:
        self.subject, self.reading, self.standard = subject, reading, standard
        self.references, self.export = subject.references, subject.results.export
        self.ordinary = ordinary
        self._onsets: dict[tuple[str, Probe], Onset | None] = {}
        self._outcome = cache(lambda probe: outcome_at(subject, probe.point))
        self._findings = cache(lambda probe: self._examined(probe, self._outcome(probe)))

    def judged(self, probes: list[Probe]) -> Outlook:
        end, reached = time.process_time() + _SECONDS, list[Probe]()
        for probe in itertools.takewhile(lambda _: time.process_time() < end, probes):
            reached.append(probe)
            with contextlib.suppress(Undefined, Unreliable):
                if (failed := self._failure(probe)) is not None:
                    return failed
        shapes: dict[tuple[str, str], Fault] = {}  # each is a cause of its own, so none is merged
        faults: list[Fault] = []
        for probe in reached:
            found = list(self._faults(probe))
            if probe.category is Category.SHAPE and found and found[0].effect != "returns a result":
                shapes.setdefault((found[0].effect, probe.phrase), found[0])
            else:  # NaN in a gradient matters more than digits in the value
                faults += sorted(found, key=lambda fault: fault.effect == _INEXACT)[:1]
            if self.subject.convention.dtype is np.float64:
                if all(fault.effect == _INEXACT for fault in found):
                    faults += self._in_float32(probe)
        faults.sort(key=lambda fault: fault.effect == _INEXACT)
        warnings = [*map(str, shapes.values()), *summarised(faults)]
        if late := len(probes) - len(reached):
            warnings.append(f"not checked at {late} extreme points, for lack of time")
        return Outlook(warnings=warnings, inexact={fault.result for fault in faults})

    def _failure(self, probe: Probe) -> Outlook | None:
        """If it misses there in a way that rounding cannot explain."""
        if self._is_edge(probe.point) and (found := self._miss_at_edge(probe)):
            outlook = self._failed(probe, found, f"where {probe.phrase}")
            if self._is_due_to_epsilons(replace(probe, judged=True)):
                outlook.causes = [self.reading.epsilon_cause]
            is_known = self.standard is WITH_EPSILON and outlook.causes
            return None if is_known else outlook
        if probe.category is Category.SHAPE or not probe.judged:
            return None
        for found in self._reversed(probe):
            start = onset(self.subject, self._part(found), probe.point, self.ordinary)
            if not (start and start.is_clip) and not self._is_due_to_epsilons(probe):
                return self._failed(probe, found, "with the sign reversed", start)
        for found in self._findings(probe)[0][:1]:
            if (start := self._onset(probe, found)) and start.jumps:
                return self._failed(probe, found, f"where {probe.phrase}", start)
        return None

    def _part(self, found: Finding) -> int:
        return self.subject.results.names.index(found.result)

    def _is_due_to_epsilons(self, probe: Probe) -> bool:
        """Whether it misses there with its small constants, and not without them."""
        if not self.reading.epsilons or not self._findings(probe)[0]:
            return False
        with self.reading.without_epsilons():
            return not self._examined(probe, outcome_at(self.subject, probe.point))[0]

    def _failed(
        self, probe: Probe, found: Finding, how: str, start: Onset | None = None
    ) -> Outlook:
        verdict = "returns NaN" if found.effect == "gives NaN" else "disagrees"
        failure = Failure(verdict, f"{found.text}, {how}", self.subject.describe(probe.point))
        return Outlook(failure, [str(start)] if start else [])

    def _examined(self, probe: Probe, outcome: Outcome | Misbehaves) -> tuple[list[Finding], float]:
        negligible = self.standard.negligible * (probe.category is Category.SHAPE)
        return examine(self.subject, probe, outcome, self.standard.notable, negligible)

    @cached_property
    def _sizes(self) -> dict[str, float]:
        """Of each result at an ordinary point."""
        pairs = zip(self.subject.results.names, self.subject(self.ordinary[0]).parts, strict=False)
        return {name: float(np.abs(part).max()) for name, part in pairs}

    def _is_edge(self, point: Point) -> bool:
        """Whether it is an ordinary batch of moderate numbers, with a zero, a tie or an end."""
        base, numbers, is_end = self.ordinary[0], list[float](), False
        for var, value in point.items():
            if not is_real(var):
                if value != base.get(var) and (var.axes or isinstance(value, Copies)):
                    return False
                continue
            own = [float(x) for x in entries(value)]
            gaps = [abs(x - end) for x in own for end in (0, *ends(var, point))]
            if np.shape(value) != np.shape(base.get(var, 0)) or max(map(abs, own)) > 10:
                return False
            if any(0 < gap < 1e-3 for gap in gaps):
                return False
            numbers, is_end = numbers + own, is_end or 0 in gaps
        return is_end or len(set(numbers)) < len(numbers)

    def _miss_at_edge(self, probe: Probe) -> Finding | None:
        """It must miss again where sums are exact, as E[x**2] - E[x]**2 of a constant does not."""
        reals = [var for var in probe.point if is_real(var) and var.axes]
        exact = {x: mapped(probe.point[x], lambda v, _: round(v * _GRID) / _GRID) for x in reals}
        misses = []
        for point in filter(is_valid, [probe.point, {**probe.point, **exact}]):
            found = self._findings(replace(probe, point=point, judged=True))[0]
            misses.append(next(filter(self._is_large, found), None))
            if misses[-1] is None:
                return None
        return misses[0]

    def _is_large(self, found: Finding, share: float = _GROSS) -> bool:
        if found.miss is None or not math.isfinite(wanted := float(found.miss.wanted)):
            return False
        size = max(abs(wanted), self._sizes[found.result])
        return not abs(found.miss.got - wanted) < share * size

    def _is_steady(self, probe: Probe, found: Finding) -> bool:
        """Noise from rounding changes with the inputs' last digits. A wrong formula does not."""
        assert found.miss is not None
        part = self._part(found)
        for seed in range(2):
            point = nudged(probe.point, probe.point, 2.0**-32, random.Random(seed))
            moved = outcome_at(self.subject, point) if is_valid(point) else None
            if isinstance(moved, Outcome):
                if not math.isclose(
                    moved.parts[part][found.miss.entry], found.miss.got, rel_tol=1e-4
                ):
                    return False
        return True

    def _reversed(self, probe: Probe) -> Iterator[Finding]:
        """Each entry is judged by its own size here, however small that is beside the others."""
        outcome = self._outcome(probe)
        if not isinstance(outcome, Outcome):
            return
        is_moderate = _is_moderate(probe.point)
        names, references = self.subject.results.names, self.references
        with references.limited():
            references.require(self.export, probe)
            for name, result, got in zip(names, self.export.results, outcome.parts, strict=False):
                expected = references.expected(result, probe)
                among = references.sample(result, self.export, probe, got)
                for k, true in zip(among, expected.rough(among), strict=True):
                    if not -math.inf < got[k] * np.sign(float(true)) < 0:
                        continue
                    miss = expected.miss(got, WRONG, among=[k])
                    if miss is None or references.on_kink(result, probe):
                        continue
                    sizes = abs(miss.got), abs(float(miss.wanted))
                    # Where the formula cancels, a small term that is absorbed can turn the sign.
                    is_mirrored = math.isclose(*sizes, rel_tol=1e-3) and (
                        is_moderate or expected.lost < 20
                    )
                    is_large = min(sizes) > self.standard.negligible * 1e5 * self._sizes[name]
                    found = finding_of(name, miss)
                    if is_mirrored or (is_large and is_moderate and expected.lost < 32):
                        if self._is_steady(probe, found):
                            yield found
                            break

    def _onset(self, probe: Probe, found: Finding) -> Onset | None:
        """For a large and steady miss. A search is dear, so there are few."""
        key = found.result, probe
        if key not in self._onsets:
            if len(self._onsets) >= _MOST_SEARCHES:
                return None
            if not self._departs(probe, found):
                return None
            if self.references.on_kink(self.export.results[self._part(found)], probe):
                return None  # the slope jumps there in the formula too
            size = self._sizes[found.result]
            start = onset(self.subject, self._part(found), probe.point, self.ordinary, size)
            # Where an input is absorbed or a part leaves the range, right code may jump too.
            is_sound = start and (
                start.is_clip
                or (_is_moderate(probe.point) and not self._out_of_range(probe, found))
            )
            self._onsets[key] = start if is_sound else None
        return self._onsets[key]

    def _departs(self, probe: Probe, found: Finding) -> bool:
        is_finite = found.miss is not None and math.isfinite(found.miss.got)
        return is_finite and self._is_large(found, _GROSS / 10) and self._is_steady(probe, found)

    def _out_of_range(self, probe: Probe, found: Finding) -> dict[str, str]:
        with contextlib.suppress(Unreliable), self.references.limited():
            result = self.export.results[self._part(found)]
            return out_of_range(self.references.oracle, result, probe.point)
        return {}

    def _faults(self, probe: Probe) -> Iterator[Fault]:
        outcome = self._outcome(probe)
        is_finite = isinstance(outcome, Outcome) and outcome.is_finite
        if is_finite and not probe.judged:
            return
        try:
            found, error = self._findings(probe)
        except Outside as reason:  # where a class is empty, though, any fallback is a fair choice
            if is_finite and not isinstance(reason, EmptyClass):
                yield Fault(
                    "returns a result", probe.phrase, f"the formula has none, since {reason}"
                )
        except (Undefined, Borderline):
            return
        except Unreliable as reason:
            yield Fault("not checked", probe.phrase, str(reason))
        else:
            for each in found:
                effect, detail = self._named(probe, each, error)
                yield Fault(effect, probe.phrase, each.text + detail, result=each.result)

    def _named(self, probe: Probe, found: Finding, error: float) -> tuple[str, str]:
        """What the miss is, and what more is known of it."""
        if probe.category is Category.SHAPE:
            is_wrong = found.effect == _INEXACT and error > _GROSS
            return (
                "is wrong" if is_wrong else found.effect,
                f", at {self.subject.describe(probe.point)}",
            )
        if found.miss is None:
            return found.effect, ""
        if self._departs(probe, found):
            starts = (x for (name, _), x in self._onsets.items() if name == found.result)
            start = self._onsets.get((found.result, probe))
            if start := start or next((x for x in starts if x and x.is_clip), None):
                return "is clipped" if start.is_clip else "leaves the formula", f"; {start}"
        if self.standard is WITH_EPSILON and self._is_due_to_epsilons(probe):
            return "is changed by its epsilon", ""
        if found.effect == _INEXACT and found.miss.got != 0:
            return found.effect, ""
        parts = self._out_of_range(probe, found)
        for kind in ("overflow", "underflow"):
            if kind in parts and found.effect == _INEXACT:
                return f"gives 0 by {kind}", f"; {parts[kind]}"
            if kind in parts:
                return found.effect, f"; {parts[kind]}, which {kind}s"
        return found.effect, ""

    def _in_float32(self, probe: Probe) -> Iterator[Fault]:
        """Only NaN and infinity count, and only where the inputs and the result are in range."""
        if not all(not x or 1e-13 < x < 1e10 for x in magnitudes(probe.point)):
            return
        subject, probe = (
            self.subject,
            replace(probe, point=SINGLE.rounded(probe.point), judged=False),
        )
        single = replace(subject, convention=replace(subject.convention, dtype=np.float32))
        outcome = outcome_at(single, probe.point) if is_valid(probe.point) else None
        if not isinstance(outcome, Outcome) or outcome.is_finite:
            return
        try:
            found, _ = examine(single, probe, outcome, WRONG, 0, SINGLE.huge)
        except (Undefined, Unreliable):
            return
        for each in found[:1]:
            yield Fault(f"{each.effect} in float32", probe.phrase, each.text, result=each.result)


def _is_moderate(point: Point) -> bool:
    """Whether no input is absorbed when it is added to an ordinary number, or absorbs one."""
    return all(not x or 1e-10 < x < 1e6 for x in magnitudes(point))
