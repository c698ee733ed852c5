"""Means and standard deviations of all classes in one pass."""

import math
from typing import TypeAlias

import numpy as np

from derive.codegen.runtime.numpy.arrays import _blocks, _sums
from derive.codegen.runtime.numpy.batches import _Members
from derive.codegen.runtime.numpy.inputs import _require_finite
from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.moments import _LARGEST_SCORE, _Moments, _require_moderate

# Of some values: their count, their mean as pivot and rest, and their squared deviations' sum.
_Summary: TypeAlias = tuple[int, float, float, float]


def _moments(name: str, column: Array, *classes: _Members) -> list[_Moments]:
    """Each class's mean and standard deviation (divisor n), in one pass over the column."""
    flat = column.reshape(-1)
    parts: list[list[_Summary]] = [[] for _ in classes]
    smallest = min(classes, key=lambda members: members.size)
    for block in _blocks(len(flat)):
        values = flat[block].astype(np.float64, copy=False)
        for k, members in enumerate(classes):
            guess = parts[k][-1][1] if parts[k] else None
            if members.mask is None:
                parts[k] += _summary(values, guess)
            elif members.mask is smallest.mask and members.wanted != smallest.wanted:
                # Blanking the smaller class is quicker than gathering the larger one.
                parts[k] += _summary(values, guess, smallest.indices(block))
            else:
                parts[k] += _summary(values[members.indices(block)], guess)
    results = []
    for k, members in enumerate(classes):
        pivot, rest, squares = _merged(parts[k], members.size)
        if 1e-250 < squares < 1e300 and abs(pivot) < _LARGEST_SCORE:
            std = np.float64(math.sqrt(squares / members.size))
            results.append(_Moments(pivot, rest, std, members))
        else:
            results.append(_rescaled_moments(name, flat, members))
    return results


def _rescaled_moments(name: str, flat: Array, members: _Members) -> _Moments:
    """The slow way, for squares that leave float range. Scaling by a power of two is exact."""
    _require_finite(name, flat)
    blocks = _blocks(len(flat))
    largest = max(np.abs(members.read(flat, block)).max(initial=0) for block in blocks)
    _require_moderate(name, largest)
    power = math.frexp(largest)[1]
    parts = [part for b in blocks for part in _summary(np.ldexp(members.read(flat, b), -power))]
    pivot, rest, squares = _merged(parts, members.size)
    std = np.ldexp(math.sqrt(squares / members.size), power)
    return _Moments(math.ldexp(pivot, power), math.ldexp(rest, power), std, members)


def _summary(
    values: Array, pivot: float | None = None, without: Array | None = None
) -> list[_Summary]:
    """A list of one, or of none. `pivot` is a guess at the mean; `without`, places to skip."""
    count = len(values) if without is None else len(values) - len(without)
    if not count:
        return []
    if pivot is None:
        own = values
        if without is not None:
            own = values.copy()
            own[without] = 0
        pivot = float(np.add.reduce(own)) / count
    while True:
        deviations = values - pivot
        if without is not None:
            deviations[without] = 0
        total, squares = _sums(deviations)
        rest = total / count
        # A pivot that is far off, for this spread, would cancel. A constant class ends at 0.
        if not 16 * count * rest * rest > squares or pivot + rest == pivot:
            return [(count, pivot, rest, squares - count * rest * rest)]
        pivot += rest


def _merged(parts: list[_Summary], size: int) -> tuple[float, float, float]:
    if len(parts) == 1:
        return parts[0][1:]
    counts, pivots, rests, squares = np.array(parts).T
    pivot = pivots[0] + np.add.reduce(counts * ((pivots - pivots[0]) + rests)) / size
    offsets = (pivots - pivot) + rests
    rest = np.add.reduce(counts * offsets) / size
    return float(pivot), float(rest), float(np.add.reduce(squares + counts * (offsets - rest) ** 2))
