"""The third check: run the rendered module, and hold it to the definitions."""

import math
import sys
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from derive.accuracy.arrays import arguments_at, entries_of, shape_at
from derive.accuracy.expected import WRONG, NoSlope
from derive.accuracy.faults import Fault, effect_of, summarised
from derive.accuracy.plan import Category, Probe
from derive.accuracy.references import References
from derive.codegen.backends.target import Caller, Target
from derive.core.entries import Export
from derive.core.symbols import Quantity
from derive.oracle.compiler import Outside
from derive.oracle.reference import describe
from derive.oracle.rounding import Borderline
from derive.oracle.special import Undefined, Unreliable
from derive.oracle.tracing import BRANCHING

_REMAINDER = 1e-14
_CANCELLING_BITS = 20  # a formula that loses more may spoil ten digits by rounding alone


@dataclass
class Verdict:
    """How one generated function did."""

    function: str
    target: str
    points: int = 0
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Outcome:
    parts: list[np.ndarray]
    error: Exception | None = None
    warning: str | None = None

    @property
    def is_clean(self) -> bool:
        finite = all(np.isfinite(part).all() for part in self.parts)
        return finite and not self.error and not self.warning


def run_source(source: str, name: str) -> types.ModuleType:
    module = types.ModuleType(f"_generated_{name}")
    sys.modules[module.__name__] = module
    exec(compile(source, f"<generated {name}>", "exec"), vars(module))
    return module


def _in_few_shapes(export: Export, probes: list[Probe]) -> list[Probe]:
    """Those shaped like the first, which the sweeps are, or like one that reaches a branch."""

    def shapes(probe: Probe) -> tuple[Any, ...]:
        values = arguments_at(export, probe.point).values()
        return tuple(x if isinstance(x, int) else np.shape(x) for x in values)

    kept = {
        shapes(probes[0]),
        *(shapes(probe) for probe in probes if probe.category is Category.BRANCH),
    }
    return [probe for probe in probes if shapes(probe) in kept]


class ArtifactCheck(References):
    """Holds rendered modules to reference values that all targets share."""

    def check(self, source: str, target: Target) -> Iterator[Verdict]:
        derivation = self.verifier.derivation
        try:
            module = run_source(source, derivation.name + target.suffix)
        except Exception as error:
            yield Verdict(derivation.name, target.name, failure=f"importing it raises {error!r}")
            return
        reported: set[str] = set()  # X_loss and X_loss_and_grad share a result
        for export in derivation.exports.values():
            probes = self.plan(export).probes
            if target.compiles_slowly(module):
                probes = _in_few_shapes(export, probes)
            verdict = self._verdict(
                export, target, [route.call for route in target.routes(module, export)], probes
            )
            verdict.warnings = [text for text in verdict.warnings if text not in reported]
            reported.update(verdict.warnings)
            yield verdict

    def _verdict(
        self, export: Export, target: Target, functions: list[Caller], probes: list[Probe]
    ) -> Verdict:
        verdict, confirmed = Verdict(export.name, target.name), False
        if (gaps := self._gaps(export)) and self.verifier.strict:
            verdict.failure = gaps[0]
            return verdict
        faults: list[Fault] = []
        for probe in probes:
            arguments = arguments_at(export, probe.point)
            outcomes = [_outcome(function, arguments) for function in functions]
            if not probe.judged and all(outcome.is_clean for outcome in outcomes):
                continue
            counts, found = self._try(export, target, probe, outcomes)
            verdict.points += counts and probe.judged
            confirmed |= counts and probe.category is Category.ORDINARY
            if failed := [fault for fault in found if fault.fails or self.verifier.strict]:
                verdict.failure = (
                    failed[0].detail if probe.category is Category.ORDINARY else str(failed[0])
                )
                break
            faults += found
        verdict.warnings = summarised(faults)
        if not verdict.failure and not confirmed:
            verdict.failure = "no ordinary point has a reference value; add one with d.example"
        verdict.warnings += [] if verdict.failure else gaps
        return verdict

    def _gaps(self, export: Export) -> list[str]:
        """What is amiss with the export itself, whatever its code does."""
        gaps = [
            f"no test point reaches the branch where {way}; add one with d.example"
            for way in self.plan(export).unreached
        ]
        if (scores := self.ignores(export)) is not None:
            gaps.append(f"{export.results[0].name} does not depend on {scores}")
        return gaps

    def _try(
        self, export: Export, target: Target, probe: Probe, outcomes: list[_Outcome]
    ) -> tuple[bool, list[Fault]]:
        """Whether the point has a reference, and the faults of the first route that has any."""

        def judge() -> list[Fault]:
            self.require(export, probe)
            found = (list(self._faults(export, target, probe, each)) for each in outcomes)
            return next(filter(None, found), [])

        try:
            return True, self.resolving(probe, judge)
        except Outside as error:
            for outcome in outcomes:
                if not outcome.error and not any(np.isnan(part).any() for part in outcome.parts):
                    detail = f"it accepts {describe(probe.point)}, where {error}"
                    return False, [Fault("answers", probe.phrase, detail, fails=True)]
            return False, []
        except Undefined:
            return False, []
        except Unreliable as error:
            if isinstance(error, Borderline) and self.oracle.contains(
                export.results[0], *BRANCHING
            ):
                return False, []  # it lies on a kink
            detail = f"there is no reference at {describe(probe.point)}: {error}"
            return False, [Fault("not checked", probe.phrase, detail)]

    def _faults(
        self, export: Export, target: Target, probe: Probe, outcome: _Outcome
    ) -> Iterator[Fault]:
        at, is_plain = describe(probe.point), probe.category in (Category.ORDINARY, Category.BRANCH)
        if outcome.error:
            if self.may_refuse(export, probe) and isinstance(outcome.error, ValueError):
                raise Undefined("it is refused, as it may be")
            yield Fault("fails", probe.phrase, f"it raises {outcome.error!r} at {at}", is_plain)
            return
        for quantity, array in zip(export.results, outcome.parts, strict=False):
            places = self.expected(quantity, probe).places
            if array.size != math.prod(shape_at(places, probe.point)):
                detail = f"{quantity.name} has shape {array.shape} at {at}"
                yield Fault("fails", probe.phrase, detail, True, quantity.name)
                continue
            got = entries_of(array, places, probe.point)
            if fault := self._fault(quantity, export, target, probe, got):
                yield fault
        if outcome.warning and all(np.isfinite(part).all() for part in outcome.parts):
            yield Fault("warns", probe.phrase, f"it warns '{outcome.warning}' at {at}", is_plain)

    def _fault(
        self, quantity: Quantity, export: Export, target: Target, probe: Probe, got: np.ndarray
    ) -> Fault | None:
        expected, name = self.expected(quantity, probe), quantity.name
        if not probe.judged and np.isfinite(got).all():
            return None
        if self.on_kink(quantity, probe):  # any finite slope will do
            if np.isnan(got).any():
                place = expected.places[int(np.isnan(got).argmax())]
                detail = f"{name} is nan on a kink, at {describe(probe.point, place)}"
                return Fault("gives NaN", probe.phrase, detail, True, name)
            among = [int(k) for k in np.flatnonzero(np.isinf(got))[:2]]
        else:
            among = self.sample(quantity, export, probe, got)
        # With one sample, terms of size 1 may cancel exactly, and code may leave their rounding.
        options: dict[str, Any] = {
            "tiny": target.tiny,
            "at_zero": _REMAINDER * (probe.category is Category.SHAPE),
        }
        try:
            miss = expected.miss(got, target.tolerance, among=among, **options)
        except NoSlope:
            return None
        if miss is None:
            return None
        wrong = expected.miss(got, WRONG, overall=True, among=among, **options)
        miss = wrong or miss
        fails = probe.category is Category.ORDINARY
        if probe.category in (Category.BRANCH, Category.SHAPE):
            fails = expected.lost <= _CANCELLING_BITS or math.isnan(miss.got)
        detail = f"{name} is {miss} at {describe(probe.point, miss.place)}"
        effect = "is wrong" if fails and wrong and math.isfinite(miss.got) else effect_of(miss)
        return Fault(effect, probe.phrase, detail, fails and wrong is not None, name)


def _outcome(function: Caller, arguments: dict[str, Any]) -> _Outcome:
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", RuntimeWarning)
            parts = [np.asarray(part, dtype=np.float64) for part in function(arguments)]
    except Exception as error:
        return _Outcome([], error)
    return _Outcome(parts, warning=str(caught[0].message) if caught else None)
