"""Legitimate points at which floating-point code tends to lose its digits."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sympy import S

from derive.core.symbols import Column, Given, Labels, Vector
from derive.core.variable import Var
from derive.oracle.points import Point, ends, is_valid, ordinary_point

# What becomes of an ordinary entry x, given its label y and its position i.
_COLUMNS: dict[str, Callable[[float, int, int], float]] = {
    "are near ±40": lambda x, y, i: x + (40 if i % 2 else -40),
    "are near ±800": lambda x, y, i: x + (800 if i % 2 else -800),
    "separate the classes by 16": lambda x, y, i: x + 8 * y,
    "separate the classes by 80": lambda x, y, i: x + 40 * y,
    "reverse the classes by 16": lambda x, y, i: x - 8 * y,
    "are offset by 1e9": lambda x, y, i: x + 1e9,
    "are scaled by 1e-9": lambda x, y, i: x * 1e-9,
    "are scaled by 1e150": lambda x, y, i: x * 1e150,
    "are scaled by 1e-150": lambda x, y, i: x * 1e-150,
    "are tied": lambda x, y, i: float(round(x)),
}


def extreme_points(symbols: Iterable[Var]) -> Iterator[tuple[str, dict[Var, Any]]]:
    """Each point, with a phrase that says what is extreme about it."""
    base = ordinary_point(symbols, 0)
    main = next((var for var in base if type(var) is Column and var.domain == S.Reals), None)
    for var, value in base.items():
        if var == main:
            changes = _scores(var, base)
        elif isinstance(var, Vector) and not var.range:
            changes = ((f"is scaled by {k}", tuple(k * x for x in value)) for k in (0, 40, 800))
        elif type(var) is Column:
            changes = ((f"holds {x:.17g}", (x, *value[1:])) for x in _edges(var, base))
        elif isinstance(var, Given) and not var.is_whole:
            changes = ((f"is {x!r}", x) for x in _edges(var, base))
        else:
            continue
        for phrase, changed in changes:
            if is_valid(point := {**base, var: changed}):
                yield f"{var} {phrase}", point


def _labels(column: Column, point: Point) -> tuple[int, ...]:
    own = (y for var, y in point.items() if isinstance(var, Labels) and var.axes == column.axes)
    return next(own, (1,) * len(point[column]))


def _scores(column: Column, base: Point) -> Iterator[tuple[str, Any]]:
    entries = list(zip(base[column], _labels(column, base), strict=True))
    for phrase, change in _COLUMNS.items():
        yield phrase, tuple(float(f"{change(x, y, i):.12g}") for i, (x, y) in enumerate(entries))


def _edges(var: Var, point: Point) -> list[float]:
    low, high = ends(var, point)
    if math.isinf(low) and math.isinf(high):
        return [-800.0, 40.0, 1e-9] if var.axes else [-800.0, -40.0, 0.0, 1e-9, 40.0, 800.0]
    values = [-1e8] if math.isinf(low) else [low, low + 1e-12] + [1e-300] * (low == 0 and high <= 1)
    return values + ([1e8] if math.isinf(high) else [high - 1e-12, high])


def constant_class(point: Point) -> dict[Var, Any]:
    """`point` with equal entries in the positive class. Their mean rounds, so it is not obvious."""
    return {
        var: tuple(0.1 if y > 0 else x for x, y in zip(value, _labels(var, point), strict=True))
        if type(var) is Column and var.domain == S.Reals
        else value
        for var, value in point.items()
    }
