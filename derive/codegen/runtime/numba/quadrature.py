"""Integrals and series for one entry, by the same rules as the array targets.

`work` has a column for each node of a run: its anchor, its offset, the log of its weight, and each
function there. A tally holds the log of its unit, that of a weight which its nodes may have missed,
each sum, and then each sum of absolute values.
"""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.compiling import _routine
from derive.codegen.runtime.numba.elementary import _exp, _log
from derive.codegen.runtime.numba.machine import _accumulate, _maximum, _minimum
from derive.codegen.runtime.special.elementary import _weighted
from derive.codegen.runtime.special.quadrature import (
    _BELL_NODES,
    _BELL_TOLERANCE,
    _EVEN_HALVINGS,
    _EVEN_REACH,
    _GRADED_HALVINGS,
    _GRADED_REACH,
    _GREATEST_REACH,
    _LEAST_REACH,
    _NO_WEIGHT,
    _PIECE_HALVINGS,
    _PIECE_NODES,
    _PIECE_TOLERANCE,
    _SERIES_DOUBLINGS,
    _SERIES_TERMS,
    _STEP_PER_WIDTH,
    _UNDERFLOW,
    _ZOOM_NODES,
    _ZOOMS,
    _as_seen,
    _graded,
    _graded_node,
    _graded_step,
    _has_ended,
    _has_hope,
    _hidden_peak,
    _is_resolved,
    _node_level,
    _peak_level,
    _piece_node,
    _probe,
    _within_range,
)


@_routine
def _workspace(integrand: Any, arguments: Any) -> Any:
    """The work, and two tallies."""
    count = len(integrand(1.0, 0.0, *arguments)) - 1
    return np.empty((3 + count, _PIECE_NODES + 2)), np.empty((2, 2 + 2 * count))


@_routine
def _clear(tally: Any, unit: float) -> None:
    for k in range(len(tally)):
        tally[k] = 0.0
    tally[0], tally[1] = unit, _NO_WEIGHT


@_routine
def _evaluate_nodes(integrand: Any, arguments: Any, work: Any, count: int) -> None:
    """Each node's weight starts as that of the rule."""
    for i in range(count):
        found, size = integrand(work[0, i], work[1, i], *arguments), 0.0
        for k in range(1, len(found)):
            work[2 + k, i] = found[k]
            size += abs(found[k])
        work[2, i] = _node_level(found[0], work[2, i], size, work[0, i], work[1, i])


@_routine
def _rescale(tally: Any, unit: float) -> None:
    if unit != tally[0]:
        factor, tally[0] = _exp(tally[0] - unit), unit
        for k in range(2, len(tally)):
            tally[k] *= factor


@_routine
def _take_in(tally: Any, work: Any, start: int, stop: int, share: float) -> None:
    unit, count, start = tally[0], len(work) - 3, max(start, 0)
    for i in range(start, stop):
        unit = _maximum(unit, work[2, i])
    _rescale(tally, unit)
    for i in range(start, stop):
        work[2, i] = _exp(work[2, i] - unit)
    for k in range(count):
        total, mass = 0.0, 0.0
        for i in range(start, stop):
            term = _weighted(work[2, i], work[3 + k, i])
            total, mass = _accumulate(total, term), _accumulate(mass, abs(term))
        tally[2 + k] += share * total
        tally[2 + count + k] += share * mass


@_routine
def _lay_piece(work: Any, lower: float, upper: float, scale: float, t: float, step: float) -> None:
    for i in range(work.shape[1]):
        work[0, i], work[1, i], work[2, i] = _piece_node(t + i * step, lower, upper, scale)


@_routine
def _add_run(integrand: Any, arguments: Any, work: Any, tally: Any, grid: Any, run: Any) -> None:
    """A grid is its cuts, a scale, a middle and a reach. With one cut, that is its anchor, and it
    is graded, or even if it has no reach.
    """
    (cuts, scale, middle, reach), (first, step, count) = grid, run
    if len(cuts) == 1:
        for i in range(count):
            work[0, i], work[1, i], work[2, i] = cuts[0], scale * (first + i * step), 0.0
        for i in range(count if reach else 0):
            work[1, i], slope = _graded_node(first + i * step, scale, middle, reach)
            work[2, i] = _log(slope / scale)
        _evaluate_nodes(integrand, arguments, work, count)
        _take_in(tally, work, 0, count, step * scale)
    for piece in range(len(cuts) - 1):
        if cuts[piece] < cuts[piece + 1]:
            t = reach * (first - step)
            _lay_piece(work, cuts[piece], cuts[piece + 1], scale, t, reach * step)
            _evaluate_nodes(integrand, arguments, work, count + 2)
            for i in range(count):
                tally[1] = max(tally[1], _hidden_peak(work[2, i], work[2, i + 1], work[2, i + 2]))
            _take_in(tally, work, 1, count + 1, step * reach)


@_routine
def _is_negligible(part: Any, whole: Any, share: float, floor: float) -> bool:
    _rescale(whole, part[0])
    is_small = True
    for k in range(len(part) // 2 + 1, len(part)):
        is_small &= part[k] < share * whole[k] + floor
    return is_small


@_routine
def _halve(integrand: Any, arguments: Any, work: Any, tallies: Any, grid: Any, rule: Any) -> bool:
    """Whether the trapezoid rule settles, from the first tally on."""
    (nodes, halvings, tolerance, finest), old, new = rule, tallies[0], tallies[1]
    count = len(work) - 3
    for level in range(halvings):
        step = 2 / (nodes * 2**level)
        _clear(new, old[0])
        for j in range(2**level):
            run = step * (j * nodes + 0.5) - 1, step, nodes
            _add_run(integrand, arguments, work, new, grid, run)
        _rescale(old, new[0])
        agree = _is_resolved(step, finest, new[0], new[1])
        for k in range(2, 2 + count):
            mass = old[k + count] = (old[k + count] + new[k + count]) / 2
            if not _has_hope(old[0], mass):
                return False
            agree = agree and abs(old[k] - new[k]) <= tolerance * mass + _UNDERFLOW
            old[k] = (old[k] + new[k]) / 2
        if agree:
            return True
    return False


@_routine
def _under_bell(integrand: Any, arguments: Any, work: Any, tallies: Any, marks: Any) -> bool:
    """An even grid across a normal weight, and then one that crowds around the sharpest feature."""
    centre, inside, outside, cut = marks[0], tallies[0], tallies[1], np.empty(1)
    for is_graded in (False, True):
        half = (_GRADED_REACH if is_graded else _EVEN_REACH) * marks[1]
        anchor, sharpest = centre, math.inf
        for k in range(0, len(marks), 2):
            place, width = _as_seen(marks[k], marks[k + 1], centre, half)
            anchor, sharpest = place if width < sharpest else anchor, min(width, sharpest)
        grid, finest = (cut, half, 0.0, 0.0), _STEP_PER_WIDTH * sharpest / half
        if is_graded:
            scale, middle, radius = _graded(anchor, sharpest, centre, half)
            grid, finest = (cut, scale, middle, radius), math.inf
            for k in range(0, len(marks), 2):
                place, width = _as_seen(marks[k], marks[k + 1], centre, half)
                finest = _minimum(finest, _graded_step(place, width, anchor, scale, radius))
        halvings = _GRADED_HALVINGS if is_graded else _EVEN_HALVINGS
        if not finest * _BELL_NODES * 2**halvings >= 2:
            continue
        cut[0] = anchor if is_graded else centre
        _clear(inside, _NO_WEIGHT)
        _add_run(integrand, arguments, work, inside, grid, (-1.0, 2 / _BELL_NODES, _BELL_NODES))
        count = min(len(marks) // 2 + 1, _PIECE_NODES)
        for k in range(count):
            probe = _probe(marks[2 * k - 2], centre, half) if k > 1 else 2.0 * k - 1
            work[0, k], work[1, k], work[2, k] = centre, half * probe, 0.0
        _evaluate_nodes(integrand, arguments, work, count)
        _clear(outside, inside[0])
        _take_in(outside, work, 0, count, half)
        rule = _BELL_NODES, halvings, _BELL_TOLERANCE, finest
        is_inside = _is_negligible(outside, inside, 1e-9, 0.0)
        if is_inside and _halve(integrand, arguments, work, tallies, grid, rule):
            return True
    return False


@_routine
def _with_size(work: Any, i: int) -> Any:
    size = 0.0
    for k in range(3, len(work)):
        size += abs(work[k, i])
    return _peak_level(work[2, i], size)


@_routine
def _zoom(
    integrand: Any, arguments: Any, work: Any, anchor: float, best: float, span: float
) -> Any:
    """The offset of a peak, which is within a factor of exp(span) of the best so far."""
    for _ in range(_ZOOMS):
        for i in range(_ZOOM_NODES):
            offset = best * _exp(span * (2 * i / (_ZOOM_NODES - 1) - 1))
            work[0, i], work[1, i], work[2, i] = anchor, offset, math.log(abs(offset))
        _evaluate_nodes(integrand, arguments, work, _ZOOM_NODES)
        highest, lowest, span = -math.inf, math.inf, span / 8
        for i in range(_ZOOM_NODES):
            level = _with_size(work, i)
            lowest = min(lowest, level)
            if level > highest:
                highest, best = level, work[1, i]
        if not highest - lowest > 8:
            break
    return best


@_routine
def _scout(integrand: Any, arguments: Any, work: Any, tallies: Any, cuts: Any, scale: float) -> Any:
    """From a coarse grid: a cut at the peak, a scale, and how far the last scout's mass reaches."""
    step, count = 2 * _GREATEST_REACH / (_PIECE_NODES - 1), len(work) - 3
    top, anchor, offset, span, reach = -math.inf, math.nan, scale, 0.0, _LEAST_REACH
    known, found = tallies[0], tallies[1]
    _clear(found, _NO_WEIGHT)
    for piece in range(len(cuts) - 1):
        _lay_piece(work, cuts[piece], cuts[piece + 1], scale, -_GREATEST_REACH, step)
        _evaluate_nodes(integrand, arguments, work, _PIECE_NODES)
        for i in range(_PIECE_NODES):
            t = abs(i * step - _GREATEST_REACH)
            spacing = 2 * step * math.cosh(t)  # of the logs of the offsets
            level = _with_size(work, i)
            if level > top:
                top, anchor, offset, span = level, work[0, i], work[1, i], spacing
            weight = _exp(work[2, i] + spacing - known[0])
            for k in range(count):
                if abs(_weighted(weight, work[3 + k, i])) > 1e-14 * known[2 + count + k]:
                    reach = max(reach, min(t + step, _GREATEST_REACH))
        _take_in(found, work, 0, _PIECE_NODES, step)
    for k in range(len(found)):
        known[k] = found[k]
    if top > -math.inf:
        offset = _zoom(integrand, arguments, work, anchor, offset, span)
    return anchor + offset, abs(offset), reach


@_routine
def _sorted_cuts(low: float, high: float, marks: Any, peak: float) -> Any:
    centre = marks[0] if abs(marks[0]) < math.inf else 0.0
    cuts = np.empty(len(marks) // 2 + 3)
    cuts[0], cuts[-1] = low, high
    for k in range(1, len(cuts) - 1):
        place = peak if k == 1 else marks[2 * k - 4]
        cut = _within_range(place, peak if k == 1 and peak == peak else centre, low, high)
        while k > 1 and cuts[k - 1] > cut:
            cuts[k], k = cuts[k - 1], k - 1
        cuts[k] = cut
    return cuts


@_routine
def _by_pieces(integrand: Any, arguments: Any, space: Any, ends: Any, marks: Any) -> bool:
    """The double exponential rule, between each two of the ends, the landmarks and the peak."""
    (work, tallies), low, high = space, min(ends[0], ends[1]), max(ends[0], ends[1])
    peak, scale, reach = math.nan, marks[1] if 0 < marks[1] < math.inf else 1.0, 0.0
    _clear(tallies[0], _NO_WEIGHT)
    if ends[0] != ends[0] or ends[1] != ends[1]:
        return False
    for _ in range(2):
        cuts = _sorted_cuts(low, high, marks, peak)
        peak, scale, reach = _scout(integrand, arguments, work, tallies, cuts, scale)
    grid = _sorted_cuts(low, high, marks, peak), scale, 0.0, reach
    inside, outside = tallies[0], tallies[1]
    _clear(inside, _NO_WEIGHT)
    _add_run(integrand, arguments, work, inside, grid, (-1.0, 2 / _PIECE_NODES, _PIECE_NODES))
    _clear(outside, inside[0])
    _add_run(integrand, arguments, work, outside, grid, (-1.0, 2.0, 2))
    rule = _PIECE_NODES, _PIECE_HALVINGS, _PIECE_TOLERANCE, 1.0
    is_inside = _is_negligible(outside, inside, 1e-9, _UNDERFLOW)
    return is_inside and _halve(integrand, arguments, work, tallies, grid, rule)


@_routine
def _tallied(tally: Any, is_settled: bool, sign: float) -> Any:
    """The log of the unit, and each sum in it. One that is not settled is NaN."""
    tally[1] = 0.0 if tally[0] == _NO_WEIGHT else tally[0]
    for k in range(2, len(tally)):
        tally[k] = sign * tally[k] if is_settled else math.nan
    return tally[1:]


@_routine
def _integrals(integrand: Any, arguments: Any, ends: Any, marks: Any) -> Any:
    space = _workspace(integrand, arguments)
    is_settled = _by_pieces(integrand, arguments, space, ends, marks)
    return _tallied(space[1][0], is_settled, -1.0 if ends[0] > ends[1] else 1.0)


@_routine
def _normal_integrals(integrand: Any, arguments: Any, ends: Any, marks: Any) -> Any:
    """Over the whole line, if the weight has a normal factor and every feature is in `marks`."""
    work, tallies = _workspace(integrand, arguments)
    is_settled = _under_bell(integrand, arguments, work, tallies, marks)
    is_settled = is_settled or _by_pieces(integrand, arguments, (work, tallies), ends, marks)
    return _tallied(tallies[0], is_settled, 1.0)


@_routine
def _series(term: Any, arguments: Any, ends: Any, marks: Any) -> Any:
    """Sums over whole numbers, outwards from the bulk until the terms and their weight die out."""
    work, tallies = _workspace(term, arguments)
    old, new, size = tallies[0], tallies[1], _SERIES_TERMS
    start = _within_range(np.floor(marks[0]), np.floor(marks[0]), ends[0], ends[1])
    _clear(old, _NO_WEIGHT)
    for level in range(_SERIES_DOUBLINGS):
        _clear(new, old[0])
        for j in range(2**level - 1, 2 ** (level + 1) - 1):
            for i in range(2 * size):
                point = start + j * size + i if i < size else start - 1 - (j - 1) * size - i
                stretch = 0.0 if ends[0] <= point <= ends[1] else -math.inf
                work[0, i], work[1, i], work[2, i] = 0.0, point, stretch
            _evaluate_nodes(term, arguments, work, 2 * size)
            new[1] = max(new[1], work[2, size - 1], work[2, 2 * size - 1])
            _take_in(new, work, 0, 2 * size, 1.0)
        _rescale(old, new[0])
        for k in range(2, len(old)):
            old[k] += new[k]
        if _has_ended(level, start, ends, new[0], new[1], _is_negligible(new, old, 1e-14, 0.0)):
            return _tallied(old, True, 1.0)
    return _tallied(old, False, 1.0)
