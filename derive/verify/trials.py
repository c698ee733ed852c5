"""Which relations an equation's numeric check tries, and at which points."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.work import Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Claim, Equation
from derive.core.expressions import evaluations_of, in_postorder
from derive.core.matrices import ArrayRoot, Optimum, has_matrices
from derive.core.nodes import Slope
from derive.core.recurrences import Recurrence
from derive.core.symbols import Given, Quantity
from derive.core.variable import Var
from derive.oracle.branches import explore
from derive.oracle.gaps import gapped_points
from derive.oracle.ordered import out_of_reach, telling_points
from derive.oracle.points import Point, ordinary_point
from derive.oracle.reference import DIGITS, MOST_DIGITS, Oracle, describe
from derive.oracle.structured import with_sizes
from derive.verify.numeric import MODERATE, Relation, Side, Standard, Trial, attempt
from derive.verify.proof import proves
from derive.verify.search import PointSearch
from derive.verify.unreached import possible

_ORDINARY = Standard(must_be_defined=True)
_POINTS = 3
_COSTLY_POINTS = 2
_SHORT_AXIS = 12  # along a longer one, a derivative is tried at a few entries
_MATRIX_SIZES = ((2, 1, 2), (7, 5, 6, 1))  # besides the ordinary ones: much holds for 2 x 2 alone
_SEARCHED_SIZES = ((5, 2, 3), (4, 3, 2))  # a search over whole arrays takes n^2 evaluations a step
_SYSTEMS = (ArrayRoot, Optimum)
_SEARCH_DIGITS = 200
_SECONDS_PER_POINT = 3
_MOST_MARKS = 12
# Effort is counted in operations and not in seconds, so that each run tries the same points.
_SWEEP_EFFORT = 20_000  # shared by a derivation's equations
_SEARCH_EFFORT = 400_000
_EFFORT_PER_POINT = 150
_MEMBERS = 6


class Trials:
    def __init__(self, sheet: Worksheet, definitions: Oracle, results: Oracle) -> None:
        self._sheet, self._definitions, self._results = sheet, definitions, results
        self._derivation = sheet.derivation

    def relation(self, equation: Equation) -> Relation:
        """What the equation asserts. All that the author typed is evaluated as it was typed."""
        if isinstance(equation, Claim):
            return self.claimed(equation, *self._sheet.sides(equation), equation.relation)
        result = Side("the result", self._sheet.result(equation), self._results)
        is_as_typed = result.expr == equation.definition
        oracle = self._results if is_as_typed else self._definitions
        return self._with_limits(
            Relation(Side("its definition", equation.definition, oracle), result)
        )

    def claimed(self, claim: Claim, left: Expr, right: Expr, sign: str) -> Relation:
        """A relation that must hold wherever `claim` is meant to."""
        relation = Relation(
            Side("the left side", left, self._definitions),
            Side("the right side", right, self._definitions),
            sign,
            free=claim.for_all,
            fixed={size: int(count) for size, count in self._sheet.sizes(claim).items()},
        )
        return self._with_limits(relation)

    def _with_limits(self, relation: Relation) -> Relation:
        @cache
        def worked_out() -> Relation | None:
            work = Work()
            try:
                left, right = (
                    replace(side, expr=self._sheet.resolve(side.expr, work))
                    for side in relation.sides
                )
            except Stuck:
                return None
            exact, graph = replace(relation, left=left, right=right), self._sheet.graph
            holds = (
                proves(graph, o.left, o.right, o.relation, opaque=o.free) for o in work.obligations
            )
            return exact if not exact.contains(sp.Limit) and all(holds) else None

        return replace(relation, worked_out=worked_out)

    def first(self, equation: Equation) -> tuple[Trial, list[str]]:
        """At ordinary points, and on each side of every branch. Also, the branches not reached."""
        relation = self.relation(equation)
        points = list(self._ordinary(equation, relation))
        if layout := self._layout(equation):  # it is proved too, so one point will do
            point = ordinary_point(self._symbols(layout), 0)
            if (trial := attempt(layout, [point], _ORDINARY)).counterexample:
                return trial, []
        if isinstance(equation, Quantity) and relation.left.expr == relation.right.expr:
            if relation.is_costly:  # there is nothing to compare; what uses it will evaluate it
                return Trial(held=1), []
            return attempt(relation, points, replace(_ORDINARY, every_entry=False)), []
        trial = attempt(relation, points[:1], _ORDINARY)
        if not trial.counterexample:
            every_entry = not (trial.held and relation.contains(Slope))
            trial += attempt(relation, points[1:], replace(_ORDINARY, every_entry=every_entry))
        trial.objection = next(iter(trial.doubts), None)
        symbols, graph = self._symbols(relation), self._definitions.graph
        ends: list[Point] = []
        for _, length, at in telling_points(graph, relation.both, symbols, relation.pinned):
            ends.append(at)
            if not trial.counterexample:
                every_entry = length <= _SHORT_AXIS or not relation.contains(Slope)
                standard = Standard(every_entry=every_entry, trusted=_trusted(relation))
                trial += attempt(relation, [at], standard)
        gaps = [point for _, point in gapped_points(points[0])]
        if not trial.counterexample:
            standard = Standard(every_entry=not relation.contains(Slope), trusted=MODERATE)
            trial += attempt(relation, gaps[:1], replace(standard, every_entry=True))
            trial += attempt(relation, gaps[1:], standard)
        if trial.counterexample or relation.fixed:
            return trial, []
        branches = explore(
            self._definitions, relation.both, symbols, [*points[:1], *ends, *gaps[:1]]
        )
        smooth = not relation.contains(Slope)
        points = [found.point for found in branches.points if smooth or not found.on_kink]
        trial += attempt(relation, points, Standard(trusted=_trusted(relation)))
        return trial, possible(self._sheet.graph, branches.unreached)

    def too_long(self, equation: Equation) -> str | None:
        """Why test points say nothing of it, if it turns on a length that none of them has."""
        relation, graph = self.relation(equation), self._definitions.graph
        lengths = out_of_reach(graph, relation.both, self._symbols(relation))
        return f"no test point has {lengths[0]}" if lengths else None

    @property
    def sweep_effort(self) -> int:
        """An equation's share. It moves in few steps, so that a new equation rarely changes it."""
        return _SWEEP_EFFORT >> (1 + len(self._derivation.equations)).bit_length()

    def sweep(self, equation: Equation) -> Trial:
        """A short search, in case a proof or a rule of calculus is at fault."""
        relation = self.relation(equation)
        if relation.left.expr == relation.right.expr:
            return Trial()
        is_inequality = relation.sign != "="
        effort = self.sweep_effort * (1 + is_inequality)
        if relation.contains(Slope) and any(side.expr == 0 for side in relation.sides):
            effort //= 8  # differences that cancel exactly take the oracle's highest precision
        return self._searched(relation, effort, 0, Standard(trusted=MODERATE), is_inequality)

    def search(self, equation: Equation) -> Trial:
        """A search for want of a proof. It is longest where it is to count as evidence."""
        relations = [self.relation(equation)]
        if isinstance(equation, Claim):
            return self.refute(relations[0], is_evidence=equation.numeric)
        trial = Trial()
        for relation in (*filter(None, [self._layout(equation)]), *relations):
            if relation.left.expr != relation.right.expr and not trial.counterexample:
                trial = self.refute(relation, is_evidence=False)
        return trial

    def refute(self, relation: Relation, is_evidence: bool = True) -> Trial:
        digits = DIGITS if relation.is_costly else _digits_to_see(relation)
        effort, least = (_SEARCH_EFFORT, 12) if is_evidence else (_SEARCH_EFFORT // 8, 0)
        standard = Standard(digits, trusted=_trusted(relation))
        return self._searched(relation, effort, least, standard, exact=True)

    def wide_points(self, relation: Relation, effort: int, least: int, exact: bool) -> list[Point]:
        count = max(least, effort // (_EFFORT_PER_POINT + _effort(relation)))
        if not count:
            return []
        search = PointSearch(self._symbols(relation), marks_of(relation), relation.pinned, exact)
        return list(itertools.islice(search, count))

    def _searched(
        self, relation: Relation, effort: int, least: int, standard: Standard, exact: bool
    ) -> Trial:
        trial, standard = Trial(), replace(standard, every_entry=not relation.contains(Slope))
        for point in self.wide_points(relation, effort, least, exact):
            try:
                with deadline(_SECONDS_PER_POINT) as own:
                    trial += attempt(relation, [point], standard)
            except OutOfTime:
                if not own.has_passed:
                    raise
                trial.doubts.append(f"at {describe(point)}, the evaluation took too long")
            if trial.counterexample:
                break
        return trial

    def _layout(self, equation: Equation) -> Relation | None:
        if isinstance(equation, Claim) or equation.layout is None:
            return None
        return Relation(
            Side("its layout", equation.layout, self._results),
            Side("the result", self._sheet.result(equation), self._results),
            within=equation.within,
        )

    def _symbols(self, relation: Relation) -> list[Var]:
        found = (inputs_of(side.oracle, side.expr, relation.free) for side in relation.sides)
        counted = (self._results.graph.reach(size) for size in relation.fixed)
        return sorted(set().union(*found, *counted), key=lambda var: var.serial)

    def _ordinary(self, equation: Equation, relation: Relation) -> Iterator[Point]:
        symbols = self._symbols(relation)
        count = _COSTLY_POINTS if relation.is_costly else _POINTS
        examples = [values for owner, values in self._derivation.examples if owner is equation]
        for seed in range(count - bool(examples) if symbols else 1):
            few = (
                with_sizes(symbols, _SEARCHED_SIZES[seed % 2])
                if relation.contains(*_SYSTEMS)
                else {}
            )
            yield ordinary_point(symbols, seed, {**few, **relation.pinned})
        if has_matrices(sp.Tuple(*symbols)) and not relation.is_costly:
            is_dear = relation.contains(Recurrence) and relation.contains(Slope)
            for sizes in _MATRIX_SIZES[: 1 if is_dear else None]:
                yield ordinary_point(
                    symbols, count, {**with_sizes(symbols, sizes), **relation.pinned}
                )
        for example in examples:
            yield ordinary_point(symbols, 0, {**relation.pinned, **example_values(example)})
        if isinstance(equation, Quantity) and isinstance(equation.definition, Slope):
            reach = self._results.graph.reach(relation.both)
            for floor in self._derivation.inputs:
                if isinstance(floor, Given) and floor in reach and floor not in symbols:
                    yield floored_point(self._results, relation.both, symbols, floor)


def inputs_of(oracle: Oracle, expr: Expr, free: tuple[Var, ...] = ()) -> list[Var]:
    """What a test point for `expr` must give a value to. Floors are left at zero."""
    reach = oracle.graph.reach(expr, frozenset(free))
    floors = {q.floor for q in reach if isinstance(q, Quantity)}
    return [v for v in reach - floors if v in free or not isinstance(v, Quantity)]


def floored_point(oracle: Oracle, expr: Expr, symbols: list[Var], floor: Given) -> Point:
    """A point at which the floor is just above the lowest of its quantities."""
    point = ordinary_point(symbols, 1)
    floored = [q for q in oracle.graph.reach(expr) if isinstance(q, Quantity) and q.floor == floor]
    lowest = min(
        float(value.value)
        for q in floored
        for value in oracle.estimates(q, point, oracle.places(q, point))
    )
    return {**point, floor: float(f"{1.2 * lowest:.3g}")}


def example_values(example: Mapping[Var, Any]) -> dict[Var, Any]:
    return {
        var: _floats(value) if isinstance(value, sp.Tuple) else value
        for var, value in example.items()
    }


def _floats(value: Any) -> Any:
    return tuple(map(_floats, value)) if isinstance(value, sp.Tuple) else float(value)


def _parts(side: Side) -> set[Expr]:
    """Each distinct part of a side, and of the formulas behind its names."""
    return set(in_postorder(side.expr, side.oracle.graph.parts))


def marks_of(relation: Relation) -> list[float]:
    """The formula's numbers and their reciprocals, the most remarkable first."""
    parts = _parts(relation.left) | _parts(relation.right)
    numbers = {abs(part) for part in parts if part.is_Rational} - {0, 1, 2, sp.S.Half}
    marks = sorted(
        (float(number) for number in numbers if 1e-300 < number < 1e300),
        key=lambda mark: (-abs(math.log(mark)), mark),
    )[:_MOST_MARKS]
    return list(dict.fromkeys((*marks, *(1 / mark for mark in marks[:2]))))


def _digits_to_see(relation: Relation) -> int:
    """Enough that no number in the formula is lost beside the others, as 1e-300 would be."""
    numbers = (part for side in relation.sides for part in _parts(side) if part.is_Rational)
    bits = max((max(abs(number.p), number.q).bit_length() for number in numbers), default=0)
    return min(max(_SEARCH_DIGITS, bits // 3 + 2 * DIGITS), MOST_DIGITS - 4 * DIGITS)


def _trusted(relation: Relation) -> float:
    return max([MODERATE, *(3 * mark for mark in marks_of(relation))])


def _effort(relation: Relation) -> int:
    """About how many operations one evaluation takes."""
    total = 0
    for side in relation.sides:
        parts = _parts(side)
        operations = sum(_MEMBERS ** len(side.oracle.graph.axes(part)) for part in parts)
        for repeats, count in Counter(map(evaluations_of, parts)).items():
            operations *= repeats ** min(count, 2)
        total += operations
    return total
