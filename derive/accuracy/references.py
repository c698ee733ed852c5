"""Holds arrays of results to the definitions, at a cost that does not depend on the machine."""

import contextlib
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import sympy as sp
from mpmath import mp

from derive.accuracy.expected import Expected
from derive.accuracy.plan import Category, Plan, Probe, Region, needed, numerical_parts, plan
from derive.accuracy.precision import DOUBLE
from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Export
from derive.core.expressions import divisors
from derive.core.indices import Range, Size
from derive.core.matrices import OfMatrix
from derive.core.memo import memoised
from derive.core.nodes import Slope
from derive.core.norms import radicands
from derive.core.recurrences import Recurrence, is_in_a_step
from derive.core.symbols import Array, Quantity
from derive.oracle.branches import on_kink
from derive.oracle.compiler import EmptyClass
from derive.oracle.copies import Copies
from derive.oracle.matrices import ROUNDING
from derive.oracle.points import Point, entries, is_real, ordinary_point
from derive.oracle.rounding import Borderline
from derive.oracle.special import Undefined, Unreliable
from derive.verify.verifier import Verifier

_SECONDS_PER_POINT = 10
# In the oracle's steps, of which it takes about 100,000 a second.
_SWEEP_STEPS = 8_000  # for the sweeps and pairs of an export, however many others there are
_STEPS_ALONE = 60_000
_POINT_STEPS = {Category.ORDINARY: 2_000, Category.BRANCH: 1_000}
_EXTREME_STEPS = 200
_LEAST_ROOM, _LEAST_EFFORT = 8, 50

_T = TypeVar("_T")


class _TooSlow(Unreliable):
    pass


class References:
    """Each reference value is computed once, however many functions are held to it."""

    def __init__(
        self, verifier: Verifier, scope: Region | None = None, alone: bool = False
    ) -> None:
        """An export that is checked `alone` gets more effort than one of a build."""
        self.verifier, self.oracle = verifier, verifier.definitions
        self._scope, self._alone = scope or Region(named=False), alone
        self._expected: dict[tuple[Any, ...], Expected] = {}
        self._efforts: dict[tuple[Any, ...], int] = {}
        self._unresolved: set[Probe] = set()
        self._too_slow: dict[Probe, Unreliable] = {}
        self._kinks: dict[tuple[Any, ...], bool] = {}

    @memoised
    def plan(self, export: Export) -> Plan:
        share = _STEPS_ALONE if self._alone else _SWEEP_STEPS
        try:
            with self.limited():
                effort = max(self._effort(result, export) for result in export.results)
        except (Undefined, Unreliable):
            effort = share
        room = max(_LEAST_ROOM, share // max(effort, _LEAST_EFFORT))
        return plan(self.verifier, export, room, self._scope)

    @contextlib.contextmanager
    def limited(self) -> Iterator[None]:
        """Raises Unreliable once the work on a point has used up its time."""
        seconds = self.verifier.policy.seconds(_SECONDS_PER_POINT)
        try:
            with deadline(seconds):
                yield
        except OutOfTime:
            raise _TooSlow(f"it took more than the limit of {seconds:g} s") from None

    def resolving(self, probe: Probe, work: Callable[[], _T]) -> _T:
        """Do the work on one point, within its time."""
        if probe in self._too_slow:  # for one target, and so for the next
            raise self._too_slow[probe]
        try:
            with self.limited():
                try:
                    return work()
                except Unreliable:
                    if probe.category in _POINT_STEPS or probe in self._unresolved:
                        raise
                    self._unresolved.add(probe)
                    return work()
        except _TooSlow as error:
            self._too_slow[probe] = error
            raise

    def expected(self, quantity: Quantity, probe: Probe) -> Expected:
        """By the definitions, but for extreme points at which they would need too many digits.

        There the verified result serves. Other points test its formula, and these its rounding.
        """
        oracle = self.oracle
        is_dear = self.is_derivative(quantity) and (
            oracle.integrates(quantity) or (oracle.is_costly(quantity) and _is_vast(probe.point))
        )
        if self._alone and probe.category in (Category.SWEEP, Category.PAIR):
            is_dear = is_dear or self._is_second_derivative(quantity)
        if probe in self._unresolved or (is_dear and probe.category not in _POINT_STEPS):
            oracle = self.verifier.oracle
        is_quick = probe.category not in _POINT_STEPS and self.is_numerical(quantity)
        key = (oracle, quantity, probe.precision, is_quick, *probe.point.items())
        if key not in self._expected:
            self._expected[key] = Expected(oracle, quantity, probe.point, probe.precision, is_quick)
        return self._expected[key]

    @memoised
    def is_numerical(self, *results: Quantity) -> bool:
        """Whether code finds them by quadrature, or by summing a series."""
        return bool(numerical_parts(self.verifier, sp.Tuple(*results)))

    def require(self, export: Export, probe: Probe) -> None:
        """Raises Outside if the point breaks one of the export's conditions."""
        for item in export.requires:
            if isinstance(item, Range) and self._is_empty(item.size, probe.point):
                raise EmptyClass
        for condition in needed(export)[len(export.results) :]:
            expected = self.expected(condition, probe)
            expected.rough(range(len(expected.places)))
        self._require_conditioning(export, probe)

    def _require_conditioning(self, export: Export, probe: Probe) -> None:
        """Raises Undefined where rounding the entries of a matrix could make it singular."""
        whole = sp.Tuple(*needed(export), *export.arguments)
        formulas = sp.Tuple(*map(self.verifier.sheet.result, self.oracle.graph.names(whole)))
        rounded = {**probe.point, ROUNDING: probe.precision.eps}
        structured = (var for var in self.oracle.graph.reach(whole) if var.structure)
        # A step's matrices have values only as its recurrence runs.
        parts = (
            x for x in formulas.atoms(OfMatrix, Recurrence) if self.oracle.contains(x, OfMatrix)
        )
        whole_parts = (x for x in parts if not is_in_a_step(x, self.verifier.graph))
        for part in (*sp.ordered(whole_parts), *sp.ordered(structured)):
            places = self.verifier.oracle.places(part, probe.point)
            self.verifier.oracle.values(part, rounded, places, 80)

    def lacks_a_class(self, export: Export, probe: Probe) -> bool:
        reach = self.oracle.graph.reach(sp.Tuple(*export.results))
        classes = (var for var in reach if isinstance(var, Size) and var.range.conditions)
        return any(self._is_empty(size, probe.point) for size in classes)

    def may_refuse(self, export: Export, probe: Probe) -> bool:
        """Whether a class that matters is empty, or a result has a pole or divides by 0.

        Raises Undefined where a function has no value, though differences around it may settle.
        """
        if self.lacks_a_class(export, probe):
            return True
        if any(self._divides_by_zero(result, probe.point) for result in export.results):
            return True
        named = self.oracle.graph.names(sp.Tuple(*export.results))
        slopes = (var.definition for var in named if isinstance(var.definition, Slope))
        functions = [slope.args[0] for slope in slopes if isinstance(slope.args[0], Quantity)]
        for result in (*sorted(functions, key=lambda var: var.serial), *export.results):
            expected = self.expected(result, probe)
            among = self.sample(
                result, export, replace(probe, judged=True), np.ones(len(expected.places))
            )
            if any(abs(value) > probe.precision.huge for value in expected.rough(among)):
                return True
        return False

    def is_derivative(self, quantity: Quantity) -> bool:
        return self.oracle.contains(quantity, Slope)

    def on_kink(self, quantity: Quantity, probe: Probe) -> bool:
        key = (quantity, *probe.point.items())
        if key not in self._kinks:
            self._kinks[key] = on_kink(self.oracle, quantity, probe.point) or (
                self.is_derivative(quantity) and self._has_zero_norm(quantity, probe.point)
            )
        return self._kinks[key]

    def _has_zero_norm(self, quantity: Quantity, point: Point) -> bool:
        graph = self.oracle.graph
        return self._has_zero(radicands(graph.behind(quantity), graph.formula), point)

    def _divides_by_zero(self, result: Quantity, point: Point) -> bool:
        return self._has_zero(list(sp.ordered(divisors(self.oracle.graph.behind(result)))), point)

    def _has_zero(self, formulas: list[sp.Expr], point: Point) -> bool:
        """Whether an entry of one is exactly 0. Those of a bound symbol are passed over."""
        for formula in formulas:
            if point.keys() >= {*self.oracle.graph.inputs(formula)}:
                with contextlib.suppress(Undefined, Borderline):
                    places = self.oracle.places(formula, point)
                    rough = self.oracle.values(formula, point, places, 18)
                    zeros = [k for k, value in enumerate(rough) if not value][:2]
                    if not all(Expected(self.oracle, formula, point).settled(zeros)):
                        return True
        return False

    def sample(
        self, quantity: Quantity, export: Export, probe: Probe, got: np.ndarray
    ) -> list[int]:
        """The entries to judge. A derivative costs two evaluations for each, so some must do."""
        odd = [int(k) for k in np.flatnonzero(np.isnan(got))[:1]]
        odd += [int(k) for k in np.flatnonzero(np.isinf(got))[:2]]
        if not probe.judged:
            return odd
        everything = list(range(len(got)))
        if not self.is_derivative(quantity):
            return everything
        steps = _POINT_STEPS.get(probe.category, _EXTREME_STEPS)
        if self._alone and probe.category is Category.SHAPE:
            steps = _POINT_STEPS[Category.BRANCH]
        count = max(steps // self._effort(quantity, export), 1 + (probe.category in _POINT_STEPS))
        if count >= len(got):
            return everything
        places, sizes = self.expected(quantity, probe).places, np.abs(np.nan_to_num(got))
        focus = [k for k, place in enumerate(places) if probe.focus and place == probe.focus]
        rng = random.Random(str([*entries(tuple(probe.point.values()))]))
        rng.shuffle(everything)
        # Digits are lost in the smallest entry, and a wrong formula shows in the largest.
        ends = [int(sizes.argmin()), int(sizes.argmax())]
        order = focus + (ends[::-1] if probe.category in _POINT_STEPS else ends) + everything
        chosen = list(dict.fromkeys(order))[:count]
        in_sum = probe.category in _POINT_STEPS and probe.precision is DOUBLE and not odd
        if in_sum and self._is_off_in_sum(quantity, probe, got):
            return sorted(everything)
        return list(dict.fromkeys(odd + chosen))

    def ignores(self, export: Export) -> Array | None:
        """The scores of a loss, if no change in them changes it."""
        scores = [a for a in (*export.wrt, *export.arguments) if a.axes and is_real(a)][:1]
        if not scores or not export.name.endswith(("_loss", "_loss_and_grad")):
            return None
        loss, (var,) = export.results[0], scores
        ordinary, compared = ordinary_point(export.arguments, 0, named=False)[var], False
        for probe in self.plan(export).probes:
            if probe.category not in _POINT_STEPS:
                break
            other = {**probe.point, var: _redrawn(ordinary, probe.point[var])}
            with contextlib.suppress(Undefined, Unreliable), self.limited():
                first = self.expected(loss, probe)
                second = Expected(self.oracle, loss, other)
                every = range(len(first.places))
                for a, b in zip(first.rough(every), second.rough(every), strict=True):
                    if abs(a - b) > max(abs(a) * 1e-17, 1e-24):
                        return None
                compared = True
        return var if compared else None

    def _is_second_derivative(self, quantity: Quantity) -> bool:
        slopes = self.oracle.graph.formula(quantity).atoms(Slope)
        return any(self.oracle.contains(slope.args[0], Slope) for slope in slopes)

    def _is_empty(self, size: Size, point: Point) -> bool:
        return not self.oracle.values(size, point, [{}], 10)[0]

    def _effort(self, quantity: Quantity, export: Export) -> int:
        """The steps that one entry takes at an ordinary point."""
        key = (quantity, *export.arguments)
        if key not in self._efforts:
            point, steps = ordinary_point(export.arguments, 0, named=False), _STEPS_ALONE
            with contextlib.suppress(Undefined, Unreliable):
                places = self.oracle.places(quantity, point)
                steps = self.oracle.evaluate(quantity, point, places[:1], 18).steps
            self._efforts[key] = steps + 1
        return self._efforts[key]

    def _is_off_in_sum(self, gradient: Quantity, probe: Probe, got: np.ndarray) -> bool:
        """Tests all of a gradient at the price of one entry, by the slope in one direction."""
        slope, point = gradient.definition, probe.point
        if not isinstance(slope, Slope) or slope.along is not None or gradient.within:
            return False
        of, wrt = slope.args
        if self.oracle.graph.axes(of) or wrt not in point or gradient.dimensions != wrt.dimensions:
            return False
        if any(isinstance(value, Copies) for value in point.values()):
            return False
        weights = 2 + np.cos(32 * np.array([*entries(point[wrt])], dtype=float))
        try:
            (true,) = self.oracle.values(Slope(of, wrt, 2 + sp.cos(32 * wrt)), point, [{}], 18)
        except Undefined:
            return False
        return bool(abs(mp.fdot(got, weights) - true) > 1e-11 * np.abs(got).sum())


def _is_vast(point: Point) -> bool:
    """Whether a search would need many more digits to see a step of size 1."""
    return any(isinstance(x, float) and abs(x) > 1e20 for x in entries(tuple(point.values())))


def _redrawn(ordinary: Any, shape: Any) -> Any:
    """Other entries for an array, each between two ordinary ones so that it stays in its domain."""
    pool = [*entries(ordinary)]
    rng = random.Random(0)

    def draw(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(draw, value))
        return 0.3 * rng.choice(pool) + 0.7 * rng.choice(pool)

    return draw(shape)
