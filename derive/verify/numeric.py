"""Holds a relation to the oracle at test points."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.core.indices import Range
from derive.core.nodes import Slope
from derive.core.recurrences import Recurrence
from derive.core.symbols import Choice, Labels
from derive.core.variable import Var
from derive.oracle.branches import on_kink
from derive.oracle.compiler import Outside, Unmet
from derive.oracle.frame import Place
from derive.oracle.points import Point, entries
from derive.oracle.reference import DIGITS, Estimate, Oracle, describe
from derive.oracle.roots import NotFound
from derive.oracle.rounding import Borderline
from derive.oracle.special import Undefined, Unreliable
from derive.verify import refutation

_MOST_PLACES = 40
_LONGEST_NUMBER = 50  # characters
MODERATE = 10.0


@dataclass(frozen=True)
class Side:
    name: str
    expr: Expr
    oracle: Oracle


@dataclass(frozen=True)
class Relation:
    left: Side
    right: Side
    sign: str = "="
    within: Range | None = None
    free: tuple[Var, ...] = ()  # named quantities that count as variables
    fixed: Point = field(default_factory=dict)  # sizes that it is claimed for
    # The same with its limits worked out, if they can be. No value near a limit can refute it.
    worked_out: Callable[[], "Relation | None"] = lambda: None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.left, self.right

    @property
    def both(self) -> Expr:
        return sp.Tuple(self.left.expr, self.right.expr)

    @property
    def pinned(self) -> Point:
        """Lengths and labels that give the sizes that it is claimed for, where that is simple."""
        pins: dict[Var, Any] = {n: k for n, k in self.fixed.items() if not n.range.conditions}
        for size in self.fixed:
            if len(size.range.conditions) == 1:
                ((y, label),), whole = size.range.conditions, size.range.whole
                count, total = self.fixed[size], self.fixed.get(whole.size)
                rest = self.fixed.get(whole.where(y, -label).size, 3)
                pins[y] = (label,) * count + (-label,) * (rest if total is None else total - count)
        return pins

    @property
    def is_costly(self) -> bool:
        return any(side.oracle.is_costly(side.expr) for side in self.sides)

    def contains(self, *kinds: type) -> bool:
        return any(side.oracle.contains(side.expr, *kinds) for side in self.sides)


@dataclass
class Trial:
    """The outcome of trying a relation at some points."""

    held: int = 0
    counterexample: str | None = None
    doubts: list[str] = field(default_factory=list)  # the points that gave no verdict, and why
    # One of those, at which the relation cannot be taken to hold.
    objection: str | None = None
    unmet: str | None = None  # the need that the formula failed at a point that was passed over

    def __iadd__(self, other: "Trial") -> "Trial":
        self.held += other.held
        self.counterexample = self.counterexample or other.counterexample
        self.doubts += other.doubts
        self.objection = self.objection or other.objection
        self.unmet = self.unmet or other.unmet
        return self


@dataclass(frozen=True)
class Standard:
    """How a point is judged."""

    digits: int = DIGITS
    every_entry: bool = True
    must_be_defined: bool = False  # a side with no value is a counterexample
    # With inputs larger than this, a sum that cancels at every precision may still not be zero.
    trusted: float = math.inf


def attempt(relation: Relation, points: Iterable[Point], standard: Standard) -> Trial:
    """Stops at the first counterexample."""
    trial = Trial()
    for point in points:
        try:
            trial += _at(relation, point, standard)
        except Unmet as error:
            trial.unmet = str(error)
        except (Outside, Borderline):
            continue
        except NotFound as error:
            trial.doubts += [f"at {describe(point)}, {error}"] * standard.must_be_defined
        except Undefined as error:
            if standard.must_be_defined:
                trial.counterexample = f"there is no value at {describe(point)}: {error}"
        except Unreliable as error:
            trial.doubts.append(f"at {describe(point)}, {error}")
        except (OverflowError, MemoryError):
            trial.doubts.append(f"at {describe(point)}, a number is too large to evaluate")
        if trial.counterexample:
            break
    return trial


def _at(relation: Relation, point: Point, standard: Standard) -> Trial:
    (left, right), digits = relation.sides, standard.digits
    if any(left.oracle.estimate(size, point).value != n for size, n in relation.fixed.items()):
        return Trial()
    places = _places(relation, point, standard.every_entry)
    values = [side.oracle.estimates(side.expr, point, places, digits) for side in relation.sides]
    trial = Trial()
    for place, a, b in zip(places, *values, strict=True):
        if not standard.must_be_defined and (mp.isinf(a.value) or mp.isinf(b.value)):
            continue
        verdict = _judge(a, b, relation.sign, digits)
        if verdict:
            trial.held = 1
            continue
        if on_kink(left.oracle, relation.both, point):
            return Trial()
        where = describe(point, place)
        is_tie = a.agrees(b, digits) and _is_within(point, MODERATE)
        if relation.contains(sp.Limit):
            exact = relation.worked_out()
            if exact and (found := attempt(exact, [point], standard)).counterexample:
                return found
            doubt = f"at {where}, the values near the limit do not bear it out"
            return Trial(doubts=[doubt], objection=doubt if verdict is False else None)
        is_near = _is_within(point, standard.trusted)
        sides = [(side.oracle, side.expr) for side in relation.sides]
        is_real = verdict is False and refutation.is_real(
            sides, relation.sign, point, place, (a, b), is_near
        )
        if is_tie and relation.contains(Recurrence):
            is_real = is_real or refutation.is_a_tie(sides, relation.sign, point, place)
        if is_real or (is_tie and _is_exact_tie(relation, point)):
            first, second = show_apart(a, b)
            text = f"{left.name} is {first} and {right.name} is {second} at {where}"
            if max(len(first), len(second)) > _LONGEST_NUMBER:
                about, gap = (mp.nstr(x, 8) for x in (b.value, a.value - b.value))
                text = f"{right.name} is {about} and {left.name} is off by {gap} at {where}"
            return Trial(counterexample=text)
        if is_tie:  # only far out does a strict inequality hold by less than can be seen
            trial.objection = f"at {where}, the two sides cannot be told apart"
        trial.doubts = [f"at {where}, the reference is not sharp enough"]
    trial.held *= not trial.doubts
    return trial


def _places(relation: Relation, point: Point, every_entry: bool) -> list[Place]:
    places = relation.left.oracle.places(relation.both, point, relation.within)
    if not every_entry or relation.is_costly:
        return _one_of_each_kind(places, point)
    if len(places) > _MOST_PLACES and relation.contains(Slope):
        most = _MOST_PLACES if len(places[0]) < 3 else _MOST_PLACES // 4  # each is dearer too
        return _one_of_each_kind(places, point) + places[:: len(places) // most + 1]
    return places


def _one_of_each_kind(places: list[Place], point: Point) -> list[Place]:
    """Entries are of a kind if they agree in classes, and in which of their indices coincide."""
    marked = [var for var in point if isinstance(var, Labels | Choice)]
    kinds: dict[tuple[object, ...], Place] = {}
    for place in places:
        pairs = list(itertools.permutations(place, 2))
        kind: list[object] = [place[a] == place[b] for a, b in pairs if a.base is b.base]
        kind += [place[a] == last for a, last in places[-1].items() if a.base.is_ordered]
        for var, axis in itertools.product(marked, place):
            if var.dimensions[0] is axis.base:
                value = point[var]
                for own in (axis, *var.dimensions[1:]):
                    value = value[place.get(own, 0) % len(value)]
                among = [i for a, i in place.items() if a.base is getattr(var, "among", None)]
                kind += [value] if isinstance(var, Labels) else [value == i for i in among]
                kind.append(value == getattr(var, "ignore", None))
        kinds.setdefault((*kind, *(i > 0 for a, i in place.items() if not a.of_samples)), place)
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


def _is_exact_tie(relation: Relation, point: Point) -> bool:
    """Whether exact arithmetic shows the two sides of a strict inequality to be equal."""
    numbers = {var: sp.Rational(x) for var, x in point.items() if isinstance(x, int | float)}
    gap = relation.left.expr - relation.right.expr
    return gap.free_symbols <= numbers.keys() and gap.xreplace(numbers) == 0


def _is_within(point: Point, size: float) -> bool:
    """Whether no input is larger than `size`, or much smaller than its reciprocal."""
    numbers = (x for value in point.values() for x in entries(value) if isinstance(x, int | float))
    return all(x in (0, -math.inf) or size**-2 < abs(x) <= size for x in numbers)


def show_apart(first: Estimate, second: Estimate) -> tuple[str, str]:
    """Both values, with enough digits to show that they differ."""
    for digits in (8, 17, 30, 60, 120, 300, 900) if not first.agrees(second, 900) else (8,):
        texts = mp.nstr(first.value, digits), mp.nstr(second.value, digits)
        if texts[0] != texts[1]:
            break
    return texts
