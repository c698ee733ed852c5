"""A smoothed quantile that takes one exponential for each sample, however many steps it needs."""

import math
from fractions import Fraction

import numpy as np

from derive.codegen.runtime.numpy.arrays import _blocks, _sums
from derive.codegen.runtime.numpy.batches import _Members
from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.solvers import _Centre, _refine, _require_reachable
from derive.codegen.runtime.special.logistic import _log_tails, _quantile_bracket, _tail_odds


def _smooth_quantile(
    column: Array, members: _Members, width: float, level: float, side: int
) -> _Centre:
    """The t at which the members' mean of sigmoid(side * (column - t) / width) equals level."""
    _require_reachable(level)
    if level > 0.5:
        level, side = 1 - level, -side
    flat = column.reshape(-1)
    values = np.concatenate([members.read(flat, block) for block in _blocks(len(flat))])
    values *= -side
    # The first `whole` samples count as 1 less a tail, and the others as a tail. All tails are
    # positive, so their sums keep their digits, however small they are.
    count, wanted = len(values), Fraction(level) * len(values)
    whole, rank = round(wanted), math.ceil(wanted)
    values.partition(whole)
    first, second = float(values[:whole].max(initial=-math.inf)), float(values[whole])
    first = first if whole else second
    width = max(float(width), second / 1e300 - first / 1e300)
    counted, others = (
        _weights(values[:whole], first, width),
        _weights(values[whole:], second, width),
    )

    # The root is sought in widths below the pivot, the sample that completes the wanted mass.
    gap = (second / 2 - first / 2) / width * 2
    pivot, top, bottom = (first, 0.0, -gap) if rank == whole else (second, gap, 0.0)
    masses = float(wanted), float(wanted - rank + 1), float(rank - wanted)
    surplus = float(whole - wanted)

    def imbalance(shift: float) -> tuple[float, float]:
        """The log of (mass still missing / mass in excess), and its slope."""
        missing, rise = _tails_of(counted, top - shift, -surplus)
        excess, fall = _tails_of(others, shift - bottom, surplus)
        return missing - excess, rise + fall

    shift = _refine(imbalance, *_quantile_bracket(count, rank, *masses, gap), 1)
    return _Centre(-side * pivot, side * shift * width)


def _weights(values: Array, edge: float, width: float) -> Array:
    """exp(-distance from the edge in widths), in place. No step of the solver needs exp again."""
    np.abs(np.subtract(values, edge, values), values)
    np.exp(np.divide(values, -width, values), values)
    return values


def _tails_of(weights: Array, margin: float, extra: float) -> tuple[float, float]:
    """log(sum(sigmoid(log(weights) - margin)) + max(extra, 0)), and minus its slope in margin."""
    if not len(weights):
        return math.log(extra), 0.0
    odds = _tail_odds(margin)
    total = squares = 0.0
    for block in _blocks(len(weights)):
        tails = weights[block] + odds
        np.divide(weights[block], tails, tails)
        block_total, block_squares = _sums(tails)
        total, squares = total + block_total, squares + block_squares
    return _log_tails(total, squares, margin, extra)
