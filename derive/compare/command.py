"""`derive compare`."""

import contextlib
import math
import time
from dataclasses import replace

import numpy as np

from derive.compare import judge
from derive.compare.causes import Diagnosis, Samples
from derive.compare.frameworks import Framework, framework_named
from derive.compare.reference import Reference
from derive.compare.report import AGREES, Report
from derive.compare.signature import Binding
from derive.compare.source import Source
from derive.compare.subject import Misbehaves, Subject, conventions
from derive.core.errors import DerivationError
from derive.core.policy import DEFAULT, Policy
from derive.oracle.points import Point
from derive.oracle.special import Undefined, Unreliable

_DIAGNOSIS_POINTS = 3
_SECONDS_FOR_EXTREMES = 60


def run(
    function: str, export: str, framework: str | None, as_json: bool, policy: Policy = DEFAULT
) -> int:
    """Print the report. The status is 0 if the function agrees, and else 1."""
    report = compare(function, export, framework, policy)
    print(report.as_json() if as_json else report.as_text())
    return 0 if report.verdict == AGREES and not (policy.strict and report.warnings) else 1


def compare(
    function: str, export: str, framework: str | None = None, policy: Policy = DEFAULT
) -> Report:
    source, reference = Source(function), Reference(export, policy)
    with source.surroundings(), contextlib.ExitStack() as stack:
        frameworks: dict[str, Framework] = {}

        def prepare(name: str) -> None:
            if name not in frameworks:
                frameworks[name] = framework_named(name)
                stack.enter_context(frameworks[name].in_float64())

        # Before the file runs, so that its constants are made in float64 too.
        for name in source.imported():
            with contextlib.suppress(DerivationError):  # the import may be an optional one
                prepare(name)
        comparison = _Comparison(source, reference, function, export)
        used = source.libraries_of(comparison.function)
        names = [name for name in ("torch", "jax", "numpy") if name in used] + list(frameworks)
        names = [framework] if framework else list(dict.fromkeys(names))
        for name in names:
            prepare(name)
        return comparison.report([frameworks[name] for name in names])


class _Comparison:
    def __init__(self, source: Source, reference: Reference, *titles: str) -> None:
        self._source, self._reference, self._titles = source, reference, titles
        self.function = source.function()
        self._binding = Binding(self.function, source.name, reference.export)
        points = list(reference.points(self._binding.takes))
        self._ordinary = [point for where, point in points if where is None]
        self._extreme = [(where, point) for where, point in points if where is not None]
        defined = (point for point in self._ordinary if self._is_defined(point))
        first = next(defined, None)
        self._first = _no_reference() if first is None else first

    def _is_defined(self, point: Point) -> bool:
        try:
            return all(map(math.isfinite, self._reference.expected(point, 1)[0].values))
        except (Undefined, Unreliable):
            return False

    def report(self, frameworks: list[Framework]) -> Report:
        subjects = self._subjects(frameworks)
        subject = subjects[0]
        standard, trial = self._trial(subject)
        if trial.failure and trial.failure.verdict != "disagrees":
            return self._report(subject, *trial.failure)
        epsilons = " and ".join(self._source.epsilons())
        is_off = trial.failure or standard is judge.SINGLE
        bare = self._without_epsilons(subjects) if epsilons and is_off else None
        if bare and (pure := self._trial(bare[0])[1]).failure is None:
            if trial.failure or pure.error < trial.error / 10:
                return self._blame(subject, epsilons)
        if trial.failure is None:
            return self._agreement(subject, standard, trial, [])
        causes: list[str] = []
        if found := self._diagnosis(bare or subjects, standard, trial.failed_at or self._first):
            subject, causes = subjects[found[0]], found[1]
            trial = self._trial(subject)[1]
        assert trial.failure is not None
        return self._report(subject, *trial.failure, causes=causes)

    def _blame(self, subject: Subject, epsilons: str) -> Report:
        """For a function that is the formula but for these constants."""
        trial = judge.ordinary_trial(subject, self._ordinary, judge.WITH_EPSILON)
        if trial.failure is None:
            warning = f"it is the formula only if {epsilons} is taken as 0"
            return self._agreement(subject, judge.WITH_EPSILON, trial, [warning])
        cause = f"{epsilons} changes the result; with 0 there, it agrees"
        return self._report(subject, *trial.failure, causes=[cause])

    def _subjects(self, frameworks: list[Framework]) -> list[Subject]:
        """The ways of calling the function that give numbers, the closest first.

        If none does, the one that got furthest.
        """
        fallbacks: list[tuple[int, Subject]] = []
        for framework in frameworks:
            for group in conventions(framework, self._reference):
                found: list[tuple[list[float], Subject]] = []
                for convention in group:
                    subject = Subject(
                        self._source, self.function, self._binding, self._reference, convention
                    )
                    try:
                        errors = self._errors(subject)
                    except Misbehaves as error:
                        if error.verdict == "hangs":
                            return [subject]
                        fallbacks.append((1 if error.returned else 2, subject))
                        continue
                    if math.isinf(errors[0]):
                        fallbacks.append((0, subject))
                    else:
                        found.append((errors, subject))
                if found:
                    return [subject for _, subject in sorted(found, key=lambda pair: pair[0])]
            if min(rank for rank, _ in fallbacks) < 2:
                break  # it runs in this framework, so another would only hide the fault
        return [min(fallbacks, key=lambda pair: pair[0])[1]]

    def _errors(self, subject: Subject) -> list[float]:
        """Each result's error at the first point. Those that are only rounding count as equal."""
        parts = subject(self._first).parts
        try:
            wanted = self._reference.expected(self._first, len(parts))
        except (Undefined, Unreliable):
            wanted = self._reference.expected(self._first, 1)
        return [round(error, 12) for error in map(judge.relative_error, parts, wanted)]

    def _trial(self, subject: Subject) -> tuple[judge.Standard, judge.Trial]:
        """Float32 is an excuse only if there is a sign of it."""
        trial = judge.ordinary_trial(subject, self._ordinary, judge.DOUBLE)
        if trial.failure and trial.failure.verdict == "disagrees":
            if self._source.mentions_float32() or subject(self._first).is_single:
                return judge.SINGLE, judge.ordinary_trial(subject, self._ordinary, judge.SINGLE)
        return judge.DOUBLE, trial

    def _without_epsilons(self, subjects: list[Subject]) -> list[Subject] | None:
        """The same function with 0 for its small constants, if it still runs."""
        try:
            function = self._source.function(without_epsilons=True)
            bare = [replace(subject, function=function) for subject in subjects]
            return bare if math.isfinite(self._errors(bare[0])[0]) else None
        except (DerivationError, Misbehaves):
            return None

    def _diagnosis(
        self, subjects: list[Subject], standard: judge.Standard, failed_at: Point
    ) -> tuple[int, list[str]] | None:
        points = [p for p in self._ordinary[:_DIAGNOSIS_POINTS] if self._is_defined(p)]
        points += [] if failed_at in points else [failed_at]
        candidates: dict[int, Samples] = {}
        for k, subject in enumerate(subjects):
            with contextlib.suppress(Misbehaves):
                samples = [(point, subject(point).parts) for point in points]
                if not any(np.allclose(samples[0][1][0], s[0][1][0]) for s in candidates.values()):
                    candidates[k] = samples
        diagnosis = Diagnosis(self._reference, 1e-8 if standard is judge.DOUBLE else 1e-4)
        found = diagnosis.explain(list(candidates.values()))
        return (list(candidates)[found[0]], found[1]) if found and found[1] else None

    def _agreement(
        self, subject: Subject, standard: judge.Standard, trial: judge.Trial, warnings: list[str]
    ) -> Report:
        if not trial.points:
            _no_reference()
        outcome = subject(self._first)
        names = self._reference.names[: len(outcome.parts)]
        checked = " and ".join(names) + " (by autodiff)" * outcome.by_autodiff
        digits = min(15, math.floor(-math.log10(trial.error or 1e-15)))
        detail = f"{checked}: at least {max(digits, 0)} digits at {trial.points} ordinary points"
        if len(names) < len(self._reference.names):
            detail += "; it returns no gradient, so none was checked"
        if standard is judge.SINGLE:
            warnings.append("it computes in float32, so a smaller slip would go unseen")
        warnings += trial.warnings
        end = time.monotonic() + _SECONDS_FOR_EXTREMES
        for done, (where, point) in enumerate(self._extreme):
            if time.monotonic() > end:
                left = len(self._extreme) - done
                warnings.append(f"not checked at {left} extreme points, for lack of time")
                break
            if warning := judge.extreme_warning(subject, where, point, standard):
                warnings.append(warning)
        return self._report(subject, AGREES, detail, None, warnings=warnings)

    def _report(
        self, subject: Subject, verdict: str, detail: str, at: str | None, **lists: list[str]
    ) -> Report:
        function, export = self._titles
        call = f"{self._binding} with {subject.convention}"
        return Report(function, export, call, verdict, detail, at, **lists)


def _no_reference() -> Point:
    raise DerivationError("the export has a reference value at none of the test points")
