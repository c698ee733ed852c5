"""Finds how a function wants to be called, judges it, and says what is wrong with it."""

import contextlib
import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from derive.accuracy.plan import Category, Probe
from derive.compare import judge
from derive.compare.callee import Callee
from derive.compare.causes import Diagnosis, Samples
from derive.compare.conventions import conventions
from derive.compare.extremes import Extremes
from derive.compare.forms import stable_form
from derive.compare.frameworks import framework_named
from derive.compare.onset import onset
from derive.compare.parts import out_of_range
from derive.compare.reading import Reading
from derive.compare.reference import Reference, Results
from derive.compare.report import AGREES, ComparisonReport
from derive.compare.signature import Binding, Unbindable, Wishes
from derive.compare.subject import Misbehaves, Subject
from derive.core.errors import DerivationError
from derive.oracle.copies import Copies
from derive.oracle.points import Point, lengths, ordinary_point
from derive.oracle.special import Undefined, Unreliable

_DIAGNOSIS_POINTS = 3
_MOST_ORDERS = 24
_NO_REFERENCE = "the export has a reference value at none of the test points"


class Comparison:
    def __init__(
        self, callee: Callee, reference: Reference, wishes: Wishes, framework: str | None
    ) -> None:
        self._reference, self._wishes = reference, wishes
        self._binding, self._reading = _bound(callee, reference, wishes)
        self._references = reference.references(self._binding.held)
        defined = filter(self._is_defined, reference.ordinary(self._binding.held))
        self._samples = list(itertools.islice(defined, _DIAGNOSIS_POINTS))
        if not self._samples:
            raise DerivationError(_NO_REFERENCE)
        self._first = self._samples[0]
        used, nearby = self._reading.libraries, self._reading.nearby
        names: list[str] = [
            name for group in (used, nearby) for name in ("torch", "jax") if name in group
        ]
        names.insert(len(used - {"numpy"}) if "numpy" in used else len(names), "numpy")
        names += ["torch"] * ("torch" in sys.modules)  # it may use methods of tensors alone
        self._frameworks = [framework] if framework else list(dict.fromkeys(names))

    def _is_defined(self, probe: Probe) -> bool:
        export = self._reference.export
        try:
            with self._references.limited():
                self._references.require(export, probe)
                return math.isfinite(
                    self._references.expected(export.results[0], probe).rough([0])[0]
                )
        except (Undefined, Unreliable):
            return False

    def report(self) -> ComparisonReport:
        """Without the names of the function and the export."""
        subjects = self._subjects(self._binding)
        subject = subjects[0]
        standard, trial = self._trial(subject)
        if trial.failure and trial.failure.verdict != "disagrees":
            causes = [*self._other_results(subject, trial)] or [*self._wrong_shape(subject)]
            causes += self._other_order(trial)
            causes = causes or self._local_causes(subject, trial)
            return self._with_forms(_report(subject, *trial.failure, causes=causes), subject, trial)
        incoming = judge.incoming_failure(subject, self._first.point)
        if incoming:
            return _report(subject, *incoming[0], causes=[incoming[1]])
        if causes := [*self._other_results(subject, trial)]:
            assert trial.failure is not None
            return _report(subject, *trial.failure, causes=causes)
        epsilons = " and ".join(self._reading.epsilons)
        is_off = bool(epsilons) and (trial.failure is not None or standard is judge.SINGLE)
        with self._reading.without_epsilons() if is_off else contextlib.nullcontext():
            pure = self._trial(subject)[1] if is_off else trial
            is_to_blame = not pure.failure and bool(trial.failure or pure.error < trial.error / 10)
            if is_off and pure.failure and trial.failed_at not in (None, pure.failed_at):
                # Without them it may lose digits elsewhere, which is no fault of the formula.
                is_to_blame = self._is_only_inexact(subject, standard, pure)
            found = None
            if pure.failure and pure.failure.verdict == "disagrees" and not is_to_blame:
                found = self._diagnosis(subjects, standard, pure.failed_at)
        if is_to_blame:
            return self._blame(subject, epsilons)
        if trial.failure is None:
            return self._agreement(subject, standard, trial, [])
        if is_off and pure.failure and pure.failure.verdict != "disagrees":
            found = self._diagnosis(subjects, standard, trial.failed_at)
        if not found:
            causes = [*self._other_order(trial)] or self._local_causes(subject, trial)
            return self._with_forms(_report(subject, *trial.failure, causes=causes), subject, trial)
        subject, causes = found
        return _report(subject, *(self._trial(subject)[1].failure or trial.failure), causes=causes)

    def _is_only_inexact(
        self, subject: Subject, standard: judge.Tolerances, trial: judge.Performance
    ) -> bool:
        """Whether it fails only where the formula, as it is written, cancels."""
        probe = Probe(Category.ORDINARY, "", trial.failed_at or {})
        expected = self._references.expected(subject.results.export.results[0], probe)
        expected.rough([0])
        return (
            expected.lost > 32
            and not judge.ordinary_trial(subject, self._samples, standard).failure
        )

    def _local_causes(self, subject: Subject, trial: judge.Performance) -> list[str]:
        """For a function that is right at some points: underflow, overflow, a clip or a branch."""
        if not trial.failed_in or trial.failed_at is None:
            return []
        part = subject.results.names.index(trial.failed_in)
        result = subject.results.export.results[part]
        parts = out_of_range(self._references.oracle, result, trial.failed_at)
        is_right_elsewhere = any(
            not judge.ordinary_trial(subject, [probe], judge.DOUBLE).failure
            for probe in self._samples
        )
        if parts and is_right_elsewhere:
            return [f"{kind}: {text}, which a float cannot hold" for kind, text in parts.items()]
        size = float(np.nanmax(np.abs(subject(self._first.point).parts[part]), initial=0))
        start = onset(subject, part, trial.failed_at, [x.point for x in self._samples], size)
        return [str(start)] if start else []

    def _with_forms(
        self, report: ComparisonReport, subject: Subject, trial: judge.Performance
    ) -> ComparisonReport:
        is_range = any(cause.startswith(("underflow", "overflow")) for cause in report.causes)
        return replace(
            report, stable_forms=self._forms(subject, {trial.failed_in} if is_range else set())
        )

    def _forms(self, subject: Subject, names: set[str]) -> list[str]:
        pairs = zip(subject.results.names, subject.results.export.results, strict=True)
        sheet = self._reference.verifier.sheet
        forms = ((name, stable_form(sheet, result)) for name, result in pairs if name in names)
        return [f"{name} = {form}" for name, form in forms if form]

    def _probes(self, subject: Subject, binding: bool) -> list[Probe]:
        probes = self._reference.probes(subject.results, self._binding.held, self._binding.takes)
        return [probe for probe in probes if judge.is_binding(subject, probe) == binding]

    def _blame(self, subject: Subject, epsilons: str) -> ComparisonReport:
        """For a function that is the formula but for these constants."""
        probes = [
            probe for probe in self._probes(subject, True) if probe.category is Category.ORDINARY
        ]
        trial = judge.ordinary_trial(subject, probes, judge.WITH_EPSILON)
        if trial.failure is None:
            warning = f"it is the formula only if {epsilons} is taken as 0"
            return self._agreement(subject, judge.WITH_EPSILON, trial, [warning])
        return _report(subject, *trial.failure, causes=[self._reading.epsilon_cause])

    def _subjects(self, binding: Binding, order: tuple[int, ...] = ()) -> list[Subject]:
        """The ways of calling the function that give numbers, the closest first.

        If none does, the one that got furthest.
        """
        fallbacks: list[tuple[int, Subject]] = []
        for framework in map(framework_named, self._frameworks):
            for group in conventions(framework, self._reference.export):
                found: list[tuple[list[float], Subject]] = []
                for convention in group:
                    subject = Subject(
                        binding, convention, self._reference.results, self._references, order
                    )
                    try:
                        subject = replace(subject, results=self._results_of(subject))
                        errors = judge.closeness(subject, self._first)
                    except Misbehaves as error:
                        if error.verdict == "hangs":
                            return [subject]
                        fallbacks.append((2 if error.returned is None else 1, subject))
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

    def _results_of(self, subject: Subject) -> Results:
        """Two arrays, where a loss was expected, are an objective for a booster."""
        try:
            subject(self._first.point)
        except Misbehaves as error:
            sizes = [array.size for array in error.returned or ()]
            if len(sizes) == 2 and min(sizes) > 1 and self._reference.objective:
                return self._reference.objective
            if error.verdict == "hangs":
                raise
        return subject.results

    def _trial(self, subject: Subject) -> tuple[judge.Tolerances, judge.Performance]:
        """Float32 is an excuse only if there is a sign of it."""
        probes = self._probes(subject, True)
        trial = judge.ordinary_trial(subject, probes, judge.DOUBLE)
        if trial.failure and trial.failure.verdict == "disagrees":
            if self._reading.mentions_float32 or subject(self._first.point).is_single:
                return judge.SINGLE, judge.ordinary_trial(subject, probes, judge.SINGLE)
        return judge.DOUBLE, trial

    def _diagnosis(
        self, subjects: list[Subject], standard: judge.Tolerances, failed_at: Point | None
    ) -> tuple[Subject, list[str]] | None:
        points, results = [probe.point for probe in self._samples], subjects[0].results
        if failed_at and failed_at not in points:
            last = results.export.results[-1]
            if not self._references.on_kink(last, Probe(Category.BRANCH, "", failed_at)):
                points += [failed_at] * (not any(isinstance(x, Copies) for x in failed_at.values()))
        candidates: list[tuple[Subject, Samples]] = []
        for subject in subjects:
            with contextlib.suppress(Misbehaves):
                samples = [(point, subject(point).parts) for point in points]
                first = samples[0][1][0]
                if subject.results == results and not any(
                    np.allclose(first, other[0][1][0]) for _, other in candidates
                ):
                    candidates.append((subject, samples))
        tolerance = 1e-8 if standard is judge.DOUBLE else 1e-4
        diagnosis = Diagnosis(self._references.oracle, results, tolerance)
        found = diagnosis.explain([samples for _, samples in candidates]) if candidates else None
        return (candidates[found[0]][0], found[1]) if found and found[1] else None

    def _wrong_shape(self, subject: Subject) -> Iterator[str]:
        try:
            subject(self._first.point)
            return
        except Misbehaves as error:
            arrays = error.returned or []
        sizes = lengths(self._first.point)
        for array, name, result in zip(
            arrays, subject.results.names, subject.results.export.results, strict=False
        ):
            shape = tuple(sizes[axis.base] for axis in result.dimensions)
            along = [axis.name for axis, size in sizes.items() if (size,) == array.shape]
            if not shape and array.size > 1:
                (true,) = self._references.expected(result, self._first).rough([0])
                for word, total in (("mean", array.mean()), ("sum", array.sum())):
                    if math.isclose(total, true, rel_tol=1e-5):
                        yield f"the last reduction is missing: the {word} of these is the {name}"
            elif len(shape) > 1 and array.shape == shape[::-1] != shape:
                yield f"the {name} is transposed (a wrong axis)"
            elif len(shape) == 1 and along and array.shape != shape:
                yield f"the {name} runs along {along[0]} (a wrong axis)"

    def _other_results(self, subject: Subject, trial: judge.Performance) -> Iterator[str]:
        """The right results may come in another order."""
        names = subject.results.names
        if trial.failure is None or trial.failure.verdict not in ("disagrees", "wrong shape"):
            return
        if subject.results.is_optional:
            return
        for order in itertools.islice(itertools.permutations(range(len(names))), 1, _MOST_ORDERS):
            other, *_ = self._subjects(self._binding, order)
            if not judge.ordinary_trial(other, self._samples, judge.DOUBLE).failure:
                if judge.ordinary_trial(
                    replace(other, order=()), self._samples, judge.DOUBLE
                ).failure:
                    theirs = ", ".join(names[order.index(k)] for k in range(len(names)))
                    yield f"the results are in another order: ({theirs}), not ({', '.join(names)})"
                return

    def _other_order(self, trial: judge.Performance) -> Iterator[str]:
        """Where only their order matched inputs to parameters, another order may agree."""
        guessed = self._binding.guessed
        orders = itertools.permutations(name for _, name in guessed)
        is_stuck = trial.failure is not None and trial.failure.verdict == "hangs"
        for order in itertools.islice(orders, 1, 1 if is_stuck else _MOST_ORDERS):
            bind = dict(zip((parameter for parameter, _ in guessed), order, strict=True))
            wishes = replace(self._wishes, bind={**self._wishes.bind, **bind})
            subject, *_ = self._subjects(_bound(self._binding.callee, self._reference, wishes)[0])
            if not judge.ordinary_trial(subject, self._samples, judge.DOUBLE).failure:
                options = " ".join(f"--bind {key}={name}" for key, name in bind.items())
                yield f"the arguments are taken in another order; it agrees with {options}"
                return

    def _agreement(
        self,
        subject: Subject,
        standard: judge.Tolerances,
        trial: judge.Performance,
        warnings: list[str],
    ) -> ComparisonReport:
        if not trial.points:
            raise DerivationError(_NO_REFERENCE)
        outcome, results = subject(self._first.point), subject.results
        names = results.names[: len(outcome.parts)]
        checked = " and ".join(names) + " (by autodiff)" * outcome.by_autodiff
        checked += " of the summed loss" * (results is not self._reference.results)
        digits = min(15, math.floor(-math.log10(min(trial.error, 1) or 1e-15)))
        detail = f"{checked}: at least {digits} digits at {trial.points} ordinary points"
        if len(names) < len(results.names) and not results.is_optional:
            missing = "no gradient" if len(names) == 1 else f"no {results.names[len(names)]}"
            detail += f"; it returns {missing}, so none was checked"
        if standard is judge.SINGLE:
            warnings.append("it computes in float32, so a smaller slip would go unseen")
        warnings += [f"{fault.effect} at {fault.phrase}: {fault.detail}" for fault in trial.faults]
        warnings += [
            f"no test point reaches the branch where {way}; add one with d.example"
            for way in self._references.plan(results.export).unreached
        ]
        extremes = Extremes(subject, self._reading, standard, [x.point for x in self._samples])
        outlook = extremes.judged(self._probes(subject, False))
        if outlook.failure:
            return _report(subject, *outlook.failure, causes=outlook.causes)
        forms = self._forms(subject, outlook.inexact | {fault.result for fault in trial.faults})
        warnings += outlook.warnings
        return _report(subject, AGREES, detail, None, warnings=warnings, stable_forms=forms)


def _bound(callee: Callee, reference: Reference, wishes: Wishes) -> tuple[Binding, Reading]:
    def attempt(callee: Callee) -> tuple[Binding, Reading]:
        reading = Reading(callee)
        return Binding(callee, reference.export, wishes, "get_label" in reading.words), reading

    with contextlib.suppress(DerivationError):
        if not (found := attempt(callee))[0].is_stretched:
            return found
    with contextlib.suppress(Unbindable):
        if made := _as_factory(callee, reference, wishes):
            return attempt(made)
    return attempt(callee)


def _as_factory(callee: Callee, reference: Reference, wishes: Wishes) -> Callee | None:
    """If it takes the scalars and returns the function to call, as objectives are often made."""
    export = reference.export
    scalars = replace(export, arguments=tuple(var for var in export.arguments if not var.axes))
    if callee.maker or scalars == export:
        return None
    names = {parameter.name for parameter in callee.parameters or ()}
    own = Wishes(*({k: x for k, x in each.items() if k in names} for each in vars(wishes).values()))
    values = {var.name: x for var, x in ordinary_point(scalars.arguments, 0).items()}
    try:
        binding = Binding(callee, scalars, own, is_partial=True)
        made = binding.call(
            dict.fromkeys((f.name for f in export.floors), 0.0) | values, lambda x: x
        )
    except Exception:
        return None
    return Callee(callee.name, made, callee.function) if callable(made) else None


def _report(
    subject: Subject, verdict: str, detail: str, at: str | None, **lists: list[str]
) -> ComparisonReport:
    call = f"{subject.binding} with {subject.convention}"
    return ComparisonReport("", "", call, verdict, detail, at, **lists)
