"""Points as NumPy arguments, and NumPy results as the entries that the oracle knows."""

from typing import Any

import numpy as np

from derive.core.entries import Export
from derive.core.indices import Axis
from derive.core.symbols import Choice, Labels
from derive.oracle.copies import Copies
from derive.oracle.frame import Place
from derive.oracle.points import Point


def arguments_at(export: Export, point: Point, dtype: type = np.float64) -> dict[str, Any]:
    """A point as NumPy arguments, by name."""
    arguments: dict[str, Any] = {}
    for var in (*export.arguments, *export.floors):
        if var in point and var.axes:
            own = np.int64 if isinstance(var, Choice) else dtype
            array: np.ndarray = np.array(point[var], dtype=own)
            for k, axis in enumerate(var.dimensions):
                if copies := _copies(axis, point):
                    array = array.take(_originals(copies), axis=k)
            arguments[var.name] = array > 0 if isinstance(var, Labels) else array
        elif var in point:
            arguments[var.name] = int(point[var]) if var.is_whole else float(point[var])
    return arguments


def shape_at(places: list[Place], point: Point) -> tuple[int, ...]:
    """The shape in code of a result that has these entries."""
    last = places[-1] if places else {}
    return tuple(int(_copies(axis, point) or i + 1) for axis, i in last.items())


def entries_of(array: np.ndarray, places: list[Place], point: Point) -> np.ndarray:
    """A result, flat. Of each member's copies, the one that is least like the others counts."""
    array = array.reshape(shape_at(places, point))
    axes = list(places[0])
    for k, axis in enumerate(axes):
        if not (copies := _copies(axis, point)):
            continue
        array, originals = np.moveaxis(array, k, 0), _originals(copies)
        kept = array[: len(copies.counts)].copy()
        if sum(other.base is axis.base for other in axes) == 1:  # else the diagonal is special
            for member in range(len(kept)):
                own = array[originals == member]
                with np.errstate(all="ignore"):
                    odd = np.abs(own - np.median(own, axis=0)).argmax(axis=0, keepdims=True)
                odd = np.where(np.isnan(own).any(0), np.isnan(own).argmax(0, keepdims=True), odd)
                kept[member] = np.take_along_axis(own, odd, axis=0)[0]
        array = np.moveaxis(kept, 0, k)
    return array.ravel()


def _copies(axis: Axis, point: Point) -> Copies | None:
    size = point.get(axis.whole.size)
    return size if isinstance(size, Copies) else None


def _originals(copies: Copies) -> np.ndarray:
    """For each position, the member that it is a copy of. The members themselves come first."""
    members = np.arange(len(copies.counts))
    others = np.repeat(members, np.array(copies.counts) - 1)
    # Mixed, as a real batch is, by a stride that no two runs disagree on.
    order = np.argsort(np.arange(len(others)) * 0.6180339887498949 % 1, kind="stable")
    return np.concatenate([members, others[order]])
