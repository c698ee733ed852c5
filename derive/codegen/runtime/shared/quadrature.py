"""Integrals and series, one for each entry of their arguments.

integrand(anchor, offset, *arguments) gives, at the point anchor + offset, the log of a weight and
then each function that is integrated against it. `marks` lists a place and a width for each feature
of those, the weight's bulk first. The result is the log of a unit, and each integral in that unit.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any

from derive.codegen.runtime.numpy.primitives import _counting, _floats, _where, _xp
from derive.codegen.runtime.shared.rounds import (
    _GIVEN_UP,
    _GOING,
    _SETTLED,
    _added,
    _as_columns,
    _blank_tally,
    _counted,
    _emptied,
    _halved,
    _halves,
    _if_inside,
    _judged,
    _refined,
    _row_by_row,
    _tallied,
    _unless_settled,
    _updated,
    _with_status,
)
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
    _hidden_peak,
    _node_level,
    _peak_level,
    _piece_node,
    _probe,
    _within_range,
)

_Integrand = Callable[..., Any]


def _grid(first: Any, step: Any, count: int) -> Any:
    return first + step * _floats(_counting(count))[:, None]


def _unit_for(tally: Any, levels: Any) -> Any:
    return _xp.maximum(tally[1], _xp.amax(levels, 0))


def _on_even_grid(integrand: _Integrand, steps: int, tally: Any, *columns: Any) -> Any:
    """The trapezoid rule in one pass, against its own odd nodes. Both ends must add nothing."""
    (centre, half, arguments), grid = columns, _grid(-1.0, 2 / steps, steps + 1)
    levels, *values = map(_floats, integrand(centre, half * grid, *arguments))
    unit, place = _xp.amax(levels, 0), _floats(_counting(steps + 1))
    weights, plain = _xp.exp(levels - unit), 1 + 0 * place
    rules = _xp.stack([plain, 2 - 4 * (place % 2)]), _xp.stack([plain, _floats(place % steps == 0)])

    def applied(rule: Any, value: Any) -> Any:
        """Nodes and weights are the same for all entries of an expectation, and stay one column."""
        is_shared = weights.shape[1] == 1 and value.shape[:-1] == weights.shape[:1]
        return (rule * weights.T) @ value if is_shared else rule @ (weights * value)

    sums, masses, is_settled = list[Any](), list[Any](), _floats(1) > 0
    for value in values:
        (total, change), (mass, ends) = applied(rules[0], value), applied(rules[1], abs(value))
        is_settled = is_settled & (abs(change) <= _BELL_TOLERANCE * mass) & (ends < 1e-10 * mass)
        sums, masses = [*sums, total], [*masses, mass]
    return _judged(unit, _row_by_row(tally, *sums, *masses) * (2 * half / steps), is_settled)


def _by_even_grids(integrand: _Integrand, tally: Any, arguments: Any, marks: Any) -> Any:
    """For the entries whose features are all about as wide as the normal weight."""
    (centre, scale), half = marks[:2], _EVEN_REACH * marks[1]
    pairs = zip(marks[::2], marks[1::2], strict=True)
    widths = (_where((abs(x - centre) > half) & (w < scale), 0.0, w) for x, w in pairs)
    sharpest = reduce(_xp.fmin, widths)
    for steps in (2**k * _BELL_NODES for k in range(1, _EVEN_HALVINGS + 1)):
        is_fit = (tally[0] != _SETTLED) & (2 * half / steps <= 0.8 * _STEP_PER_WIDTH * sharpest)
        rule = partial(_on_even_grid, integrand, steps)
        tally = _updated(tally, is_fit, steps, rule, centre, half, arguments)
    return tally


def _add_found(tally: Any, found: Any, slopes: Any, share: Any) -> Any:
    levels, *values = map(_floats, found)
    unit = _unit_for(tally, levels)
    weights = _xp.exp(levels - unit) * slopes
    terms = [weights * value for value in values]
    sums, masses = [x.sum(0) for x in terms], [abs(x).sum(0) for x in terms]
    return _added(tally, unit, _NO_WEIGHT, sums, masses, share)


def _by_graded_grid(integrand: _Integrand, tally: Any, arguments: Any, marks: Any) -> Any:
    """Nodes that crowd around the sharpest feature, unless a probe finds mass beyond them."""
    centre, half = marks[0], _GRADED_REACH * marks[1]
    features = [_as_seen(*mark, centre, half) for mark in zip(marks[::2], marks[1::2], strict=True)]
    anchor, sharpest = features[0]
    for place, width in features[1:]:
        anchor, sharpest = _where(width < sharpest, place, anchor), _xp.minimum(width, sharpest)
    scale, middle, radius = _graded(anchor, sharpest, centre, half)
    finest = reduce(_xp.minimum, (_graded_step(*x, anchor, scale, radius) for x in features))

    def add(count: int, tally: Any, first: Any, step: Any, layout: Any, arguments: Any) -> Any:
        offsets, slopes = _graded_node(_grid(first, step, count), *layout[1:])
        return _add_found(tally, integrand(layout[0], offsets, *arguments), slopes, step)

    def start(tally: Any, centre: Any, half: Any, places: Any, *columns: Any) -> Any:
        tally = add(_BELL_NODES, _emptied(tally, _NO_WEIGHT), -1.0, 2 / _BELL_NODES, *columns)
        probes = _row_by_row(tally, -1.0, 1.0, *(_probe(x, centre, half) for x in places))
        found = integrand(centre, half * probes, *columns[1])
        return _if_inside(tally, _add_found(_emptied(tally, tally[1]), found, half, 1.0), 0.0)

    columns, is_left = ((anchor, scale, middle, radius), arguments), tally[0] != _SETTLED
    is_fit = is_left & (finest * _BELL_NODES * 2**_GRADED_HALVINGS >= 2)
    tally = _with_status(tally, _where(is_left, _GIVEN_UP, _SETTLED))
    tally = _updated(tally, is_fit, _BELL_NODES, start, centre, half, marks[2::2], *columns)
    halve = partial(_halved, add, _BELL_NODES, _BELL_TOLERANCE)
    return _refined(tally, _GRADED_HALVINGS, _BELL_NODES, halve, finest, *columns)


def _at_nodes(integrand: _Integrand, anchor: Any, offset: Any, stretch: Any, arguments: Any) -> Any:
    """The logs of the nodes' weights, and the functions there."""
    level, *values = map(_floats, integrand(anchor, offset, *arguments))
    return _node_level(level, stretch, sum(map(abs, values)), anchor, offset), values


def _with_sizes(levels: Any, values: Any) -> Any:
    return _peak_level(levels, sum(map(abs, values)))


def _pieces(like: Any, t: Any, peak: Any, scale: Any, cuts: Any) -> Any:
    """The nodes at t on each piece, which is the second dimension. `cuts` has the ends first."""
    (low, high), inner = cuts[:2], [*cuts[2:], peak]
    for last in range(1, len(inner)):
        for k in range(last, 0, -1):
            inner[k - 1 : k + 1] = (
                pick(*inner[k - 1 : k + 1]) for pick in (_xp.minimum, _xp.maximum)
            )
    lower, upper = zip(*pairwise((low, *inner, high)), strict=True)
    return _piece_node(t[:, None], _row_by_row(like, *lower), _row_by_row(like, *upper), scale)


def _highest(levels: Any, *arrays: Any) -> list[Any]:
    """Each entry's highest level, and what the arrays hold at that node."""
    count, known = levels.shape[-1], _where(levels == levels, levels, -math.inf)
    rows = known.reshape(-1, count)
    # JAX compiles argmax in the caller's precision, which may not be this one.
    from_the_end = (rows == _xp.amax(rows, 0)) * (len(rows) - _counting(len(rows)))[:, None]
    node = len(rows) - _xp.amax(from_the_end, 0), _counting(count)
    return [_xp.broadcast_to(x, levels.shape).reshape(-1, count)[node] for x in (known, *arrays)]


def _terms_of(levels: Any, unit: Any, values: Any) -> list[Any]:
    weights = _xp.exp(levels - unit)
    return [_weighted(weights, value) for value in values]


def _scouted(integrand: _Integrand, layout: Any, cuts: Any, arguments: Any) -> Any:
    """From a coarse grid, a better layout: a cut at the peak, a scale, and the grid's reach."""
    step = 2 * _GREATEST_REACH / (_PIECE_NODES - 1)
    t = _grid(-_GREATEST_REACH, step, _PIECE_NODES)
    anchors, offsets, stretch = _pieces(layout, t, layout[0], layout[1], cuts)
    levels, values = _at_nodes(integrand, anchors, offsets, stretch, arguments)
    spacing = 2 * step * _xp.cosh(t[:, None])  # of the logs of the offsets
    top, anchor, offset, span = _highest(_with_sizes(levels, values), anchors, offsets, spacing)
    reach = _floats(_LEAST_REACH)
    for terms in _terms_of(levels + spacing, _highest(levels)[0], values):
        least = 1e-14 * _highest(abs(terms) * _xp.exp(-spacing))[0]
        far = _highest(_where(abs(terms) > least, abs(t[:, None]) + step, 0.0))[0]
        reach = _xp.maximum(reach, _xp.minimum(far, _floats(_GREATEST_REACH)))

    def zoom(k: Any, best: Any, anchor: Any, arguments: Any) -> Any:
        offsets = best[1] * _xp.exp(best[2] * _grid(-1.0, 2 / (_ZOOM_NODES - 1), _ZOOM_NODES))
        stretch = _xp.log(abs(offsets))
        levels = _with_sizes(*_at_nodes(integrand, anchor, offsets, stretch, arguments))
        highest, offset = _highest(levels, offsets)
        is_sharp = highest + _highest(-levels)[0] > 8
        return _row_by_row(best, _where(is_sharp, _GOING, _SETTLED), offset, best[2] / 8)

    best = _row_by_row(layout, _where(top > -math.inf, _GOING, _GIVEN_UP), offset, span)
    status, offset, _ = _refined(best, _ZOOMS, _ZOOM_NODES, zoom, anchor, arguments)
    peak = _within_range(anchor + offset, anchor, *cuts[:2])
    return _where(status == _GIVEN_UP, layout, _row_by_row(layout, peak, abs(offset), reach))


def _add_on_pieces(
    integrand: _Integrand, count: int, tally: Any, first: Any, step: Any, *columns: Any
) -> Any:
    """One more node on each side shows whether a peak hides beside the outermost."""
    (peak, scale, reach), cuts, arguments = columns
    t = reach * _grid(first - step, step, count + 2)
    anchors, offsets, stretch = _pieces(tally, t, peak, scale, cuts)
    levels, values = _at_nodes(integrand, anchors, offsets, stretch, arguments)
    doubt = _highest(_hidden_peak(levels[:-2], levels[1:-1], levels[2:]))[0]
    unit = _unit_for(tally, _xp.amax(levels[1:-1], 0))
    terms = [x[1:-1].reshape(-1, len(unit)) for x in _terms_of(levels, unit, values)]
    sums, masses = [x.sum(0) for x in terms], [abs(x).sum(0) for x in terms]
    return _added(tally, unit, doubt, sums, masses, step * reach)


def _by_pieces(integrand: _Integrand, tally: Any, arguments: Any, ends: Any, marks: Any) -> Any:
    """The double exponential rule, between each two of the ends, the landmarks and the peak."""
    low, high, is_left = _xp.minimum(*ends), _xp.maximum(*ends), tally[0] != _SETTLED
    centre = _where(abs(marks[0]) < math.inf, marks[0], 0.0)
    cuts = low, high, *(_within_range(place, centre, low, high) for place in marks[::2])
    scale = _where((marks[1] > 0) & (marks[1] < math.inf), marks[1], 1.0)
    nodes = _PIECE_NODES * len(cuts)

    def scout(k: Any, layout: Any) -> Any:
        return _updated(layout, is_left, nodes, partial(_scouted, integrand), cuts, arguments)

    add = partial(_add_on_pieces, integrand)
    columns = _counted(2, scout, _row_by_row(tally, cuts[2], scale, _LEAST_REACH)), cuts, arguments

    def start(tally: Any, *columns: Any) -> Any:
        tally = add(_PIECE_NODES, _emptied(tally, _NO_WEIGHT), -1.0, 2 / _PIECE_NODES, *columns)
        outside = add(2, _emptied(tally, tally[1]), -1.0, 2.0, *columns)
        return _if_inside(tally, outside, _UNDERFLOW)

    tally = _updated(tally, is_left, nodes, start, *columns)
    halve = partial(_halved, add, _PIECE_NODES, _PIECE_TOLERANCE)
    return _refined(tally, _PIECE_HALVINGS, nodes, halve, _floats(1), *columns)


def _integrals(integrand: _Integrand, arguments: Any, ends: Any, marks: Any) -> Any:
    shape, (arguments, ends, marks) = _as_columns(arguments, ends, marks)
    tally = _by_pieces(integrand, _blank_tally(integrand, arguments, shape), arguments, ends, marks)
    return _tallied(tally, shape, _where(ends[0] > ends[1], -1.0, 1.0))


def _normal_integrals(integrand: _Integrand, arguments: Any, ends: Any, marks: Any) -> Any:
    """Over the whole line, if the weight has a normal factor and every feature is in `marks`."""
    shape, (arguments, ends, marks) = _as_columns(arguments, ends, marks)
    tally = _by_even_grids(integrand, _blank_tally(integrand, arguments, shape), arguments, marks)
    for rule, *parts in ((_by_graded_grid, marks), (_by_pieces, ends, marks)):
        tally = _unless_settled(tally, partial(rule, integrand), arguments, *parts)
    return _tallied(tally, shape)


def _series(term: _Integrand, arguments: Any, ends: Any, marks: Any) -> Any:
    """Sums over whole numbers, outwards from the bulk until the terms and their weight die out."""
    shape, (arguments, ends, marks) = _as_columns(arguments, ends, marks)

    def widened(k: Any, old: Any, start: Any, ends: Any, arguments: Any) -> Any:
        def run(j: Any, tally: Any) -> Any:
            steps = _grid(_floats((2**k - 1 + j) * _SERIES_TERMS), 1.0, _SERIES_TERMS)
            points = _xp.concatenate([start + steps, start - 1 - steps])
            stretch = _where((points >= ends[0]) & (points <= ends[1]), 0.0, -math.inf)
            level, *values = map(_floats, term(_floats(0), points, *arguments))
            levels = _where(stretch == 0, level, stretch)
            unit, last = (
                _unit_for(tally, levels),
                _xp.amax(levels[_SERIES_TERMS - 1 :: _SERIES_TERMS], 0),
            )
            terms = _terms_of(levels, unit, values)
            sums, masses = [x.sum(0) for x in terms], [abs(x).sum(0) for x in terms]
            return _added(tally, unit, last, sums, masses, 1.0)

        new = _counted(2**k, run, _emptied(old, old[1]))
        totals = old[3:] * _xp.exp(old[1] - new[1]) + new[3:]
        is_spent = (_halves(new[3:])[1] < 1e-14 * _halves(totals)[1]).all(0)
        return _judged(new[1], totals, _has_ended(k, start, ends, new[1], new[2], is_spent))

    tally = _emptied(_blank_tally(term, arguments, shape), _NO_WEIGHT)
    start = _within_range(_xp.floor(marks[0]), _xp.floor(marks[0]), *ends)
    tally = _refined(tally, _SERIES_DOUBLINGS, 2 * _SERIES_TERMS, widened, start, ends, arguments)
    return _tallied(tally, shape)
