"""The third check: run the rendered module, and hold it to the definitions."""

import sys
import types
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from derive.accuracy.arrays import arguments_at
from derive.accuracy.faults import Fault, summarised
from derive.accuracy.judge import CodeJudge, Returned
from derive.accuracy.plan import ORDINARY, Category, Probe
from derive.accuracy.precision import SINGLE
from derive.accuracy.references import References
from derive.codegen.backends.target import Route, Target
from derive.core.entries import Export
from derive.oracle.points import is_valid, lengths
from derive.verify.verifier import Verifier

_WAYS_OUT = (
    "If such input cannot occur, narrow that input's domain, and the code will refuse it. "
    "Otherwise give an equal formula that suits it, with by=[...], "
    "or state the value there with a Piecewise"
)


@dataclass
class Verdict:
    """How one generated function did."""

    function: str
    target: str
    points: int = 0
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)


def run_source(source: str, name: str) -> types.ModuleType:
    module = types.ModuleType(f"_generated_{name}")
    sys.modules[module.__name__] = module
    exec(compile(source, f"<generated {name}>", "exec"), vars(module))
    return module


def without_repeats(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """X_loss and X_loss_and_grad share a result, and one warning about it will do."""
    kept, reported = [], set[str]()
    for verdict in verdicts:
        kept.append(replace(verdict, warnings=[x for x in verdict.warnings if x not in reported]))
        reported.update(verdict.warnings)
    return kept


def _shapes(export: Export, probe: Probe) -> tuple[Any, ...]:
    values = arguments_at(export, probe.point).values()
    return tuple(x if isinstance(x, int) else np.shape(x) for x in values)


def _takes(route: Route, probe: Probe, first: Probe) -> bool:
    """A compiler starts afresh for each shape, so the lesser routes are spared most of those."""
    if not route.brief and not route.single:
        return True
    if lengths(probe.point) != lengths(first.point):
        return False
    return probe.category is Category.ORDINARY or not route.brief


class ArtifactCheck:
    """Holds rendered modules to reference values that all targets share."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier, self._references = verifier, References(verifier)

    def check(
        self, source: str, target: Target, exports: Iterable[Export] | None = None
    ) -> Iterator[Verdict]:
        """A verdict for each export, which does not depend on the others."""
        derivation = self.verifier.derivation
        try:
            module = run_source(source, derivation.name + target.suffix)
        except Exception as error:
            yield Verdict(derivation.name, target.name, failure=f"importing it raises {error!r}")
            return
        for export in derivation.exports.values() if exports is None else exports:
            probes = self._references.plan(export).probes
            if target.compiles_each_shape:
                probes = self._in_few_shapes(export, probes, target.compiles_slowly(module))
            yield self._verdict(export, target, target.routes(module, export), probes)

    def _in_few_shapes(self, export: Export, probes: list[Probe], fewest: bool) -> list[Probe]:
        """Those shaped like the first, which the sweeps are, or like one that shows more."""

        def is_worth_it(probe: Probe) -> bool:
            if probe.category is Category.SHAPE and not fewest:
                return not self._references.lacks_a_class(export, probe)
            return probe.category is Category.BRANCH or probe is probes[0]

        kept = {_shapes(export, probe) for probe in probes if is_worth_it(probe)}
        return [probe for probe in probes if _shapes(export, probe) in kept]

    def _verdict(
        self, export: Export, target: Target, routes: list[Route], probes: list[Probe]
    ) -> Verdict:
        verdict, confirmed = Verdict(export.name, target.name), False
        if (gaps := self._gaps(export)) and self.verifier.strict:
            verdict.failure = gaps[0]
            return verdict
        judge = CodeJudge(self._references, export, target.tolerance, target.tiny)
        faults: list[Fault] = []
        for probe in probes:
            taken = [route for route in routes if _takes(route, probe, probes[0])]
            counts, found = _tried(judge, taken, probe)
            verdict.points += counts and probe.judged
            confirmed |= counts and probe.category is Category.ORDINARY
            faults += found
            if any(fault.fails for fault in found):
                break
        if failed := [fault for fault in faults if fault.fails]:
            verdict.failure = _failure(failed[0])
        elif faults and self.verifier.strict:
            verdict.failure = str(faults[0])
        elif not confirmed:
            verdict.failure = "no ordinary point has a reference value; add one with d.example"
        if not (verdict.failure and self.verifier.strict):
            verdict.warnings = summarised(fault for fault in faults if not fault.fails)
        verdict.warnings += [] if verdict.failure else gaps
        return verdict

    def _gaps(self, export: Export) -> list[str]:
        """What is amiss with the export itself, whatever its code does."""
        gaps = [
            f"no test point reaches the branch where {way}; add one with d.example"
            for way in self._references.plan(export).unreached
        ]
        if (scores := self._references.ignores(export)) is not None:
            gaps.append(f"{export.results[0].name} does not depend on {scores}")
        return gaps


def _failure(fault: Fault) -> str:
    return fault.detail if fault.phrase == ORDINARY else f"{fault}. {_WAYS_OUT}"


def _tried(judge: CodeJudge, routes: list[Route], probe: Probe) -> tuple[bool, list[Fault]]:
    """Whether the point has a reference, and the faults of the first route that has any."""
    counts, found = False, list[Fault]()
    for route in routes:
        if route.single:
            found = _in_single(judge, route, routes[0], probe)
        else:
            known, found = judge.faults(probe, _outcome(route, judge.export, probe))
            counts |= known
        if found:
            return counts, [_on_route(fault, route) for fault in found]
    return counts, found


def _in_single(judge: CodeJudge, route: Route, plain: Route, probe: Probe) -> list[Fault]:
    """The plain route is judged already, so the oracle is asked only where the two differ."""
    if not SINGLE.covers(probe.point) or not is_valid(point := SINGLE.rounded(probe.point)):
        return []
    probe = replace(probe, point=point, precision=SINGLE, judged=True)
    single, double = (_outcome(each, judge.export, probe) for each in (route, plain))
    return [] if single.is_rounding_of(double) else judge.faults(probe, single)[1]


def _on_route(fault: Fault, route: Route) -> Fault:
    return replace(fault, detail=f"{route.name}, {fault.detail}") if route.name else fault


def _outcome(route: Route, export: Export, probe: Probe) -> Returned:
    arguments = arguments_at(export, probe.point, np.float32 if route.single else np.float64)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", RuntimeWarning)
            parts = [np.asarray(part, dtype=np.float64) for part in route.call(arguments)]
    except Exception as error:
        return Returned([], error)
    return Returned(parts, warning=str(caught[0].message) if caught else None)
