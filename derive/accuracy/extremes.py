"""Legitimate points at which floating-point code tends to lose its digits."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from sympy import S

from derive.core.symbols import Array, Choice, Column, Labels, Vector
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.points import (
    Point,
    ends,
    entries,
    is_real,
    is_valid,
    lengths,
    mapped,
    resized,
    sides,
    with_first,
)

Named = tuple[str, dict[Var, Any]]  # a point, after a phrase that says what is extreme about it

# Tails cancel between about 5 and 38, and exp leaves the floats' range at 89 or 710.
_MAGNITUDES = (3, 5.5, 8, 12, 18, 27, 37, 100, 700, 1e4, 1e9)
_MOST_PAIRS = 160


@dataclass(frozen=True)
class _Change:
    var: Var
    phrase: str
    value: Any
    first: bool  # whether it is among those to try before all others
    pairs: bool = False  # whether it is also tried with another input's

    def __str__(self) -> str:
        return f"{self.var} {self.phrase}"


def extreme_points(base: Point, held: Collection[Var] = ()) -> tuple[list[Named], ...]:
    """The hardest points for each input, a sweep of magnitudes, and two inputs at once."""
    return _extreme_points(tuple(base.items()), frozenset(held))


@lru_cache(maxsize=32)  # exports tend to share their arguments
def _extreme_points(
    values: tuple[tuple[Var, Any], ...], held: frozenset[Var]
) -> tuple[list[Named], ...]:
    base = dict(values)
    changes = [change for change in _changes(base) if change.var not in held]

    def made(groups: Iterable[tuple[_Change, ...]]) -> list[Named]:
        points = (
            (" and ".join(map(str, group)), {**base, **{c.var: c.value for c in group}})
            for group in groups
        )
        return [(phrase, point) for phrase, point in points if is_valid(point)]

    strong = [change for change in changes if change.pairs]
    pairs = [pair for pair in itertools.combinations(strong, 2) if pair[0].var != pair[1].var]
    return (
        made((change,) for change in changes if change.first),
        made((change,) for change in changes if not change.first),
        made(spread(pairs, _MOST_PAIRS)),
    )


def spread(items: list[Any], count: int) -> list[Any]:
    """At most `count` of them, from all along the list."""
    count = max(0, min(count, len(items)))
    return [items[(2 * k + 1) * len(items) // (2 * count)] for k in range(count)]


def _changes(base: Point) -> Iterator[_Change]:
    free = [var for var in base if isinstance(var, Array) and is_real(var) and _is_free(var)]
    main = next((var for var in free if type(var) is not Vector), None)
    for var in base:
        if var in free:
            yield from _of_reals(var, base, var == main)
        elif var.axes and is_real(var):
            yield from _of_bounded(var, base)
        elif is_real(var):
            yield from _of_scalar(var, base)
        elif not var.axes and (low := ends(var, base)[0]) > -math.inf:
            yield from (_Change(var, f"is {k}", k, False) for k in (int(low), int(low) + 1, 23))


def _is_free(var: Var) -> bool:
    return bool(var.domain == S.Reals)


def _of_reals(var: Var, base: Point, is_main: bool) -> Iterator[_Change]:
    side = sides(var, base)
    has_sides = len(set(entries(mapped(base[var], lambda x, at: side(at))))) > 1

    def change(
        phrase: str, f: Callable[[float, int, int], float], first: bool, pairs: bool = False
    ) -> _Change:
        """`f` takes an entry, its side, and a sign that alternates."""
        value = mapped(base[var], lambda x, at: float(f"{f(x, side(at), _turn(at)):.12g}"))
        return _Change(var, phrase, value, first, pairs)

    def apart(k: float, first: bool, pairs: bool = False) -> _Change:
        if not has_sides:
            return change(f"are offset by {k / 2:g}", lambda x, y, t: x + k / 2, first, pairs)
        phrase = f"{'separate' if k > 0 else 'reverse'} the classes by {abs(k):g}"
        return change(phrase, lambda x, y, t: x + k / 2 * y, first, pairs)

    def scaled(k: float, first: bool, pairs: bool = False) -> _Change:
        phrase = f"are scaled by {k:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
        return change(phrase if k else "are all 0", lambda x, y, t: x * k + 0.0, first, pairs)

    yield change("are near ±40", lambda x, y, t: x + 40 * t, is_main, True)
    yield change("are near ±800", lambda x, y, t: x + 800 * t, is_main, True)
    yield from (apart(k, is_main, k == 80) for k in (16, 80, -16))
    yield change("are offset by 1e9", lambda x, y, t: x + 1e9, is_main)
    yield from (scaled(k, is_main) for k in (1e-9, 1e150, 1e-150))
    yield change("are tied", lambda x, y, t: round(x), is_main)
    yield scaled(0, not is_main, True)
    yield from (scaled(k, not is_main, not is_main and k > 40) for k in (40, 800))
    yield from (apart(k, False, abs(k) in (80, 1600)) for k in (6, 11, 24, 40, 56, 200, 1600))
    yield from (apart(-k, False, k in (80, 1600)) for k in (8, 36, 80, 1600))
    yield change("are near 900", lambda x, y, t: x + 900, False, True)
    yield change("are near -900", lambda x, y, t: x - 900, False)
    if has_sides:
        yield change("are near 12", lambda x, y, t: x + 12, False)
        yield change("are near -25", lambda x, y, t: x - 25, False)
    yield from (scaled(k, False) for k in (1e-4, 6, 1e30))
    for x in (-800.0, 40.0, 1e-9):
        yield _Change(var, f"holds {x:g}", with_first(base[var], x), False)


def _turn(at: tuple[int, ...]) -> int:
    return 1 if sum(at) % 2 else -1


def _edges(var: Var, point: Point) -> list[float]:
    low, high = ends(var, point)
    values = [-1e8] if math.isinf(low) else [low, low + 1e-12] + [1e-300] * (low == 0 and high <= 1)
    return values + ([1e8] if math.isinf(high) else [high - 1e-12, high])


def _inner(var: Var, point: Point) -> list[float]:
    """Magnitudes between the edges, and the exponents at which a power changes its nature."""
    low, high = ends(var, point)
    if math.isfinite(high - low):
        shares = (1e-7, 1e-3, 0.5, 1 - 1e-3, 1 - 1e-7)
        values = [float(f"{low + share * (high - low):.12g}") for share in shares]
    else:
        end, sign = (low, 1) if math.isinf(high) else (high, -1)
        values = [end + sign * x for x in (1e-6, 1e-3, 0.05, 8, 30, 200, 1e4)]
    values += [0.0, 1e-12, -1e-7] * (low < 0 < high)
    return [x for x in dict.fromkeys([0.5, 1.0, 2.0, *values]) if low < x < high]


def _of_scalar(var: Var, base: Point) -> Iterator[_Change]:
    if _is_free(var):
        first = [-800.0, -40.0, 0.0, 1e-9, 40.0, 800.0]
        others = [sign * float(x) for x in (1e-150, 1e-4, 1, *_MAGNITUDES) for sign in (1, -1)]
    else:
        first, others = _edges(var, base), _inner(var, base)
    for x in first + others:
        pairs = (x in first and x != 1e-300) or x in (0.5, 1)
        yield _Change(var, f"is {x!r}", x, x in first, pairs)


def _of_bounded(var: Var, base: Point) -> Iterator[_Change]:
    side, value, edges = sides(var, base), base[var], _edges(var, base)
    low, high = ends(var, base)

    def on_side(x: float, y: int, old: float, at: Any) -> float:
        return x if side(at) == y else old

    for x in edges + _inner(var, base):
        yield _Change(var, f"holds {x:.15g}", with_first(value, x), x in edges)
    for x in edges:
        for y, name in ((1, "positives"), (-1, "negatives")):
            moved = mapped(value, partial(on_side, x, y))
            if moved != value:
                whole = len(set(entries(moved))) == 1
                phrase = f"is {x:.15g} " + ("throughout" if whole else f"for the {name}")
                yield _Change(var, phrase, moved, False, x != 1e-300)
    yield _Change(var, "are tied", mapped(value, lambda x, at: round(2 * x) / 2 or x), False)
    if low <= 0 < high:
        for k in (1e-9, 1e6)[: 1 + math.isinf(high)]:
            yield _Change(var, f"are scaled by {k:g}", mapped(value, partial(_times, k)), False)


def _times(factor: float, x: float, at: Any) -> float:
    return x * factor


def _in_first_rows(new: float, x: float, at: Any) -> float:
    return new if at[0] < 3 else x


def coincidences(base: Point) -> Iterator[Named]:
    """Points at which one input equals another."""
    reals = [var for var in base if is_real(var)]
    for var, other in itertools.permutations(reals, 2):
        if var.axes and not other.axes:
            value = mapped(base[var], partial(_in_first_rows, base[other]))
            phrase = f"some of {var} equal {other}"
        elif var.dimensions == other.dimensions and var.serial < other.serial:
            value, phrase = base[other], f"{var} equals {other}"
        else:
            continue
        if is_valid(point := {**base, var: value}):
            yield phrase, point


def near_duplicates(base: Point, held: Collection[Var]) -> Iterator[Named]:
    """Two arrays that agree to eight digits, as an estimate and its target come to."""
    arrays = [var for var in base if var.axes and is_real(var) and _is_free(var)]
    for var, other in itertools.combinations(arrays, 2):
        if var.dimensions == other.dimensions and other not in held:
            near = mapped(base[var], lambda x, at: float(f"{x * (1 + 3e-9 * _turn(at)):.12g}"))
            yield f"{other} nearly equals {var}", {**base, other: near}


def clustered(base: Point, held: Collection[Var]) -> Iterator[Named]:
    """Scores that share their first digits, as those of an untrained model do."""
    arrays = (var for var in base if var.axes and is_real(var) and var not in held)
    for var in itertools.islice(filter(_is_free, arrays), 1):
        close = mapped(base[var], lambda x, at: round(0.3 + x / 1000, 9))
        yield f"{var} are close together", {**base, var: close}


def exact_entries(base: Point) -> Iterator[Named]:
    """Hard labels, one-hot rows, rows of zeros and repeated samples, as real data have them."""
    arrays = [var for var in base if var.axes and is_real(var)]
    changes: list[Named] = []
    for var in arrays:
        rows = len(var.axes) > 1
        if rows:
            blank = mapped(base[var], lambda x, at: x if at[0] else 0.0)
            changes.append((f"a row of {var} is 0", {var: blank}))
        if not _is_free(var):
            period = lengths(base)[var.dimensions[-1].base] if rows else 2
            hot = mapped(base[var], partial(_one_hot, period))
            changes.append((f"{var} is {'one-hot' if rows else '0 or 1'}", {var: hot}))
    for axis, members in lengths(base).items():
        along = [var for var in arrays if var.dimensions[0].base is axis]
        if axis.of_samples and along and members > 2:
            repeated = {var: (*base[var][:1] * 3, *base[var][3:]) for var in along}
            changes.append(("some samples are equal", repeated))
    return ((phrase, point) for phrase, new in changes if is_valid(point := {**base, **new}))


def _one_hot(period: int, x: float, at: Any) -> float:
    return float((sum(at[:-1]) - at[-1]) % period == 0)


def small_batches(base: Point) -> Iterator[Named]:
    """One sample, one class, and each other axis with one member."""
    for axis in lengths(base):
        if axis.points is not None:
            continue
        name = "a vector" if axis.hidden else axis.name
        phrase = "the batch has one sample" if axis.of_samples else f"{name} has one member"
        labels = [y for var, y in base.items() if isinstance(var, Labels) and axis in var.axes]
        for first in {labels[0].index(y) for y in set(labels[0])} if labels else [0]:
            yield phrase, resized(base, axis, 1, first)
    for var, value in base.items():
        if isinstance(var, Labels):
            for y, name in ((1, "positive"), (-1, "negative")):
                yield f"all {var} are of the {name} class", {**base, var: (y,) * len(value)}
            for y, name in ((1, "positive"), (-1, "negative")):
                lone = (y, *(-y,) * (len(value) - 1))
                yield f"the {name} class has one sample", {**base, var: lone}
        elif isinstance(var, Choice):
            alike = mapped(value, partial(_constant, next(entries(value))))
            yield f"all {var} are of one class", {**base, var: alike}


def _constant(new: Any, x: Any, at: Any) -> Any:
    return new


def large_batches(base: Point, total: int) -> Iterator[Named]:
    """Each batch with `total` samples, by repeating the ordinary ones."""
    for axis, members in lengths(base).items():
        if axis.of_samples and axis.points is None and not axis.is_ordered:
            size = {axis.whole.size: Copies.filling(members, total)}
            yield f"the batch has {total} samples", {**base, **size}


def constant_class(point: Point) -> dict[Var, Any]:
    """`point` with equal entries in the positive class. Their mean rounds, so it is not obvious."""

    def level(var: Var) -> Any:
        side = sides(var, point)
        return mapped(point[var], lambda x, at: 0.1 if side(at) > 0 else x)

    return {
        var: level(var) if type(var) is Column and _is_free(var) else value
        for var, value in point.items()
    }
