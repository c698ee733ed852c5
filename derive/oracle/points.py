"""Test points. They are irregular, since many slips vanish at equal sizes and unit variances."""

import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from mpmath import mp
from sympy import S

from derive.core.indices import Axis, Range, Size
from derive.core.symbols import (
    Array,
    Choice,
    Column,
    Given,
    Index,
    Labels,
    Vector,
    bounds,
    is_masked,
)
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.structured import in_domain

# A float for a scalar, and nested tuples for an array, in the order of its dimensions.
# An exact SymPy number may stand for a scalar, and a named quantity may be given a value.
Point = Mapping[Var, Any]

_EXTENTS = (3, 4, 2, 5)
_CELL_SIZES = (4, 3, 5, 6)
_TRIES, _STEPS = 6, (0.25, -0.25, 0)  # for an entry that is to pass a comparison
_FAR_END = 1e9  # from here on, a step of 1 into a domain would be mostly rounding


def ordinary_point(
    symbols: Iterable[Var], seed: int, fixed: Point | None = None, *, named: bool = True
) -> dict[Var, Any]:
    """Small batches and short decimals for `symbols`, the same on every run and platform.

    A symbol's numbers follow from its name, so they stay when others are added. Unless `named`,
    they follow from its place among the symbols, so they stay when it is renamed.
    """
    fixed = fixed or {}
    wanted = in_order([*symbols, *fixed])
    point: dict[Var, Any] = {}

    def length(axis: Axis) -> int:
        return _length(axis.base, wanted, fixed, seed)

    def filled(var: Var, axes: tuple[Axis, ...], rng: random.Random) -> Any:
        if axes:
            return tuple(filled(var, axes[1:], rng) for _ in range(length(axes[0])))
        if isinstance(var, Choice):
            return _position(var, length(var.among), rng)
        return _real(rng, 1.2) if _is_any_real(var) else _draw(var, point, rng)

    for place, var in enumerate(wanted):
        rng = random.Random(f"{var.name if named else place} {seed}")
        classes = _classes(var.range, wanted, fixed, seed, named) if isinstance(var, Column) else []
        if var in fixed:
            point[var] = fixed[var]
        elif isinstance(var, Size):
            point[var.range.whole.size] = length(var.range.axis)
        elif isinstance(var, Labels):
            point[var] = tuple(labels[var] for labels in classes)
        elif isinstance(var, Column) and not isinstance(var, Choice):
            point[var] = tuple(_member(var, point, rng, labels) for labels in classes)
        elif var.axes or isinstance(var, Choice):
            point[var] = filled(var, var.dimensions, rng)
        else:
            point[var] = _draw(var, point, rng)
        if var.axes and is_real(var) and var not in fixed:
            point[var] = in_domain(var, _untied(var, point))
            if isinstance(var, Array) and var.tests:
                point[var] = _passing(var, point, rng)
    return point


def _position(choice: Choice, length: int, rng: random.Random) -> int:
    position = int(rng.random() * length)
    return (position + 1) % length if position == choice.ignore else position


def _passing(array: Array, point: Point, rng: random.Random) -> Any:
    """With an entry in each row and column that passes each comparison, and others as they are."""
    spare = [_draw(array, point, rng) for _ in range(_TRIES)]

    def passing(x: float, at: tuple[int, ...]) -> float:
        turn = sum(at) % max(2, len(array.tests)) if at[-1] or array.tests[1:] else 0
        if turn >= len(array.tests):
            return x
        rng.shuffle(spare)
        apart = (round(y + sum(at) / 1000, 6) for y in spare)
        return meeting(array.tests[turn], array, point, x, *apart)

    return mapped(point[array], passing)


def meeting(test: Any, array: Array, point: Point, *tries: float) -> float:
    """An entry that passes a comparison: one of `tries`, or else one near what it compares with."""
    marks = (float(side) + step for side in test.args if side.is_number for step in _STEPS)
    allowed = (x for x in (*tries, *marks) if allows(array, x, point))
    return next((x for x in allowed if _passes(test, array, x)), tries[0])


@lru_cache(maxsize=4096)
def _passes(test: Any, array: Array, entry: float) -> bool:
    try:
        return bool(test.xreplace({array: sp.Rational(entry)}))
    except TypeError:  # it has no real value there
        return False


def _untied(var: Var, point: Point) -> Any:
    """Equal entries would put a maximum or a comparison on its kink."""
    taken: set[float] = set()
    low, high = ends(var, point)
    step = _tidy(min(high - low, 1) / 1000, min(high - low, 1) / 1000)

    def apart(x: float, at: tuple[int, ...]) -> float:
        while x in taken and x < (moved := _tidy(x + step, step)) < high:
            x = moved
        taken.add(x)
        return x

    return mapped(point[var], apart)


def in_order(symbols: Iterable[Var]) -> list[Var]:
    """Those that need a value, with the inputs that their domains mention, as declared."""
    found = set(symbols)
    for _ in range(len(found)):
        found |= {end for var in found for end in var.domain.free_symbols}
    free = (var for var in found if not isinstance(var, Index) and not _is_grid_size(var))
    return sorted(free, key=lambda var: var.serial)


def _is_grid_size(var: Var) -> bool:
    return isinstance(var, Size) and var.range.points is not None


def _fixed_length(axis: Axis, fixed: Point) -> int | None:
    for var, value in fixed.items():
        if var == axis.whole.size:
            return int(value)
        for own in var.dimensions if isinstance(value, tuple) else ():
            if own.base is axis:
                return len(value)
            value = value[0]
    return None


def _length(axis: Axis, wanted: list[Var], fixed: Point, seed: int) -> int:
    """Axes differ in length, so that a transposed array cannot pass."""
    if axis.of_samples:
        return len(_classes(axis.whole, wanted, fixed, seed))
    used = {own.base for var in wanted for own in var.axes if not own.of_samples}
    used |= {var.among for var in wanted if isinstance(var, Choice) and not var.among.of_samples}
    rank = sum(other < axis for other in used) + seed * (not axis.hidden)
    return _fixed_length(axis, fixed) or _EXTENTS[rank % len(_EXTENTS)]


def _classes(
    batch: Range, wanted: list[Var], fixed: Point, seed: int, named: bool = False
) -> list[dict[Var, int]]:
    """Each sample's labels. Every combination of them occurs, in unequal numbers."""
    labels = [var for var in wanted if isinstance(var, Labels) and var.range is batch]
    sizes = ((2, 3) if labels else (1,)) if batch.axis.has_sequences else _CELL_SIZES
    samples = [
        {var: 1 if cell >> bit & 1 else -1 for bit, var in enumerate(labels)}
        for cell in range(max(2, 2 ** len(labels)))
        for _ in range(sizes[(cell + seed) % len(sizes)])
    ]
    rng = random.Random(f"{batch.axis.name * named} {seed}")
    samples.sort(key=lambda _: rng.random())
    if count := _fixed_length(batch.axis, fixed):
        samples = [samples[i % len(samples)] for i in range(count)]
    for var in labels:
        if isinstance(fixed.get(var), tuple):
            samples = [{**sample, var: y} for sample, y in zip(samples, fixed[var], strict=True)]
    return samples


def _real(rng: random.Random, spread: float) -> float:
    return round((2 * rng.random() - 1) * spread, 2) or 0.07


def _member(column: Column, point: Point, rng: random.Random, labels: Mapping[Var, int]) -> float:
    if not _is_any_real(column):
        return _draw(column, point, rng)
    positive = next(iter(labels.values()), 1) > 0
    return round(_real(rng, 2.3) + 0.9 if positive else _real(rng, 1.3) - 0.3, 2)


def ends(var: Var, point: Point) -> tuple[float, float]:
    """The ends of a symbol's domain, given the values chosen so far."""
    return _ends(var, tuple((end, point.get(end, end)) for end in _mentioned(var)))


# These go by the symbol, since SymPy builds an interval each time that Reals is hashed or compared.
@lru_cache(maxsize=256)
def _mentioned(var: Var) -> tuple[Var, ...]:
    return tuple(var.domain.free_symbols)


@lru_cache(maxsize=1024)
def _ends(var: Var, values: tuple[tuple[Var, Any], ...]) -> tuple[float, float]:
    scalars = {other: sp.sympify(value) for other, value in values}
    low, high = (float(end.xreplace(scalars)) for end in bounds(var.domain)[:2])
    return low, high


@lru_cache(maxsize=256)
def _is_any_real(var: Var) -> bool:
    return var.domain == S.Reals


def _draw(var: Var, point: Point, rng: random.Random) -> float:
    low, high = ends(var, point)
    share = 0.06 + 0.8 * rng.random()
    if var.is_whole:
        count = max(low, -3) + 2 + int(4 * share)
        return count if count <= high else count % (high + 1)
    if math.isinf(low) and math.isinf(high):
        return _real(rng, 2.3)
    if math.isinf(low) or math.isinf(high):
        end = abs(low if math.isinf(high) else high)
        distance = round(0.25 + 2.4 * share, 2) * (end if end > _FAR_END else 1)
        return _tidy(low + distance if math.isinf(high) else high - distance, 0.01)
    return _tidy(low + share * (high - low), (high - low) / 50)


def _tidy(value: float, resolution: float) -> float:
    return round(value, -math.floor(math.log10(resolution))) if resolution else value


def allows(var: Var, value: float, point: Point) -> bool:
    low, high = ends(var, point)
    _, _, low_open, high_open = bounds(var.domain)
    on_edge = (low_open and value == low) or (high_open and value == high)
    whole = not var.is_whole or float(value).is_integer()
    is_inside = math.isfinite(value) and low <= value <= high and whole and not on_edge
    return is_inside or (value == -math.inf and is_masked(var))


def is_valid(point: Point) -> bool:
    """Whether every scalar and column lies in its domain."""
    return all(
        allows(var, float(entry), point)
        for var, value in point.items()
        if isinstance(var, Given | Array)
        for entry in {min(entries(value)), max(entries(value))}
    )


def entries(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        yield from (entry for part in value for entry in entries(part))
    else:
        yield value


def with_first(value: Any, entry: float) -> Any:
    """A scalar or an array, with another first entry."""
    return (with_first(value[0], entry), *value[1:]) if isinstance(value, tuple) else entry


def wide_points(symbols: Iterable[Var], marks: Iterable[float] = ()) -> Iterator[dict[Var, Any]]:
    """Points far from the ordinary ones, and on either side of the numbers in `marks`.

    They catch a claim that is false only in part of its domain.
    """
    symbols = list(symbols)
    targets = [0.0, 1.0, -1.0, -7.3, 6.1, -31.7, 29.3, -0.013, 0.017, 0.983, -213.7, 241.3]
    targets += [sign * mark * k for mark in marks for sign in (1, -1) for k in (0.93, 1, 1.07, 2.3)]
    for seed, target in enumerate(targets):
        base = ordinary_point(symbols, seed)
        for var, value in base.items():
            if isinstance(var, Labels | Choice | Size | Vector):
                continue
            moved = with_first(value, target)
            if not var.is_whole and is_valid(point := {**base, var: moved}):
                yield point


def mapped(
    value: Any, change: Callable[[Any, tuple[int, ...]], Any], at: tuple[int, ...] = ()
) -> Any:
    """A scalar or an array, with `change` applied to each entry and its position."""
    if isinstance(value, tuple):
        return tuple(mapped(part, change, (*at, i)) for i, part in enumerate(value))
    return change(value, at)


def lengths(point: Point) -> dict[Axis, int]:
    """The number of distinct members of each axis, by the base of its family."""
    found: dict[Axis, int] = {}
    for var, value in point.items():
        if isinstance(var, Size):
            found[var.range.axis] = len(value.counts) if isinstance(value, Copies) else int(value)
        for axis in var.dimensions if isinstance(value, tuple) else ():
            found[axis.base], value = len(value), value[0]
    return found


def is_real(var: Var) -> bool:
    """Whether its entries can move by a little, unlike labels, choices and counts."""
    return not isinstance(var, Labels | Choice | Size) and not var.is_whole


def sides(var: Var, point: Point) -> Callable[[tuple[int, ...]], int]:
    """For an array's entry: +1 if it is chosen or its sample is positive, and otherwise -1."""
    axes = list(var.dimensions)
    for other in point:
        if isinstance(other, Choice) and {*other.axes, other.among} <= set(axes):
            choice, k = other, axes.index(other.among)
            return lambda at: 1 if entry_of(choice, point, var, at) == at[k] else -1
    for other, value in point.items():
        if isinstance(other, Labels) and other.range.axis in axes:
            i = axes.index(other.range.axis)
            return lambda at: value[at[i]]
    return lambda at: 1


def entry_of(var: Var, point: Point, wider: Var, at: tuple[int, ...]) -> Any:
    """The entry of `var` that has the same indices as one of an array with more axes."""
    value = point[var]
    for axis in var.dimensions:
        value = value[at[wider.dimensions.index(axis)]]
    return value


def resized(point: Point, axis: Axis, count: int, first: int = 0) -> dict[Var, Any]:
    """`point` with only `count` members of an axis, from the `first` on."""

    def cut(value: Any, axes: tuple[Axis, ...]) -> Any:
        if not axes or not isinstance(value, tuple):
            return value
        kept = value[first : first + count] if axes[0].base is axis else value
        return tuple(cut(part, axes[1:]) for part in kept)

    shorter = {var: cut(value, var.dimensions) for var, value in point.items()}
    for var, value in shorter.items():
        if var == axis.whole.size:
            shorter[var] = count
        elif isinstance(var, Choice) and var.among is axis:
            shorter[var] = _wrapped(var, value, count)
    return shorter


def _wrapped(choice: Choice, positions: Any, count: int) -> Any:
    return mapped(positions, lambda k, _: k if k == choice.ignore else k % count)


def nudged(
    point: Point,
    moving: Collection[Var],
    size: float,
    rng: random.Random,
    *,
    zeros: bool = False,
    held: Collection[tuple[Var, Any]] = (),
) -> dict[Var, Any]:
    """`point` with each entry changed by about `size` of itself, up or down, within its domain.

    With `zeros`, a zero moves too, and so does an entry at an end of its domain.
    """
    moved = dict(point)
    for var, value in point.items():
        if var not in moving or not is_real(var):
            continue
        low, high = ends(var, point)

        def nudge(x: Any, at: Any, var: Var = var, low: float = low, high: float = high) -> Any:
            share = size * (0.5 + rng.random() / 2) * rng.choice((1, -1))
            if isinstance(x, sp.Expr) or (var, x) in held or not (zeros or low < x < high):
                return x
            y = mp.fadd(x, share * mp.mpf(x or zeros), exact=True)
            return y if low < y < high else x

        moved[var] = mapped(value, nudge)
    return moved
