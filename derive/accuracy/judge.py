"""Says what is amiss with the results of generated code at one point, and whether that fails."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from derive.accuracy.arrays import entries_of, shape_at
from derive.accuracy.expected import WRONG, Miss, NoSlope
from derive.accuracy.faults import Fault, effect_of
from derive.accuracy.plan import Category, Probe
from derive.accuracy.precision import DOUBLE, SINGLE
from derive.accuracy.references import References
from derive.core.entries import Export
from derive.core.symbols import Quantity
from derive.oracle.compiler import Outside
from derive.oracle.matrices import NoLogarithm
from derive.oracle.reference import describe
from derive.oracle.rounding import Borderline
from derive.oracle.special import Undefined, Unreliable
from derive.oracle.tracing import BRANCHING

_REMAINDER = 1e-14
_CANCELLING_BITS = 20  # a formula that loses more may spoil ten digits by rounding alone
_PLAIN = (Category.ORDINARY, Category.BRANCH)
# Some hardware takes subnormal numbers for zero, which shows in results up to this size.
_SINGLE_TINY = SINGLE.tiny / SINGLE.eps
_SINGLE_UNITS = 200
_BESIDE_PADDING = 1e-7  # of the largest entry: what is left of 16 digits beside a 1e9


@dataclass(frozen=True)
class Returned:
    """What one call gave."""

    parts: list[np.ndarray]
    error: Exception | None = None
    warning: str | None = None

    @property
    def is_finite(self) -> bool:
        return not self.error and all(np.isfinite(part).all() for part in self.parts)

    def is_rounding_of(self, double: "Returned") -> bool:
        """Whether these results, in float32, say no more than those in float64."""
        if self.error or double.error:
            return type(self.error) is type(double.error)
        with np.errstate(all="ignore"):
            pairs = zip(self.parts, double.parts, strict=False)
            return not self.warning and all(_is_rounding(*pair) for pair in pairs)


def _is_rounding(single: np.ndarray, double: np.ndarray) -> bool:
    rounded, share = double.astype(np.float32), _SINGLE_UNITS * SINGLE.eps
    floor = share * min(np.abs(double).max(), 1) + _SINGLE_TINY
    return single.shape == double.shape and np.allclose(single, rounded, share, floor)


@dataclass(frozen=True)
class CodeJudge:
    """Up to `tolerance` units of error, or an absolute error of `tiny`, go without a warning.

    Quadrature promises nine digits, and is held to about ten.
    """

    references: References
    export: Export
    tolerance: float
    tiny: float

    @cached_property
    def _is_numerical(self) -> bool:
        return self.references.is_numerical(*self.export.results)

    def faults(self, probe: Probe, returned: Returned) -> tuple[bool, list[Fault]]:
        """Whether the point has a reference, and the faults there."""
        if not probe.judged and returned.is_finite and not returned.warning:
            return False, []

        def judge() -> list[Fault]:
            self.references.require(self.export, probe)
            return list(self._faults(probe, returned))

        try:
            return True, self.references.resolving(probe, judge)
        except NoLogarithm:
            return False, []
        except Outside as error:
            if returned.error or any(np.isnan(part).any() for part in returned.parts):
                return False, []
            detail = f"it accepts {describe(probe.point)}, where {error}"
            return False, [Fault("answers", probe.phrase, detail, fails=True)]
        except Undefined:
            return False, []
        except Unreliable as error:
            branches = self.references.oracle.contains(self.export.results[0], *BRANCHING)
            if isinstance(error, Borderline) and branches:
                return False, []  # it lies on a kink
            detail = f"there is no reference at {describe(probe.point)}: {error}"
            return False, [Fault("not checked", probe.phrase, detail)]

    def _faults(self, probe: Probe, returned: Returned) -> Iterator[Fault]:
        at, is_plain = partial(describe, probe.point), probe.category in _PLAIN
        if returned.error:
            is_refusal = isinstance(returned.error, ValueError)
            if self.references.may_refuse(self.export, probe) and is_refusal:
                raise Undefined("it is refused, as it may be")
            if is_refusal and not is_plain and self._is_numerical:
                detail = f"quadrature cannot vouch for nine digits at {at()}"
                yield Fault("refuses", probe.phrase, detail)
                return
            fails = self._must_answer(probe) or is_plain
            yield Fault("fails", probe.phrase, f"it raises {returned.error!r} at {at()}", fails)
            return
        for quantity, array in zip(self.export.results, returned.parts, strict=False):
            places = self.references.expected(quantity, probe).places
            if array.size != math.prod(shape_at(places, probe.point)):
                detail = f"{quantity.name} has shape {array.shape} at {at()}"
                yield Fault("fails", probe.phrase, detail, True, quantity.name)
            elif fault := self._fault(quantity, probe, entries_of(array, places, probe.point)):
                yield fault
        if returned.warning and returned.is_finite:
            yield Fault("warns", probe.phrase, f"it warns '{returned.warning}' at {at()}", is_plain)

    def _must_answer(self, probe: Probe) -> bool:
        """Whether all results must be finite. Raises Undefined if an entry has no value."""
        if not probe.precision.covers(probe.point):
            return False
        references = (self.references.expected(result, probe) for result in self.export.results)
        return not any(probe.precision.is_near_the_ends(probe.point, x.values) for x in references)

    def _fault(self, quantity: Quantity, probe: Probe, got: np.ndarray) -> Fault | None:
        if not probe.judged and np.isfinite(got).all():
            return None
        references, name = self.references, quantity.name
        expected = references.expected(quantity, probe)
        among = references.sample(quantity, self.export, probe, got)
        if probe.category is Category.BRANCH and references.on_kink(quantity, probe):
            return self._on_kink(quantity, probe, got)
        is_double = probe.precision is DOUBLE
        # With one sample, terms of size 1 may cancel exactly, and code may leave their rounding.
        at_zero = _REMAINDER * (probe.category is Category.SHAPE)
        missed = partial(expected.miss, got, tiny=self._negligible(probe, got), at_zero=at_zero)
        tolerance = WRONG if is_double and self._is_numerical else self.tolerance
        gross = _where_defined(partial(expected.gross_miss, got), among)
        miss = gross or _where_defined(partial(missed, tolerance), among)
        if (miss or np.isnan(got).any()) and references.on_kink(quantity, probe):
            return self._on_kink(quantity, probe, got)
        if miss is None:
            return None
        wrong = gross if gross and self._is_wrong(gross, probe) else None
        if is_double and not wrong and self._needs_ten_digits(probe, miss, expected.lost):
            wrong = _where_defined(partial(missed, WRONG, overall=True), among)
        miss = wrong or miss
        effect = "is wrong" if wrong and math.isfinite(miss.got) else effect_of(miss)
        detail = f"{name} is {miss} at {describe(probe.point, miss.place)}"
        return Fault(effect, probe.phrase, detail, wrong is not None, name)

    def _negligible(self, probe: Probe, got: np.ndarray) -> float:
        """An absolute error that gets no warning."""
        largest = float(np.abs(got[np.isfinite(got)]).max(initial=0))
        if probe.precision is SINGLE:
            return max(_SINGLE_TINY, _SINGLE_UNITS * SINGLE.eps * largest)
        return max(self.tiny, _BESIDE_PADDING * largest * (probe.category is Category.PADDING))

    def _on_kink(self, quantity: Quantity, probe: Probe, got: np.ndarray) -> Fault | None:
        """Any finite slope will do."""
        expected, name = self.references.expected(quantity, probe), quantity.name
        if np.isnan(got).any():
            place = expected.places[int(np.isnan(got).argmax())]
            detail = f"{name} is nan on a kink, at {describe(probe.point, place)}"
            return Fault("gives NaN", probe.phrase, detail, True, name)
        infinite = [int(k) for k in np.flatnonzero(np.isinf(got))[:2]]
        if (miss := _where_defined(partial(expected.gross_miss, got), infinite)) is None:
            return None
        detail = f"{name} is {miss} at {describe(probe.point, miss.place)}"
        return Fault(effect_of(miss), probe.phrase, detail, self._is_wrong(miss, probe), name)

    def _is_wrong(self, gross: Miss, probe: Probe) -> bool:
        precision = probe.precision
        if not precision.covers(probe.point) or abs(gross.wanted) > precision.huge:
            return False
        overflown = [] if math.isfinite(gross.got) else [gross.wanted]
        return not precision.is_near_the_ends(probe.point, overflown)

    @staticmethod
    def _needs_ten_digits(probe: Probe, miss: Miss, lost: int) -> bool:
        """Nothing is extreme there, so even a small error shows a fault of the generator."""
        if probe.category in (Category.BRANCH, Category.SHAPE):
            return lost <= _CANCELLING_BITS or math.isnan(miss.got)
        return probe.category is Category.ORDINARY


def _where_defined(missed: Callable[..., Miss | None], among: list[int]) -> Miss | None:
    """An entry that has no slope, as w ln w at 0 has none, does not excuse the others."""
    with contextlib.suppress(NoSlope):
        return missed(among=among)
    for entry in among if len(among) > 1 else ():
        with contextlib.suppress(NoSlope):
            if miss := missed(among=[entry]):
                return miss
    return None
