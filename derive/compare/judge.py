"""Holds one way of calling the function to the reference, at ordinary and extreme points."""

import math
from dataclasses import dataclass, field

import numpy as np

from derive.compare.report import Failure
from derive.compare.subject import Misbehaves, Outcome, Subject
from derive.oracle.compiler import Outside
from derive.oracle.points import Point
from derive.oracle.special import Undefined, Unreliable
from derive.verify.accuracy import EPS, WRONG, Expected, Miss


@dataclass(frozen=True)
class Standard:
    """Errors in units of float64's rounding times the conditioning."""

    wrong: float  # at an ordinary point, more than this is a wrong formula
    notable: float  # at an extreme point, more than this is worth a warning
    # An absolute error this small is what a right formula gets by cancelling against 1.
    negligible: float
    # Where up to two points may be this far off, since float32 has few digits to lose.
    rare: float = 0


DOUBLE = Standard(WRONG, 1e4, 1e-14)
SINGLE = Standard(1e-5 / EPS, 1e-3 / EPS, 3e-7, rare=1e-2 / EPS)
WITH_EPSILON = Standard(1e-3 / EPS, 1e-3 / EPS, 1e-14, rare=1e-1 / EPS)


@dataclass
class Trial:
    """How the function did at the ordinary points."""

    failure: Failure | None = None
    failed_at: Point | None = None
    points: int = 0
    error: float = 0  # the largest, relative to the largest entry of its result
    warnings: list[str] = field(default_factory=list)


def ordinary_trial(subject: Subject, points: list[Point], standard: Standard) -> Trial:
    trial, excused = Trial(), 0
    for point in points:
        try:
            subject.reference.expected(point, 1)
            outcome = subject(point)
            wanted = subject.reference.expected(point, len(outcome.parts))
        except Undefined:
            continue
        except Unreliable as error:
            trial.warnings.append(f"not checked at {subject.describe(point)}: {error}")
            continue
        except Misbehaves as error:
            return Trial(Failure(error.verdict, f"it {error}", subject.describe(point)), point)
        found = _first_miss(subject, outcome, wanted, standard.wrong, standard.negligible)
        if found and (found[1].units > standard.rare or (excused := excused + 1) > 2):
            verdict = "returns NaN" if math.isnan(found[1].got) else "disagrees"
            return Trial(Failure(verdict, _in_words(*found), subject.describe(point)), point)
        if found:
            trial.warnings.append(f"loses digits at {subject.describe(point)}: {_in_words(*found)}")
        trial.points += 1
        trial.error = max(trial.error, *map(relative_error, outcome.parts, wanted))
    return trial


def extreme_warning(subject: Subject, where: str, point: Point, standard: Standard) -> str | None:
    """What goes wrong at an extreme point, if anything."""
    outcome: Outcome | Misbehaves
    try:
        outcome = subject(point)
    except Misbehaves as error:
        outcome = error
    parts = len(outcome.parts) if isinstance(outcome, Outcome) else 1
    try:
        wanted = subject.reference.expected(point, parts)
    except Outside:
        if isinstance(outcome, Outcome):
            return f"returns a result where {where}, although the formula is undefined there"
        return None
    except Undefined:
        return None
    except Unreliable as error:
        return f"not checked where {where}: {error}"
    if isinstance(outcome, Misbehaves):
        is_pole = any(math.isinf(value) for value in wanted[0].values)
        return None if is_pole else f"fails where {where}: it {outcome}"
    if found := _first_miss(subject, outcome, wanted, standard.notable):
        return f"loses digits where {where}: {_in_words(*found)}"
    return None


def relative_error(got: np.ndarray, wanted: Expected) -> float:
    true = np.array([float(value) for value in wanted.values])
    errors = np.abs(got[got != true] - true[got != true])
    error = float(errors.max(initial=0) / (np.abs(true).max() or 1))
    return math.inf if math.isnan(error) else error


def _first_miss(
    subject: Subject, outcome: Outcome, wanted: list[Expected], units: float, negligible: float = 0
) -> tuple[str, Miss] | None:
    for name, got, expected in zip(subject.reference.names, outcome.parts, wanted, strict=False):
        errors = (abs(x - float(true)) for x, true in zip(got, expected.values, strict=True))
        if negligible and all(error <= negligible for error in errors):
            continue
        if miss := expected.miss(got.tolist(), units, overall=True):
            return name, miss
    return None


def _in_words(name: str, miss: Miss) -> str:
    entry = f"[{', '.join(map(str, miss.place.values()))}]" if miss.place else ""
    true = float(miss.wanted)
    # Enough digits to show where the two part.
    digits = next((k for k in range(3, 15) if f"{miss.got:.{k}g}" != f"{true:.{k}g}"), 14) + 3
    return f"the {name}{entry} is {miss.got:.{digits}g}, and should be {true:.{digits}g}"
