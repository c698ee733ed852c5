"""Holds a relation to the oracle at test points."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.core.indices import Range
from derive.core.nodes import Slope
from derive.oracle.compiler import Outside
from derive.oracle.frame import Place
from derive.oracle.points import Point
from derive.oracle.reference import DIGITS, Estimate, Oracle, describe
from derive.oracle.special import Undefined, Unreliable


@dataclass
class Trial:
    """The outcome of trying a relation at some points."""

    held: int = 0
    counterexample: str | None = None
    doubt: str | None = None  # the first point that gave no verdict, and why


def attempt(
    oracle: Oracle,
    left: Expr,
    right: Expr,
    points: Iterable[Point],
    *,
    relation: str = "=",
    within: Range | None = None,
    digits: int = DIGITS,
    sides: tuple[str, str] = ("the left side", "the right side"),
    skip_poles: bool = False,
) -> Trial:
    """Stops at the first counterexample. A side with no real value is one, unless `skip_poles`."""
    trial, both = Trial(), sp.Tuple(left, right)
    for point in points:
        try:
            places = oracle.places(both, point, within)
            if oracle.is_costly(both) or (trial.held and both.has(Slope) and digits == DIGITS):
                places = _one_per_class(places, point)
            values = [oracle.estimates(side, point, places, digits) for side in both]
        except Outside:
            continue
        except Undefined as error:
            if skip_poles:
                continue
            trial.counterexample = f"there is no value at {describe(point)}: {error}"
            return trial
        except Unreliable as error:
            trial.doubt = trial.doubt or f"at {describe(point)}, {error}"
            continue
        if skip_poles and any(mp.isinf(entry.value) for side in values for entry in side):
            continue
        verdicts = [_judge(a, b, relation, digits) for a, b in zip(*values, strict=True)]
        if False in verdicts:
            k = verdicts.index(False)
            first, second = show_apart(values[0][k], values[1][k])
            trial.counterexample = (
                f"{sides[0]} is {first} and {sides[1]} is {second} at {describe(point, places[k])}"
            )
            return trial
        if None in verdicts:
            trial.doubt = trial.doubt or f"at {describe(point)}, the reference is not sharp enough"
        elif verdicts:
            trial.held += 1
    return trial


def _one_per_class(places: list[Place], point: Point) -> list[Place]:
    labels = [(var, value) for var, value in point.items() if hasattr(var, "coding")]
    kinds: dict[tuple[int, ...], Place] = {}
    for place in places:
        axes = ((var.range.axis, value) for var, value in labels)
        classes = (value[place[axis]] for axis, value in axes if axis in place)
        kinds.setdefault(
            (*classes, *(i for axis, i in place.items() if not axis.of_samples)), place
        )
    return list(kinds.values())


def _judge(left: Estimate, right: Estimate, relation: str, digits: int) -> bool | None:
    equal = left.agrees(right, digits)
    if relation == "=" or equal is None:
        return equal
    if not equal:
        return bool(left.value < right.value if "<" in relation else left.value > right.value)
    if "=" in relation:
        return True
    return False if not left.error and not right.error else None


def show_apart(first: Estimate, second: Estimate) -> tuple[str, str]:
    """Both values, with enough digits to show that they differ."""
    for digits in (8, 17, 30, 60, 120, 300, 900):
        texts = mp.nstr(first.value, digits), mp.nstr(second.value, digits)
        if texts[0] != texts[1]:
            break
    return texts
