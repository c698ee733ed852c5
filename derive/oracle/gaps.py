"""Points with gaps: ignored choices, masked entries, and entries that a condition leaves out."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from derive.core.symbols import Array, Choice, is_masked
from derive.core.variable import Var
from derive.oracle.points import Point, entry_of, mapped, meeting, sides

At = tuple[int, ...]
Picker = Callable[[At], bool]

_LEFT_OUT: dict[str, Picker] = {
    "{} leaves out every other entry": lambda at: sum(at) % 2 == 1,
    "{} leaves out the first entry, and every other": lambda at: sum(at) % 2 == 0,
    "{} leaves out a whole sample": lambda at: at[0] == 1,
    "{} leaves out all": lambda at: True,
}


def with_padding(base: Point) -> dict[Var, Any]:
    """As real batches are: with some choices ignored, and some entries left out by their masks."""
    padded = dict(base)
    for var in base:
        if isinstance(var, Choice) and var.ignore is not None:
            padded[var] = _with(base[var], _is_padding, var.ignore)
        elif isinstance(var, Array) and var.tests:
            padded[var] = _failing(var, base, _is_padding)
    return padded


def _is_padding(at: At) -> bool:
    """In unequal amounts, and never at the start of a sequence."""
    return at[-1] > 0 and sum(at) % 3 == 1


def gapped_points(base: Point) -> Iterator[tuple[str, dict[Var, Any]]]:
    """Each after a phrase for it. The first is as real data are, and some are mistakes."""
    yield from _ignored_and_masked(base)
    for array in (var for var in base if isinstance(var, Array) and var.tests):
        for phrase, picked in _LEFT_OUT.items():
            yield phrase.format(array), {**base, array: _failing(array, base, picked)}


def _failing(array: Array, point: Point, picked: Picker) -> Any:
    test = ~array.tests[0]
    return mapped(point[array], lambda x, at: meeting(test, array, point, x) if picked(at) else x)


def _ignored_and_masked(base: Point) -> Iterator[tuple[str, dict[Var, Any]]]:
    choices = [var for var in base if isinstance(var, Choice) and var.ignore is not None]
    arrays = list(filter(is_masked, base))
    if not (choices or arrays):
        return

    def ignoring(picked: Picker) -> dict[Var, Any]:
        return {y: _with(base[y], picked, y.ignore) for y in choices}

    def masking(picker: Callable[[Var], Picker], among: list[Var] = arrays) -> dict[Var, Any]:
        return {z: _with(base[z], picker(z), -math.inf) for z in among}

    def scattered(z: Var) -> Picker:
        is_chosen = _is_chosen(z, base)
        return lambda at: sum(at) % 3 == 1 and not is_chosen(at)

    padded = with_padding(base)
    yield "some entries are ignored or masked", {**padded, **masking(scattered)}
    for z in arrays if arrays[1:] else ():
        yield f"only {z} has masked entries", {**padded, **masking(scattered, [z])}
    if choices and arrays:
        rows = masking(lambda z: _is_ignored(z, padded))
        yield "the ignored rows are all masked", {**padded, **rows}
    if choices:
        yield "a sample is all ignored", {**base, **ignoring(lambda at: at[0] == 1)}
        yield "all is ignored", {**base, **ignoring(lambda at: True)}
    if arrays:
        alone = masking(lambda z: lambda at: not _is_chosen(z, base)(at))
        yield "all but the chosen entries are masked", {**base, **alone}
        yield "a row is all masked", {**base, **masking(lambda z: lambda at: not any(at[:-1]))}
        chosen = masking(lambda z: lambda at: not any(at[:-1]) and _is_chosen(z, base)(at))
        yield "a chosen entry is masked", {**base, **chosen}


def _with(array: Any, picked: Picker, entry: Any) -> Any:
    return mapped(array, lambda x, at: entry if picked(at) else x)


def _is_chosen(array: Var, point: Point) -> Picker:
    """Where a choice picks an entry of it, or for want of one, the first of each row."""
    if any(isinstance(y, Choice) and {*y.axes, y.among} <= array.axes for y in point):
        side = sides(array, point)
        return lambda at: side(at) > 0
    return lambda at: at[-1] == 0


def _is_ignored(array: Var, point: Point) -> Picker:
    choices = [y for y in point if isinstance(y, Choice) and y.axes <= array.axes]
    return lambda at: any(entry_of(y, point, array, at) == y.ignore for y in choices)
