"""The integral of a product over the random entries that it reads, one dimension after another."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import sympy as sp
from mpmath import mp, mpf
from sympy import Expr

from derive.core import nodes
from derive.core.chance import Chain
from derive.core.indices import Axis
from derive.core.memo import memoised
from derive.core.variable import Var
from derive.distributions import Categorical, Law, Normal, OverAnAxis, VectorLaw
from derive.distributions.vectors import Conditional
from derive.oracle.compiler import Compiler
from derive.oracle.dependence import Dependence, Entry, Placed
from derive.oracle.frame import Frame, Place
from derive.oracle.measures import Measure, is_affine, measure_of, template
from derive.oracle.special import Real, Unreliable, exact_sum

Values = Mapping[Entry, Real]
# Given the values so far: a measure or the masses of 0, 1, ..., and the values at a point of it.
Dimension = Callable[[Values], tuple[Measure | list[Real], Callable[[Real], Values]]]

_MOST_EVALUATIONS = 150_000
_TOO_MANY = "an expectation has too many dimensions to evaluate"
_NO_ENCLOSURE = (*nodes.ACCUMULATIONS, nodes.Root)


class PlacedFactor(NamedTuple):
    """A formula at a place. With a rate, the exponential of that rate times the formula."""

    expr: Expr
    place: Place
    entries: frozenset[Entry]
    rate: Real | None


class Joint:
    """The laws are read at `place`, besides each entry's own position."""

    def __init__(
        self, compiler: Compiler, dependence: Dependence, chain: Chain, frame: Frame, place: Place
    ) -> None:
        self._compiler, self._dependence, self._frame = compiler, dependence, frame
        self._laws, self._place, self._evaluations = dict(chain), place, 0

    def sources(self, entries: Iterable[Entry]) -> set[object]:
        """Factors are independent unless they have one of these in common."""
        return {(var, at[: self._stack(var)]) for var, at in self._with_parents(entries)}

    def are_normal(self, entries: Iterable[Entry]) -> bool:
        return all(self._is_normal(var) for var, _ in self._with_parents(entries))

    def mean(self, factors: Sequence[PlacedFactor]) -> Real:
        entries = self._with_parents(entry for factor in factors for entry in factor.entries)
        frame, start = self._frame, dict[Entry, Real]()
        switches = [x for f in factors for x in self._dependence.switches(f.expr, frame, f.place)]
        degrees = self._degrees(factors, entries, bool(switches))
        dimensions: list[Dimension] = [partial(self._dimension, entry) for entry in entries]
        if switches or degrees[0] == math.inf:
            if (value := self._certified(factors, entries, bool(switches))) is not None:
                return value
            if entries[1:] and self.are_normal(entries):
                start, dimensions = self._rotated(factors, dimensions)
                degrees = [*(math.inf for _ in dimensions[1:]), sum(map(self._degree, factors))]
            elif sum(not self._laws[var].is_discrete for var, _ in entries) > 2:
                raise Unreliable(_TOO_MANY)

        def over(k: int, values: Values) -> Real:
            if k == len(dimensions):
                return self._product(factors, values)
            (measure, at), later = dimensions[k](values), dimensions[k + 1 :]
            if isinstance(measure, list):
                return exact_sum(p * over(k + 1, at(mpf(i))) for i, p in enumerate(measure) if p)
            cuts = [z for switch in switches for z in self._cuts(switch, measure, at, later)]
            return measure.mean(lambda z: over(k + 1, at(z)), cuts, degrees[k], frame.digits, k > 0)

        return over(0, start)

    def _degree(self, factor: PlacedFactor) -> float:
        return self._dependence.degree(factor.expr, True) if factor.rate is None else math.inf

    def _degrees(
        self, factors: Sequence[PlacedFactor], entries: Sequence[Entry], has_kinks: bool
    ) -> list[float | None]:
        """In each entry, of the integral over the later ones. None where it is not known."""
        is_plain = all(is_affine(type(self._laws[var])) for var, _ in entries)
        *earlier, last = (
            sum(self._degree(f) for f in factors if not f.entries.isdisjoint(entries[k:]))
            for k in range(len(entries))
        )
        if has_kinks or math.inf in (*earlier, last) or not is_plain:
            return [*[math.inf] * len(earlier), last if is_plain else math.inf]
        return [*(earlier if self.are_normal(entries) else [None] * len(earlier)), last]

    def _stack(self, var: Var) -> int:
        return len(var.axes) - isinstance(self._laws[var], VectorLaw)

    def _place_of(self, entry: Entry) -> Place:
        """Where its law is read."""
        var, at = entry
        return {**self._place, **dict(zip(var.dimensions[: self._stack(var)], at, strict=False))}

    @memoised
    def _parents(self, entry: Entry) -> frozenset[Entry]:
        parameters = sp.Tuple(*self._laws[entry[0]].parameters)
        direct = self._dependence.entries(parameters, self._frame, self._place_of(entry))
        return direct.union(*map(self._parents, direct))

    def _with_parents(self, entries: Iterable[Entry]) -> list[Entry]:
        """Each after its parents. Counts come early, since their jumps would spoil a quadrature."""
        found = set(entries)
        found, order = found.union(*map(self._parents, found)), list(self._laws)

        def rank(entry: Entry) -> tuple[Any, ...]:
            is_early = self._laws[entry[0]].is_discrete and not self._parents(entry)
            return not is_early, order.index(entry[0]), entry[1]

        return sorted(found, key=rank)

    def _with(self, values: Values) -> Frame:
        def source(var: Var, place: Place) -> Real:
            entry = var, tuple(place[axis] for axis in var.dimensions)
            if entry not in values:
                raise Unreliable(f"it is not known which entries of {var} are read")
            return values[entry]

        return self._frame.child({var: partial(source, var) for var in self._laws})

    def _product(self, factors: Sequence[PlacedFactor], values: Values) -> Real:
        self._evaluations += 1
        if self._evaluations > _MOST_EVALUATIONS:
            raise Unreliable(_TOO_MANY)
        frame = self._with(values)
        found = ((self._compiler(f.expr)(frame, f.place), f.rate) for f in factors)
        return mp.fprod(x if rate is None else mp.exp(rate * x) for x, rate in found)

    def _conditional(self, entry: Entry, values: Values) -> Conditional:
        (var, at), law, frame = entry, self._laws[entry[0]], self._with(values)

        def numbers(parameter: Expr, axes: Sequence[Axis], place: Place) -> Any:
            if not axes:
                return self._compiler(parameter)(frame, place)
            span = range(frame.run.lengths[axes[0].base])
            return [numbers(parameter, axes[1:], {**place, axes[0]: i}) for i in span]

        indices, place = law.indices if isinstance(law, OverAnAxis) else (), self._place_of(entry)
        ranks = law.ranks if indices else [0] * len(law.args)
        own = tuple(
            numbers(x, indices[:k], place) for x, k in zip(law.parameters, ranks, strict=True)
        )
        if not isinstance(law, VectorLaw):
            return Conditional(type(law), own)
        known = {i[-1]: x for (other, i), x in values.items() if other == var and i[:-1] == at[:-1]}
        return law.conditional(own, known, at[-1])

    def _dimension(self, entry: Entry, values: Values) -> tuple[Any, Callable[[Real], Values]]:
        kind, parameters, stretch = self._conditional(entry, values)
        if kind is None:
            return [mp.one], lambda z: {**values, entry: stretch}
        if kind is Categorical:
            return parameters[0], lambda z: {**values, entry: z}
        measure, value = measure_of(kind, parameters)
        return measure, lambda z: {
            **values,
            entry: stretch * value(z) if stretch != 1 else value(z),
        }

    def _certified(
        self, factors: Sequence[PlacedFactor], entries: Sequence[Entry], has_kinks: bool
    ) -> Real | None:
        """In one dimension, by the quadrature that cannot miss a peak or a kink.

        It finds no bound where a logarithm meets a singular end, and is slow on differences. A
        smooth integrand is then left to the plain rule.
        """
        (var, _), place = entries[0], {a: i for f in factors for a, i in f.place.items()}
        is_plain = all(f.rate is None and f.place.items() <= place.items() for f in factors)
        if entries[1:] or self._laws[var].is_discrete or not is_plain:
            return None
        product = sp.Mul(*(factor.expr for factor in factors))
        kind, parameters, _ = self._conditional(entries[0], {})
        is_slow = not has_kinks and self._compiler.contains(product, nodes.Slope)
        if kind is None or is_slow or self._has_no_enclosure(product):
            return None
        measure_of(kind, parameters)  # it checks them
        symbols, z, value, law = template(kind)
        integral = sp.Integral(
            nodes.At.of(product, {var: value}) * law.density(z), (z, *law.support)
        )
        frame = self._frame.fixing(dict(zip(symbols, parameters, strict=True)))
        try:
            return self._compiler(integral)(frame, place)
        except Unreliable:
            if has_kinks:
                raise
            return None

    def _has_no_enclosure(self, expr: Expr) -> bool:
        if not self._dependence.is_random(expr) or not self._compiler.contains(
            expr, *_NO_ENCLOSURE
        ):
            return False
        parts = expr.args or [self._compiler.graph.formula(expr)]
        return isinstance(expr, _NO_ENCLOSURE) or any(map(self._has_no_enclosure, parts))

    def _is_normal(self, var: Var) -> bool:
        law: Law = self._laws[var]
        mean, *spread = law.parameters
        is_fixed = not self._dependence.is_random(sp.Tuple(*spread))
        return law.is_normal and is_fixed and self._dependence.is_affine(mean)

    def _rotated(
        self, factors: Sequence[PlacedFactor], dimensions: Sequence[Dimension]
    ) -> tuple[dict[Entry, Real], list[Dimension]]:
        """Standard normal variables have a density that no rotation changes. So only the directions
        in which the factors vary are integrated over.
        """

        def at(direction: Sequence[Real]) -> dict[Entry, Real]:
            values: Values = {}
            for dimension, z in zip(dimensions, direction, strict=True):
                values = dimension(values)[1](z)
            return dict(values)

        centre = at([mp.zero] * len(dimensions))
        frames = [self._with(x) for x in (centre, *map(at, mp.eye(len(dimensions)).tolist()))]
        basis: list[Any] = []
        for factor in factors:
            for total, place in self._dependence.sums(factor.expr, self._frame, factor.place):
                middle, *moved = (self._compiler(total)(frame, place) for frame in frames)
                slope = mp.matrix(moved) - middle
                rest = slope - sum((mp.fdot(slope, q) * q for q in basis), 0 * slope)
                if mp.norm(rest) > mp.norm(slope) * mp.sqrt(mp.eps):
                    basis.append(rest / mp.norm(rest))
        if basis[2:]:
            raise Unreliable(_TOO_MANY)
        standard = measure_of(Normal, (mp.zero, mp.one))[0]

        def along(end: Values, values: Values) -> tuple[Measure, Callable[[Real], Values]]:
            return standard, lambda z: {e: x + z * (end[e] - centre[e]) for e, x in values.items()}

        return centre, [partial(along, at(list(q))) for q in basis]

    def _cuts(
        self,
        switch: Placed,
        measure: Measure,
        at: Callable[[Real], Values],
        later: Sequence[Dimension],
    ) -> Iterator[Real]:
        """Where a branch changes, or where a change in a later dimension meets an edge of it."""

        def zeros(corner: int) -> list[Real | None]:
            places = measure.nodes(measure.low, measure.high, 3)
            columns = [list(self._pinned(switch, at(z), later, corner)) for z in places]
            return [_zero(places, gaps, measure) for gaps in zip(*columns, strict=False)]

        if not later:
            yield from (z for z in zeros(0) if z is not None)
            return
        for first, second in zip(zeros(0), zeros(1), strict=False):
            if (
                first is not None
                and second is not None
                and mp.almosteq(first, second, mp.sqrt(mp.eps))
            ):
                yield first

    def _pinned(
        self, switch: Placed, values: Values, later: Sequence[Dimension], corner: int
    ) -> Iterator[Real]:
        """The switch, with each later variable at each of its edges, and at one place inside."""
        if not later:
            yield self._compiler(switch[0])(self._with(values), switch[1])
            return
        measure, at = later[0](values)
        if isinstance(measure, list):
            places = list(map(mpf, range(len(measure))))
        else:
            inside = measure.nodes(measure.low, measure.high, 2)[corner]
            places = [*filter(mp.isfinite, (measure.low, measure.high)), *measure.kinks, inside]
        for z in places:
            yield from self._pinned(switch, at(z), later[1:], corner)


def _zero(places: Sequence[Real], gaps: Sequence[Real], measure: Measure) -> Real | None:
    """Of the line through these points."""
    first, second = ((gaps[k] - gaps[0]) / (places[k] - places[0]) for k in (1, 2))
    noise = max(map(abs, gaps)) * mp.sqrt(mp.eps)
    if not abs(first - second) <= noise:
        if measure.is_discrete:
            return mp.inf
        raise Unreliable("the kinks of an integrand in several dimensions were not found")
    return places[0] - gaps[0] / first if abs(first) > noise else None
