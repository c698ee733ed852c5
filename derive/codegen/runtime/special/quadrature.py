"""Where quadrature puts its nodes, and when it stops. Every target follows these rules."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _where, _xp

# Under a normal weight: the first grid's nodes; then for an even and for a graded grid, the reach
# in standard deviations and the most halvings.
_BELL_NODES = 22
_EVEN_REACH = 9.0
_EVEN_HALVINGS = 2
_GRADED_REACH = 18.0
_GRADED_HALVINGS = 6
# There the step is below each feature's width, so the finer of two grids has twice the digits.
_STEP_PER_WIDTH = 0.6
_BELL_TOLERANCE = 1e-7
# On each piece between two landmarks. The greatest reach comes within 1e-150 of its ends.
_PIECE_NODES = 48
_PIECE_HALVINGS = 9
_LEAST_REACH = 3.5
_GREATEST_REACH = 5.84
_PIECE_TOLERANCE = 5e-11
# The search for a peak narrows its span eightfold in each round.
_ZOOM_NODES = 17
_ZOOMS = 18
# A series goes outwards in runs that double. Beyond 8,192 terms, their rounding would show.
_SERIES_TERMS = 16
_SERIES_DOUBLINGS = 8
# Beyond this, the rounding of its logarithm leaves a weight fewer than nine digits.
_LARGEST_LEVEL = 2e6
# A logarithm of a weight that stands for 0, and an error that underflow explains.
_NO_WEIGHT = -1e300
_UNDERFLOW = 1e-300


def _as_seen(place: Any, width: Any, centre: Any, half: Any) -> tuple[Any, Any]:
    """A feature from a grid that reaches `half` either side of `centre`. One beyond it is wider."""
    near = _within_range(place, centre, centre - half, centre + half)
    width = width + abs(place - near) / 4
    return near, _where(width == width, width, math.inf)


def _graded(anchor: Any, width: Any, centre: Any, half: Any) -> tuple[Any, Any, Any]:
    """For the points anchor + scale * sinh(middle + radius * v), those three numbers."""
    scale = _xp.minimum(3 * width, half)
    low, high = (centre - anchor - half) / scale, (centre - anchor + half) / scale
    start, end = _xp.arcsinh(low), _xp.arcsinh(high)
    return scale, (start + end) / 2, (end - start) / 2


def _graded_step(place: Any, width: Any, anchor: Any, scale: Any, radius: Any) -> Any:
    """The step in v that resolves a feature."""
    return _STEP_PER_WIDTH * width / (radius * _xp.hypot(scale, place - anchor))


def _graded_node(v: Any, scale: Any, middle: Any, radius: Any) -> tuple[Any, Any]:
    """Its offset from the anchor, and the slope of the map."""
    rising = _xp.exp(middle + radius * v) * (scale / 2)
    falling = scale / 2 * (scale / 2 / rising)
    return rising - falling, (rising + falling) * radius


def _probe(place: Any, centre: Any, half: Any) -> Any:
    """Where, in units of `half`, to test that nothing lies at a landmark beyond the grid."""
    far = (place - centre) / half
    return _where((abs(far) > 1) & (abs(far) < 1e100), 1.001 * far, 1.0)


def _within_range(place: Any, centre: Any, low: Any, high: Any) -> Any:
    """A finite cut for a landmark, which is NaN if it does not exist for these arguments."""
    near = _where(abs(place - centre) < 1e100, place, centre)
    return _xp.minimum(_xp.maximum(near, low), high)


def _piece_node(t: Any, lower: Any, upper: Any, scale: Any) -> tuple[Any, Any, Any]:
    """The double exponential map: the nearer end, the offset from it, and the log of its slope."""
    u, is_finite = 2 * _xp.sinh(t), upper - lower < math.inf
    side = _where((is_finite & (u < 0)) | ((upper == math.inf) & (lower > -math.inf)), 1.0, -1.0)
    growth = _xp.exp(side * u)
    share = _where(is_finite, 1 / (1 + growth), 1.0)
    distance = _where(is_finite, upper - lower, scale) * growth * share
    stretch = _where(upper > lower, _xp.log(distance * share * (2 * _xp.cosh(t))), -math.inf)
    return _where(side > 0, lower, upper), side * distance, stretch


def _node_level(level: Any, stretch: Any, size: Any, anchor: Any, offset: Any) -> Any:
    """The log of a node's weight. It has none if it adds nothing, or rounds onto a singularity."""
    is_spoilt = (level != level) | (level == math.inf) | (size != size) | (size == math.inf)
    is_void = (size == 0) | (stretch == -math.inf) | (is_spoilt & (anchor + offset == anchor))
    return _where(is_void, -math.inf, level + stretch)


def _peak_level(level: Any, size: Any) -> Any:
    """The log of what a node adds, for the search. A function that overflows there has no say."""
    return _where(size < math.inf, level + _xp.log(size), -math.inf)


def _hidden_peak(before: Any, level: Any, after: Any) -> Any:
    """How high the weight may rise between three nodes, if they are too far apart to follow it."""
    bend = 2 * level - before - after
    is_sharp = (level >= before) & (level >= after) & (bend > 4) & (bend < math.inf)
    return _where(is_sharp, level + bend / 2, _NO_WEIGHT)


def _has_hope(unit: Any, mass: Any) -> Any:
    return (mass < math.inf) & ((abs(unit) < _LARGEST_LEVEL) | (unit == _NO_WEIGHT))


def _is_resolved(step: Any, finest: Any, unit: Any, doubt: Any) -> Any:
    """Whether a halved step is fine enough, and no peak that matters can hide between nodes."""
    return (step / 2 <= finest) & ((doubt == _NO_WEIGHT) | (doubt < unit - 30))


def _has_ended(k: Any, start: Any, ends: Any, unit: Any, last: Any, is_spent: Any) -> Any:
    """Whether a series may stop after round k, whose outermost terms have the level `last`."""
    covered = (2 ** (k + 1) - 1) * _SERIES_TERMS
    is_whole = (start - covered <= ends[0]) & (start + covered > ends[1])
    return is_whole | (is_spent & ((last < unit - 40) | (last == unit))) | (last < unit - 750)
