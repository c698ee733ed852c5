"""Compares the sides of a reading in mpmath, at irregular points."""

import itertools
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy import Expr

from derive.audit.meaning.derived.calculator import Calculator
from derive.audit.meaning.derived.reading import ReadRelation
from derive.core.matrices import OfMatrix
from derive.core.nodes import Slope
from derive.core.symbols import Index, Labels, Quantity
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.frame import Place
from derive.oracle.points import Point, is_valid, ordinary_point, wide_points
from derive.oracle.reference import Estimate, Oracle
from derive.oracle.special import Undefined, Unreliable
from derive.oracle.structured import with_sizes
from derive.verify.search import PointSearch

DIGITS = 30
COSTLY_DIGITS = 15  # with quadrature or root finding
_DRAWS = 40
_SEARCHED = 80  # points, of which those with very large batches are tried
_MATRIX_SIZES = ((3, 2, 3), (4, 3, 2), (3, 4, 3))  # each entry of a slope inverts its matrices anew
_FAR_MATRICES = 6
_MOST_SLOPES = 48  # entries. Each is a difference of the whole formula, so of more, a few are drawn
_SMALL_LABELS = (-1, 1, 1, -1, 1)


@dataclass(frozen=True)
class Sample:
    """Both sides at one entry of one point. A side with no real value is None."""

    point: Point
    place: Place
    left: Estimate | None
    right: Estimate | None


@dataclass
class TrialResult:
    held: int = 0
    digits: int = DIGITS
    counterexample: Sample | None = None
    one_sided: Sample | None = None  # the first point where only one side has a value
    doubt: str | None = None
    samples: list[Sample] = field(default_factory=list)


class OracleTrials:
    def __init__(self, calculator: Calculator) -> None:
        self.graph = calculator.graph
        self.oracle = Oracle(calculator.result)

    def symbols(self, reading: ReadRelation) -> list[Var]:
        reach = self.graph.reach(sp.Tuple(*reading.sides, reading.region))
        floors = {var.floor for var in reach if isinstance(var, Quantity)}
        inputs = {var for var in reach - floors if not isinstance(var, Quantity)}
        inputs.update(filter(None, (var.range.points for var in reach if isinstance(var, Index))))
        return [*inputs.union(labels for labels, _ in reading.classes)]

    def is_costly(self, reading: ReadRelation) -> bool:
        return self.oracle.is_costly(sp.Tuple(*reading.sides))

    def _is_dense(self, expr: Expr) -> bool:
        """Whether it has matrices or a slope along a sequence, whose cost grows fast with size."""
        axes = (axis.base for var in self.graph.reach(expr) for axis in var.axes)
        is_along = expr.has(Slope) and any(axis.is_ordered for axis in axes)
        return is_along or self.oracle.contains(expr, OfMatrix)

    def points(self, reading: ReadRelation, first: int = 0) -> Iterator[Point]:
        """The first has few samples, so that a counterexample is short."""
        symbols = self.symbols(reading)
        labels = [var for var in symbols if isinstance(var, Labels)]
        for seed in range(first, first + _DRAWS if symbols else 1):
            small: Point | None
            small = {labels[0]: _SMALL_LABELS} if len(labels) == 1 and seed == 0 else None
            if small is None and self._is_dense(sp.Tuple(*reading.sides)):
                small = with_sizes(symbols, _MATRIX_SIZES[seed % len(_MATRIX_SIZES)])
            yield ordinary_point(symbols, seed, small)

    def far_points(self, reading: ReadRelation) -> Iterator[Point]:
        """They catch what is false only in part of the domain."""
        both = sp.Tuple(*reading.sides, reading.region)
        formulas = [
            self.graph.formula(q) for q in self.graph.reach(both) if isinstance(q, Quantity)
        ]
        marks = {abs(float(n)) for n in sp.Tuple(both, *formulas).atoms(sp.Rational)} - {
            0.0,
            1.0,
            2.0,
        }
        symbols, largest = self.symbols(reading), sorted(marks)[-6:]
        sized = (
            point
            for point in itertools.islice(PointSearch(symbols, largest, {}, exact=False), _SEARCHED)
            if any(isinstance(value, Copies) for value in point.values())
        )
        points = filter(is_valid, itertools.chain(sized, wide_points(symbols, largest)))
        return itertools.islice(points, _FAR_MATRICES if self._is_dense(both) else None)

    def run(
        self, reading: ReadRelation, points: Iterable[Point], wanted: int, digits: int | None = None
    ) -> TrialResult:
        """Stops at a counterexample, or once the relation has held at `wanted` points."""
        costly = self.is_costly(reading)
        outcome = TrialResult(digits=digits or (COSTLY_DIGITS if costly else DIGITS))
        failures = 0
        for point in points:
            try:
                samples = self.samples(reading, point, outcome.digits)
            except Unreliable as error:
                outcome.doubt, failures = outcome.doubt or str(error), failures + 1
                if costly and failures > 2:
                    break
                continue
            outcome.samples += samples
            verdicts = []
            for sample in samples:
                if sample.left is not None and sample.right is not None:
                    verdicts.append(
                        _holds(sample.left, sample.right, reading.relation, outcome.digits)
                    )
                    if verdicts[-1] is False:
                        outcome.counterexample = sample
                        return outcome
                elif sample.left is not sample.right:
                    outcome.one_sided = outcome.one_sided or sample
            if None in verdicts:
                outcome.doubt = outcome.doubt or "the error estimate is too large to tell"
            outcome.held += bool(verdicts) and None not in verdicts
            if outcome.held >= wanted:
                break
        return outcome

    def holds_at_an_entry(self, reading: ReadRelation, point: Point) -> bool:
        return any(
            _holds(sample.left, sample.right, reading.relation, COSTLY_DIGITS)
            for sample in self.samples(reading, point, COSTLY_DIGITS)
            if sample.left is not None and sample.right is not None
        )

    def samples(self, reading: ReadRelation, point: Point, digits: int) -> list[Sample]:
        oracle, sides = self.oracle, reading.sides
        places = oracle.places(sp.Tuple(*sides, reading.region), point, reading.within)
        if self.is_costly(reading):
            places = _two_per_class(places, point)
        elif len(places) > _MOST_SLOPES and oracle.contains(sp.Tuple(*sides), Slope):
            places = random.Random(str(point)).sample(places, _MOST_SLOPES // 4)
        if reading.region != sp.true:
            inside = self.values(
                sp.Piecewise((1, reading.region), (0, True)), point, places, digits
            )
            places = [
                place for place, test in zip(places, inside, strict=True) if test and test.value
            ]
        columns = [self.values(side, point, places, digits) for side in sides]
        return [Sample(point, *entry) for entry in zip(places, *columns, strict=True)]

    def values(self, expr: Expr, point: Point, places: list[Place], digits: int) -> list[Any]:
        if not places or expr.has(sp.nan, sp.zoo, sp.I):
            return [None] * len(places)
        try:
            return self.oracle.estimates(expr, point, places, digits)
        except Undefined:
            if len(places) == 1:
                return [None]
            return [self.values(expr, point, [place], digits)[0] for place in places]


def _two_per_class(places: list[Place], point: Point) -> list[Place]:
    labels = [(var.range.axis, value) for var, value in point.items() if isinstance(var, Labels)]

    def kind(place: Place) -> list[int]:
        return [value[place[axis]] for axis, value in labels if axis in place]

    groups = itertools.groupby(sorted(places, key=kind), kind)
    return [place for _, group in groups for place in itertools.islice(group, 2)]


def _holds(left: Estimate, right: Estimate, relation: str, digits: int) -> bool | None:
    equal = left.agrees(right, digits)
    if relation == "=" or equal is None:
        return equal
    if not equal:
        return bool(left.value < right.value if "<" in relation else left.value > right.value)
    return (
        True if "=" in relation else False if left.value == right.value and left.is_noise else None
    )
