"""On a kink, a slope is right if it lies between the slopes on the sides that meet there."""

import contextlib
import math
import random
from collections.abc import Iterator, Sequence

from derive.core.symbols import Quantity
from derive.oracle.branches import differentiated
from derive.oracle.frame import Place
from derive.oracle.points import Point, is_valid, mapped, nudged
from derive.oracle.reference import Oracle
from derive.oracle.special import Undefined, Unreliable

_STEP = 2.0**-44
_DIRECTIONS = 6
_DIGITS = 20
_STEEP = 1e3  # the slope of a root, one step from its end


def stray(
    oracle: Oracle,
    slope: Quantity,
    point: Point,
    entries: Sequence[tuple[Place, float]],
    tolerance: float,
) -> tuple[int, float, float] | None:
    """Which of the entries lies outside the slopes nearby, and the least and greatest of those."""
    seen: list[list[float]] = [[] for _ in entries]

    def is_outside(k: int) -> bool:
        got, own = entries[k][1], seen[k]
        if math.isinf(got):
            return not any(math.copysign(1, got) * x > _STEEP for x in own)
        room = tolerance * max(abs(x) for each in seen for x in (*each, 1e-5) if math.isfinite(x))
        return not own or not min(own) - room <= got <= max(own) + room

    def look(near: Point, among: list[int]) -> None:
        with contextlib.suppress(Undefined, Unreliable):
            values = oracle.values(slope, near, [entries[k][0] for k in among], _DIGITS)
            for k, value in zip(among, values, strict=True):
                seen[k].append(float(value))

    moving, left = differentiated(oracle, slope, point), list(range(len(entries)))
    for turn in range(2 * _DIRECTIONS):
        size, rng = _STEP * (-1) ** turn, random.Random(turn // 2)
        look(nudged(point, moving, size, rng, zeros=True), left)
        if not (left := list(filter(is_outside, left))):
            return None
    for k in left:
        # Where many kinks meet, the entry alone must move for its slope to be at an end.
        start = nudged(point, moving, _STEP / 64, random.Random(0), zeros=True)
        for near in _alone(start, [var for var in point if var in moving], entries[k][0]):
            look(near, [k])
        if seen[k] and is_outside(k):
            return k, min(seen[k]), max(seen[k])
    return None


def _alone(point: Point, moving: list[Quantity], place: Place) -> Iterator[Point]:
    for var in (var for var in moving if var.axes == place.keys()):
        own = tuple(place[axis] for axis in var.dimensions)
        for step in (_STEP, -_STEP):

            def move(x: float, at: tuple[int, ...], own: object = own, step: float = step) -> float:
                return float(x) + step * max(abs(float(x)), 1) if at == own else x

            if is_valid(near := {**point, var: mapped(point[var], move)}):
                yield near
