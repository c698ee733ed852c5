"""The points at which a function for an export is tried, and how closely at each."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial

import sympy as sp
from sympy import Expr

from derive.accuracy import extremes, padding
from derive.accuracy.precision import DOUBLE, Precision
from derive.core.entries import Export
from derive.core.matrices import OfMatrix
from derive.core.nodes import ACCUMULATIONS, Reduction
from derive.core.summation import Summation
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.oracle.branches import explore
from derive.oracle.frame import Place
from derive.oracle.gaps import gapped_points
from derive.oracle.ordered import telling_points
from derive.oracle.points import Point, lengths, mapped, ordinary_point, resized
from derive.oracle.structured import ill_conditioned, in_domain
from derive.verify.trials import example_values, floored_point
from derive.verify.unreached import possible
from derive.verify.verifier import Verifier

ORDINARY = "inputs are ordinary"
_ORDINARY_POINTS = 3
# By the number of indices that run over one batch at once: the samples of a large batch, which
# is longer than any block that code works in, and the most that a branch may ask for.
_SIZES = {1: (70_001, 3_000_000), 2: (701, 3_000)}
_SIZES_BEYOND = (53, 200)
# The same where each entry is an integral, and the samples of an ordinary batch then.
_SIZES_WITH_INTEGRALS = {1: (801, 3_000)}
_FEW_INTEGRALS = 4


class Category(Enum):
    ORDINARY = auto()
    BRANCH = auto()  # on, near or beyond a kink
    SHAPE = auto()  # ordinary numbers in an unusual batch
    EXTREME = auto()
    PADDING = auto()
    SWEEP = auto()
    PAIR = auto()


@dataclass(frozen=True, eq=False)
class Probe:
    category: Category
    phrase: str
    point: Point
    focus: Place = field(default_factory=dict)  # an entry that must be among those judged
    # If false, the oracle is asked only when the code raises, or gives NaN or infinity.
    judged: bool = True
    precision: Precision = DOUBLE


@dataclass(frozen=True)
class Plan:
    probes: list[Probe]
    unreached: list[str]  # the condition of each branch


@dataclass(frozen=True)
class Region:
    """How far the probes may go."""

    held: Point = field(default_factory=dict)  # inputs that keep one value throughout
    longest: float = math.inf  # the most members that an axis may have
    named: bool = True  # as for `ordinary_point`


def needed(export: Export) -> list[Quantity]:
    """The export's results, and then what else must be defined for it to answer."""
    return [*export.results, *(item for item in export.requires if isinstance(item, Quantity))]


def plan(verifier: Verifier, export: Export, room: int, scope: Region) -> Plan:
    """All probes. Of the sweeps and pairs, only about `room` are judged."""
    symbols, whole = list(export.arguments), sp.Tuple(*needed(export))
    drawn = partial(ordinary_point, symbols, named=scope.named)
    starts = [drawn(seed, scope.held) for seed in range(_ORDINARY_POINTS)]
    along = {
        x.base for part in numerical_parts(verifier, whole) for x in verifier.sheet.graph.axes(part)
    }
    for axis in (x for x in sorted(along) if x.of_samples and x.points is None):
        starts = [
            resized(point, axis, min(lengths(point)[axis], _FEW_INTEGRALS)) for point in starts
        ]
    for owner, example in verifier.derivation.examples:
        if owner in verifier.graph.reach(whole) and example.keys() <= set(symbols):
            values = {k: v if k.axes else float(v) for k, v in example_values(example).items()}
            starts.append(drawn(0, {**values, **scope.held}))
    points: list[Point] = list(starts)
    base = starts[0]
    constant = extremes.constant_class(base)
    for floor in export.floors:
        points += [floored_point(verifier.oracle, whole, symbols, floor), {**constant, floor: 0.25}]
    probes = [Probe(Category.ORDINARY, ORDINARY, {**point, **scope.held}) for point in points]
    sizes = _SIZES.get(_depth(verifier, whole), _SIZES_BEYOND)
    if along:
        sizes = _SIZES_WITH_INTEGRALS.get(_depth(verifier, whole), _SIZES_BEYOND)
    large, longest = (int(min(size, scope.longest)) for size in sizes)
    graph = verifier.definitions.graph
    ordered = [
        (f"{axis.name} has length {length}", point)
        for axis, length, point in telling_points(graph, whole, symbols, scope.held, scope.named)
        if length <= scope.longest
    ]
    gaps = list(gapped_points(base))
    starts += [point for _, point in (*ordered, *gaps[:1])]
    found = explore(verifier.definitions, whole, symbols, starts, longest, scope.held)
    probes += [Probe(Category.BRANCH, each.phrase, each.point, each.focus) for each in found.points]
    shapes = [
        *([("a class is constant", constant)] if constant != base else []),
        *extremes.small_batches(base),
        *ordered,
        *gaps,
        *extremes.coincidences(base),
        *extremes.exact_entries(base),
        *extremes.large_batches(base, large),
        *(
            (f"{var} is ill-conditioned", {**base, var: ill_conditioned(var, base[var])})
            for var in symbols
            if var.axes and var.dimensions[-1].base.in_matrices and _is_square(var)
        ),
    ]
    probes += [
        Probe(Category.SHAPE, *named) for named in shapes if scope.held.items() <= named[1].items()
    ]
    first, sweep, pairs = extremes.extreme_points(base, scope.held)
    first = [*first, *extremes.near_duplicates(base, scope.held)]
    probes += [Probe(Category.EXTREME, *named) for named in first]
    integrates = verifier.definitions.integrates(whole)  # quadrature finds no bound at padding
    for named in padding.padded_points(base, scope.held):
        probes.append(Probe(Category.PADDING, *named, judged=not integrates))
    for named in extremes.clustered(base, scope.held):
        probes.append(Probe(Category.EXTREME, *named, judged=False))
    for kind, group, count in (
        (Category.SWEEP, sweep, room),
        (Category.PAIR, pairs, max(room // 4, room - len(sweep))),
    ):
        chosen = set(extremes.spread(list(range(len(group))), count))
        probes += [Probe(kind, *named, judged=k in chosen) for k, named in enumerate(group)]
    if structured := [var for var in symbols if var.structure]:
        probes = [
            replace(x, point={**x.point, **{v: in_domain(v, x.point[v]) for v in structured}})
            for x in probes
        ]
    if exact := _compared_exactly(verifier, whole):
        probes = [replace(probe, point=_as_meant(probe.point, exact)) for probe in probes]
    return Plan(probes, possible(verifier.graph, found.unreached))


def numerical_parts(verifier: Verifier, whole: Expr) -> list[Expr]:
    """The integrals and the long sums behind it for which no closed form was found."""
    parts = verifier.sheet.graph.behind(whole).atoms(*ACCUMULATIONS)
    return [x for x in parts if not isinstance(x, Summation) or x.written_out() is None]


def _is_square(var: Var) -> bool:
    return len(var.axes) > 1 and var.dimensions[-1].base is var.dimensions[-2].base


def _compared_exactly(verifier: Verifier, whole: Expr) -> dict[float, Expr]:
    """The numbers, such as the 0.1 of `Eq(x, 0.1)`, that only code can find a float equal to."""
    tests = verifier.definitions.graph.behind(whole).atoms(sp.Eq, sp.Ne)
    sides = (side for test in tests for side in test.args if side.is_Rational)
    return {float(side): side for side in sides if side != sp.Rational(float(side))}


def _as_meant(point: Point, exact: dict[float, Expr]) -> Point:
    return {var: mapped(value, lambda x, _: exact.get(x, x)) for var, value in point.items()}


def _depth(verifier: Verifier, whole: Expr) -> int:
    graph = verifier.definitions.graph
    bodies = (node.body for node in graph.behind(whole).atoms(Reduction, OfMatrix))
    counts = (
        sum(axis.of_samples and axis.points is None for axis in graph.axes(expr))
        for expr in (*graph.names(whole), *bodies)
    )
    return max(1, *counts)
