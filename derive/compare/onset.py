"""Finds where a function parts from the formula, between a point where it is right and one not.

Rounding and approximations set in gradually. A clip or a wrong branch begins at one value.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.accuracy.expected import EPS, WRONG
from derive.accuracy.plan import Category, Probe
from derive.compare.parts import parts_at
from derive.compare.subject import Misbehaves, Subject
from derive.core.deadline import OutOfTime, deadline
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.points import Point, is_real, is_valid, lengths, mapped
from derive.oracle.special import Undefined, Unreliable
from derive.printing.plain import plain_text

_SECONDS = 8
_MOST_ENTRIES = 12
_NOISE = 100  # in units of rounding
_STEP = 0.02  # an error that grows by _SHARP within this share of the input has a beginning
_SHARP = 3e3
_JUMP = 1e-4 / EPS
_TINY = 1e-20  # beyond this size, an input is searched on a logarithmic scale

Entry = tuple[Var, tuple[int, ...]]


@dataclass(frozen=True)
class Onset:
    where: str
    is_clip: bool  # the result stops following the input, and does not jump to another value
    jumps: bool

    def __str__(self) -> str:
        what = "a clip" if self.is_clip else "a branch with the wrong formula"
        return f"{what} begins {self.where}"


def onset(
    subject: Subject, part: int, wrong: Point, right: Sequence[Point], size: float = 0
) -> Onset | None:
    """For the result with this number, given points at which it may be right.

    An error that rounding would leave in a number of this `size` does not count.
    """
    if any(isinstance(value, Copies) for value in wrong.values()):
        return None
    with contextlib.suppress(Undefined, Unreliable, Misbehaves, OutOfTime), deadline(_SECONDS):
        search = _Search(subject, part, wrong, size)
        for start in filter(is_valid, _starts(wrong, right)):
            if search.error(start) < search.level and (found := search.between(start, wrong)):
                return found
    return None


def _starts(wrong: Point, right: Sequence[Point]) -> Iterator[Point]:
    reals = [var for var in wrong if is_real(var)]
    for other in [x for x in right if lengths(x) == lengths(wrong) and x.keys() >= {*reals}][:1]:
        yield {**wrong, **{var: other[var] for var in reals}}
    for factor in (0.01, 30.0):
        for moved in dict.fromkeys([tuple(x for x in reals if x.axes), *((x,) for x in reals)]):
            scaled = {x: mapped(wrong[x], lambda v, _, k=factor: k * v) for x in moved}  # type: ignore[misc]
            yield {**wrong, **scaled}


def _entry(point: Point, entry: Entry) -> float:
    value = point[entry[0]]
    for k in entry[1]:
        value = value[k]
    return float(value)


def _with(point: Point, values: dict[Entry, float]) -> Point:
    def changed(var: Var) -> Any:
        return mapped(point[var], lambda x, at: values.get((var, at), x))

    return {**point, **{var: changed(var) for var, _ in values}}


class _Search:
    def __init__(self, subject: Subject, part: int, wrong: Point, size: float) -> None:
        self.subject, self.part, self.tiny = subject, part, size * _NOISE * EPS
        self.result = subject.results.export.results[part]
        self.level = max(WRONG / 100, min(self.error(wrong) / 100, _JUMP / 10))

    def error(self, point: Point) -> float:
        """In units of rounding, in the worst entry."""
        got = self.subject(point).parts[self.part]
        expected = self.subject.references.expected(self.result, Probe(Category.BRANCH, "", point))
        among = np.argsort(np.abs(got))[:: len(got) // _MOST_ENTRIES + 1].tolist()
        miss = expected.miss(got, _NOISE, tiny=self.tiny, among=among)
        return miss.units if miss else _NOISE

    def between(self, right: Point, wrong: Point) -> Onset | None:
        """First the one entry whose change does it, and then the value at which it does."""
        moving: list[Entry] = []
        for var in filter(is_real, wrong):
            mapped(wrong[var], lambda _, at, var=var: moving.append((var, at)))  # type: ignore[misc]
        moving = [entry for entry in moving if _entry(right, entry) != _entry(wrong, entry)]
        while len(moving) > 1:
            first, second = moving[: len(moving) // 2], moving[len(moving) // 2 :]
            middle = _with(right, {entry: _entry(wrong, entry) for entry in first})
            is_right = is_valid(middle) and self.error(middle) < self.level
            right, moving = (middle, second) if is_right else (right, first)
        return self._along(right, moving[0], _entry(wrong, moving[0])) if moving else None

    def _along(self, base: Point, entry: Entry, end: float) -> Onset | None:
        def at(x: float) -> Point:
            return _with(base, {entry: x})

        def crossing(good: float, bad: float, level: float) -> float:
            low, high = math.asinh(good / _TINY), math.asinh(bad / _TINY)
            while abs(high - low) > 1e-6:
                middle = (low + high) / 2
                is_right = self.error(at(_TINY * math.sinh(middle))) < level
                low, high = (middle, high) if is_right else (low, middle)
            return _TINY * math.sinh(high)

        start = _entry(base, entry)
        edge = crossing(start, end, self.level)
        size = abs(edge) if abs(edge) > 100 * _TINY else math.inf  # 0 has no scale of its own
        step = math.copysign(_STEP * min(size, abs(edge - start)), end - start)
        beyond = min(edge + step, edge + (end - edge) / 2, key=lambda x: abs(x - edge))
        before = self.error(at(edge - step))
        if self.error(at(beyond)) < _SHARP * before:
            return None
        jumps = self.error(at(edge)) > 3 * self.level
        near, far = (self.subject(at(x)).parts[self.part] for x in (beyond, (beyond + end) / 2))
        if not np.isfinite(near).all():
            return None
        was = self.subject(at(edge - step)).parts[self.part]
        is_cut_off = bool(((near == 0) & (far == 0) & (was != 0)).any())
        if not jumps:
            edge = crossing(edge - step, edge, min(30 * before, self.level))
        is_frozen = np.allclose(near, far, 1e-12, 0)
        where = self._described(at(edge), at(edge - step), entry)
        return Onset(where, is_cut_off or (is_frozen and not jumps), jumps and not is_cut_off)

    def _described(self, point: Point, before: Point, entry: Entry) -> str:
        """By the simplest part of the formula that has a round value there, or an input's."""
        (var, place), value = entry, _entry(point, entry)
        name = var.name + (f"[{', '.join(map(str, place))}]" if place else "")
        marks = {x.name: float(point[x]) for x in point if is_real(x) and not x.axes and x != var}
        oracle = self.subject.references.oracle
        old = dict(parts_at(oracle, self.result, before))
        found = [(var, [value], [math.nan])]
        found += [(x, new, old[x]) for x, new in parts_at(oracle, self.result, point) if x in old]
        for part, values, olds in sorted(found, key=lambda item: sp.count_ops(item[0])):
            for x in (float(x) for x, was in zip(values, olds, strict=True) if x != was):
                words = {f"{x:.2g}": float(f"{x:.2g}"), **marks}
                words |= {f"-{word}": -mark for word, mark in marks.items()}
                close = [w for w, mark in words.items() if math.isclose(x, mark, rel_tol=3e-5)]
                if close or (part == var and abs(x) < 100 * _TINY):
                    return f"where {plain_text(part)} reaches {close[-1] if close else 0}"
        return f"where {name} reaches {value:.4g}"
