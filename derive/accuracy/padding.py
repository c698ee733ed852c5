"""Points with an entry that stands for nothing: a huge score, often with a weight of 0."""

from collections.abc import Collection, Iterator
from typing import Any

from derive.accuracy.extremes import Named
from derive.accuracy.precision import PADDING
from derive.core.symbols import Vector
from derive.core.variable import Var
from derive.oracle.points import Point, allows, is_real, mapped, sides

At = tuple[int, ...]


def padded_points(base: Point, held: Collection[Var]) -> Iterator[Named]:
    arrays = [var for var in base if var.axes and is_real(var) and var not in held]
    scores = [var for var in arrays if allows(var, -PADDING, base) and type(var) is not Vector]
    weights = [var for var in arrays if var not in scores and allows(var, 0.0, base)]
    for var in scores:
        is_main = var == scores[0]
        for at in _first_of_each_side(var, base)[: 1 + is_main]:
            for x in (-PADDING, PADDING)[: 1 + is_main]:
                if not allows(var, x, base):
                    continue
                phrase = f"{var} holds the padding {'-' * (x < 0)}1e9"
                padded = {**base, var: _with(base[var], at, x)}
                yield phrase, padded
                place = dict(zip(var.dimensions, at, strict=True))
                for weight in (w for w in weights if is_main and w.axes <= var.axes):
                    own = tuple(place[axis] for axis in weight.dimensions)
                    masked = {**padded, weight: _with(base[weight], own, 0.0)}
                    yield f"{phrase} and its {weight} is 0", masked


def _first_of_each_side(var: Var, point: Point) -> list[At]:
    """Where an entry of the negative class is, and then one of the positive class."""
    side, firsts = sides(var, point), dict[int, At]()
    mapped(point[var], lambda x, at: firsts.setdefault(side(at), at))
    return [firsts[y] for y in sorted(firsts)]


def _with(array: Any, where: At, entry: float) -> Any:
    return mapped(array, lambda x, at: entry if at == where else x)
