"""Holds one way of calling the function to the reference, point by point."""

import math
import sys
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import sympy as sp

from derive.accuracy.expected import EPS, WRONG, Miss, NoSlope
from derive.accuracy.faults import Fault, effect_of
from derive.accuracy.plan import Category, Probe
from derive.accuracy.precision import magnitudes
from derive.compare.kinks import stray
from derive.compare.report import Failure
from derive.compare.subject import Misbehaves, Outcome, Subject
from derive.core.symbols import Quantity
from derive.functions import Phi, phi, sigmoid
from derive.oracle.copies import Copies
from derive.oracle.frame import Place
from derive.oracle.points import Point
from derive.oracle.rounding import Borderline
from derive.oracle.special import Undefined, Unreliable

_CANCELLING_BITS = 16
_SATURATING = (sp.exp, sp.tanh, sp.cosh, sp.sinh, sp.erf, sp.erfc, Phi, phi, sigmoid)
_INCOMING = -2.5


@dataclass(frozen=True)
class Tolerances:
    """Errors in units of float64's rounding times the conditioning."""

    wrong: float  # at an ordinary point, more than this is a wrong formula
    notable: float  # at an extreme point, more than this is worth a warning
    # An absolute error this small is what a right formula gets by cancelling against 1.
    negligible: float
    # Where up to two points may be this far off, since float32 has few digits to lose.
    rare: float = 0


DOUBLE = Tolerances(WRONG, 1e4, 1e-14)
SINGLE = Tolerances(1e-5 / EPS, 1e-3 / EPS, 3e-7, rare=1e-2 / EPS)
WITH_EPSILON = Tolerances(1e-3 / EPS, 1e-3 / EPS, 1e-14, rare=1e-2 / EPS)


@dataclass
class Performance:
    """How the function did at the points where it must be right."""

    failure: Failure | None = None
    failed_at: Point | None = None
    failed_in: str = ""  # the result's name
    points: int = 0
    error: float = 0  # the largest, relative to the largest entry of its result
    faults: list[Fault] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    result: str
    effect: str
    text: str
    units: float = math.inf
    miss: Miss | None = None
    cancels: bool = False  # whether the formula as written would lose as much


def is_binding(subject: Subject, probe: Probe) -> bool:
    """Whether a miss there is a wrong formula: no right one is likely to lose its digits."""
    if probe.category is not Category.BRANCH:
        return probe.category is Category.ORDINARY
    value = subject.results.export.results[0]
    largest = 10 if subject.references.oracle.contains(value, *_SATURATING) else 1e9
    return all(not x or 1e-9 < x < largest for x in magnitudes(probe.point))


def ordinary_trial(subject: Subject, probes: list[Probe], standard: Tolerances) -> Performance:
    trial, excused = Performance(), 0
    for probe in probes:
        outcome, at = outcome_at(subject, probe.point), subject.describe(probe.point)
        try:
            found, error = examine(subject, probe, outcome, standard.wrong, standard.negligible)
        except (Undefined, Borderline):
            continue
        except Unreliable as problem:
            trial.faults.append(Fault("not checked", at, str(problem)))
            continue
        if isinstance(outcome, Misbehaves) and found:
            if probe.category is Category.ORDINARY or outcome.verdict == "hangs":
                return Performance(Failure(outcome.verdict, f"it {outcome}", at), probe.point)
        elif not all(each.cancels for each in found) and (
            found[0].units > standard.rare or (excused := excused + 1) > 2
        ):
            verdict = "returns NaN" if found[0].effect == "gives NaN" else "disagrees"
            return Performance(Failure(verdict, found[0].text, at), probe.point, found[0].result)
        trial.faults += [
            Fault(each.effect, at, each.text, result=each.result) for each in found[:1]
        ]
        trial.points += isinstance(outcome, Outcome)
        trial.error = max(trial.error, error)
    return trial


def closeness(subject: Subject, probe: Probe) -> list[float]:
    """Each result's relative error. Those that are only rounding count as equal."""
    parts, errors = subject(probe.point).parts, []
    for result, got in zip(subject.results.export.results, parts, strict=False):
        among = list(range(len(got)))[:: len(got) // 8 + 1]
        try:
            with subject.references.limited():
                true = subject.references.expected(result, probe).rough(among)
        except (Undefined, Unreliable):
            break
        errors.append(round(_relative_error(got[among], true), 12))
    return errors or [math.inf]


def incoming_failure(subject: Subject, point: Point) -> tuple[Failure, str] | None:
    """Whether the gradient fails to follow a factor on the loss, and the cause."""
    plain, scaled = outcome_at(subject, point), outcome_at(subject, point, _INCOMING)
    if not isinstance(plain, Outcome) or not isinstance(scaled, Outcome) or not plain.by_autodiff:
        return None
    if not np.array_equal(plain.parts[0], scaled.parts[0]):  # it draws random numbers
        return None
    pairs = zip(subject.results.names, plain.parts, scaled.parts, strict=False)
    for name, once, got in list(pairs)[1:]:
        errors = np.abs(got - _INCOMING * once)
        if errors.max() > 1e-4 * np.abs(once).max():
            k = int(errors.argmax())
            detail = (
                f"with an incoming gradient of {_INCOMING}, an entry of the {name} is "
                f"{got[k]:.6g}; with one of 1, it is {once[k]:.6g}"
            )
            how = "ignores" if np.allclose(got, once, 1e-4, 0) else "is not proportional to"
            cause = f"the backward pass {how} the incoming gradient"
            return Failure("disagrees", detail, subject.describe(point)), cause
    return None


def outcome_at(subject: Subject, point: Point, incoming: float = 1.0) -> Outcome | Misbehaves:
    try:
        return subject(point, incoming)
    except Misbehaves as error:
        return error


def examine(
    subject: Subject,
    probe: Probe,
    outcome: Outcome | Misbehaves,
    units: float,
    negligible: float,
    largest: float = sys.float_info.max,
) -> tuple[list[Finding], float]:
    """What is amiss with each result, and the largest relative error away from kinks."""
    references, export = subject.references, subject.results.export

    def work() -> tuple[list[Finding], float]:
        references.require(export, probe)
        if isinstance(outcome, Misbehaves):
            if references.may_refuse(replace(export, results=export.results[:1]), probe):
                references.expected(export.results[0], probe).rough([0])
                return [], 0
            return [Finding("", "fails", f"it {outcome}")], 0
        found, worst = [], 0.0
        for name, result, got in zip(
            subject.results.names, export.results, outcome.parts, strict=False
        ):
            among = references.sample(result, export, probe, got)
            if probe.judged:
                among = list(dict.fromkeys([*among, int(np.abs(np.nan_to_num(got)).argmax())]))
            if not among:
                continue
            kink = partial(_on_kink, subject, probe, name, result, got, among, units)
            is_plain = probe.category in (Category.ORDINARY, Category.BRANCH)
            if is_plain and references.on_kink(result, probe):
                found += kink()
                continue
            expected = references.expected(result, probe)
            true = expected.rough(among)
            if not np.isfinite(got).all() and any(largest < abs(x) for x in true):
                break  # it is out of range, and so may be what follows from it
            worst = max(worst, _relative_error(got[among], true, negligible))
            if all(abs(x - y) <= negligible for x, y in zip(got[among], true, strict=True)):
                continue
            try:
                miss = expected.miss(got, units, overall=True, among=among)
            except NoSlope:
                found += _nan_on_kink(name, got, expected.places)
                continue
            if miss and references.on_kink(result, probe):
                found += kink()
            elif miss:
                most = min(2.0 ** min(expected.lost + 4, 99), 1e-3 / EPS)
                cancels = expected.lost > _CANCELLING_BITS and miss.units < most
                found.append(replace(finding_of(name, miss), cancels=cancels))
        return found, worst

    return references.resolving(probe, work)


def _on_kink(
    subject: Subject,
    probe: Probe,
    name: str,
    slope: Quantity,
    got: np.ndarray,
    among: list[int],
    units: float,
) -> list[Finding]:
    places = subject.references.expected(slope, probe).places
    if np.isnan(got).any() or any(isinstance(x, Copies) for x in probe.point.values()):
        return _nan_on_kink(name, got, places)
    judged = [(places[k], float(got[k])) for k in among]
    found = stray(subject.references.oracle, slope, probe.point, judged, max(units * EPS, 1e-9))
    if not found:
        return []
    (place, value), low, high = judged[found[0]], *found[1:]
    miss = Miss(math.inf, place, value, low)
    text = _in_words(name, miss)
    if high - low > 1e-6 * max(abs(low), abs(high), abs(value)):
        text = f"{_entry(name, place)} is {value:.6g}, and should be from {low:.6g} to {high:.6g}"
    size = max(abs(low), abs(high), *(abs(x) for _, x in judged))
    error = min(abs(value - low), abs(value - high)) / size if size < math.inf else size
    return [Finding(name, effect_of(miss), text, error / EPS, replace(miss, entry=among[found[0]]))]


def _nan_on_kink(name: str, got: np.ndarray, places: list[Place]) -> list[Finding]:
    entry = _entry(name, places[int(np.isnan(got).argmax())])
    text = f"{entry} is nan on a kink, where any slope between those of its sides would do"
    return [Finding(name, "gives NaN", text)] if np.isnan(got).any() else []


def _relative_error(got: np.ndarray, wanted: list[float], negligible: float = 0) -> float:
    true = np.array([float(value) for value in wanted])
    errors = np.abs(got[got != true] - true[got != true])
    size = np.abs(true[np.isfinite(true)]).max(initial=0)
    error = float(errors.max(initial=0) / (size if size > negligible else 1))
    return math.inf if math.isnan(error) else error


def _entry(name: str, place: Place) -> str:
    return f"the {name}" + (f"[{', '.join(map(str, place.values()))}]" if place else "")


def finding_of(name: str, miss: Miss) -> Finding:
    return Finding(name, effect_of(miss), _in_words(name, miss), miss.units, miss)


def _in_words(name: str, miss: Miss) -> str:
    true = float(miss.wanted)
    # Enough digits to show where the two part.
    digits = next((k for k in range(3, 15) if f"{miss.got:.{k}g}" != f"{true:.{k}g}"), 14) + 3
    return f"{_entry(name, miss.place)} is {miss.got:.{digits}g}, and should be {true:.{digits}g}"
