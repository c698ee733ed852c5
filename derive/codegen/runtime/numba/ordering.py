"""What needs the samples in order: smooth quantiles, and sums over those that rank higher."""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.batches import _ENTRIES, _from_order, _is_member, _order
from derive.codegen.runtime.numba.compiling import _inline, _routine
from derive.codegen.runtime.numba.elementary import _exp
from derive.codegen.runtime.numba.machine import (
    _accumulate,
    _accumulate_product,
    _rounded_once,
    _where,
)
from derive.codegen.runtime.numba.search import _NEXT, _REFINING, _STAGE, _bracketed, _narrow
from derive.codegen.runtime.special.logistic import _log_tails, _quantile_bracket, _tail_odds


@_routine
def _count_below(values: Any, bound: float) -> tuple[int, int]:
    """How many values are below the bound, and how many equal it."""
    below = equal = 0
    for i in range(len(values)):
        below += values[i] < bound
        equal += values[i] == bound
    return below, equal


@_routine
def _ranked(values: Any, rank: int, work: Any) -> float:
    """The value that has `rank` others before it. Each round keeps one side, with no branch."""
    seed = 1
    while True:
        seed = (seed * 48271) % 2147483647
        pivot = _likely_pivot(values, rank, seed)
        below, equal = _count_below(values, pivot)
        if below <= rank < below + equal:
            return pivot
        side, count = 1.0 if rank < below else -1.0, np.uint64(0)
        rank -= 0 if rank < below else below + equal
        for i in range(len(values)):
            value = work[count] = values[i]
            count += np.uint64(side * value < side * pivot)
        values = work[: np.int64(count)]


@_inline
def _likely_pivot(values: Any, rank: int, seed: int) -> float:
    """Of five values, the one that is likely to leave the rank on a short side."""
    low = high = middle = values[seed % len(values)]
    for k in range(1, 5):
        middle = values[(seed + k * 2654435761) % len(values)]
        low, high = min(low, middle), max(high, middle)
    share = rank / len(values)
    return low if share < 0.15 else high if share > 0.85 else middle


@_routine
def _neighbours(values: Any, bound: float) -> float:
    """The largest value below the bound."""
    below = _order(-math.inf)
    for i in range(len(values)):
        below = max(below, _order(_where(values[i] < bound, values[i], -math.inf)))
    return _from_order(below)


@_routine
def _tail_sums(weights: Any, odds: Any) -> Any:
    """The sum of w / (w + odds) and of its square, for the negative weights and for the others."""
    total0 = total1 = squares0 = squares1 = 0.0
    for start in range(0, len(weights), _ENTRIES):
        first, a0, a1, b0, b1 = max(start, 0), 0.0, 0.0, 0.0, 0.0
        for i in range(min(_ENTRIES, len(weights) - start)):
            weight, counted = abs(weights[first + i]), weights[first + i] < 0.0
            tail = weight / (weight + _where(counted, odds[0], odds[1]))
            x0, x1 = _where(counted, tail, 0.0), _where(counted, 0.0, tail)
            a0, b0 = _accumulate(a0, x0), _accumulate_product(x0, x0, b0)
            a1, b1 = _accumulate(a1, x1), _accumulate_product(x1, x1, b1)
        total0, total1, squares0, squares1 = total0 + a0, total1 + a1, squares0 + b0, squares1 + b1
    return total0, squares0, total1, squares1


@_routine
def _kernel_quantile(column: Any, members: Any, width: float, level: float, side: float) -> Any:
    """The centre t at which the members' mean of sigmoid(side * (column - t) / width) is level."""
    if level > 0.5:
        level, side = 1 - level, -side
    labels, wanted, count = members
    values, filled = np.empty(count + 1), np.uint64(0)
    for i in range(len(column)):
        values[filled] = -side * column[i]
        filled += np.uint64(_is_member(labels, wanted, i))
    values = values[:count]
    # The samples below `second` count as 1 less a tail, and the others as a tail. All tails are
    # positive, so their sums keep their digits, however small they are.
    whole = min(int(level * count + 0.5), count - 1)
    second = _ranked(values, whole, np.empty(count + 1))
    below = _count_below(values, second)[0]
    first = _neighbours(values, second) if below == whole and whole else second
    width = max(width, second / 1e300 - first / 1e300)
    for i in range(count):  # each value gives way to its weight
        counted = values[i] < second
        weight = _exp(-abs(values[i] - _where(counted, first, second)) / width)
        values[i] = _where(counted, -weight, weight)

    # The root is sought in widths below the pivot, the sample that completes the wanted mass.
    gap, beyond = (second / 2 - first / 2) / width * 2, _rounded_once(-level, count, whole)
    rank = whole if beyond >= 0 else whole + 1
    pivot, top, bottom = (first, 0.0, -gap) if rank == whole else (second, gap, 0.0)
    short, over = _rounded_once(level, count, 1 - rank), _rounded_once(-level, count, rank)
    low, high, start = _quantile_bracket(count, rank, level * count, short, over, gap)
    surplus, state = _rounded_once(-level, count, below), _bracketed(low, high, start)
    while state[_STAGE] == _REFINING:
        margins = top - state[_NEXT], state[_NEXT] - bottom
        sums = _tail_sums(values, (_tail_odds(margins[0]), _tail_odds(margins[1])))
        missing, rise = _log_tails(sums[0], sums[1], margins[0], -surplus)
        excess, fall = _log_tails(sums[2], sums[3], margins[1], surplus)
        _narrow(state, missing - excess, rise + fall, 1.0)
    return -side * pivot, side * state[_NEXT] * width, 0.0


@_routine
def _ranking(keys: Any, bounds: Any, ties: bool) -> Any:
    """The keys' order, and for each bound, how many lie above it, or with `ties`, not below it."""
    order, count = np.argsort(keys, kind="mergesort")[::-1], 0
    reached = np.empty(len(bounds), np.int64)
    for i in np.argsort(bounds, kind="mergesort")[::-1]:
        while count < len(keys) and (
            keys[order[count]] > bounds[i] or (ties and keys[order[count]] == bounds[i])
        ):
            count += 1
        reached[i] = count
    return order, reached


@_routine
def _run_down(out: Any, ranking: Any, values: Any, logs: Any) -> None:
    """For each bound, over the keys that it reaches: the sum of values * exp(logs - largest log).

    Without `values`, it is that largest.
    """
    order, reached = ranking
    running = np.empty(len(order) + 1)
    total, lost, peak = 0.0, 0.0, -math.inf
    running[0] = peak if values is None else total
    for k in range(len(order)):
        weight = 1.0
        if logs is not None:
            log = np.float64(logs[order[k]])
            if not log <= peak:
                fall = math.exp(peak - log)
                total, lost, peak = total * fall, lost * fall, log
            weight = math.exp(log - peak) if log > -math.inf else 0.0
        if values is None:
            running[k + 1] = peak
        else:
            term = values[order[k]] * weight
            both = total + term
            lost += (total - both) + term if abs(total) >= abs(term) else (term - both) + total
            total = both
            running[k + 1] = total + lost if math.isfinite(total) else total
    for i in range(len(out)):
        out[i] = running[reached[i]]


@_routine
def _run_down_power(
    out: Any, ranking: Any, outer: Any, inner: Any, power: int, values: Any, logs: Any
) -> None:
    """The same sum, with each term times (its bound's outer + its key's inner) ** power.

    Moments are kept about the weighted mean of what has been reached, so that nothing cancels.
    """
    order, reached = ranking
    moments, centres = np.zeros((len(order) + 1, power + 1)), np.zeros(len(order) + 1)
    mass, peak = 0.0, -math.inf
    for k in range(len(order)):
        weight, fall, at = np.float64(values[order[k]]), 1.0, np.float64(inner[order[k]])
        if logs is not None:
            log = np.float64(logs[order[k]])
            if not log <= peak:
                fall, peak = math.exp(peak - log), log
            weight *= math.exp(log - peak) if log > -math.inf else 0.0
        before, mass = mass * fall, mass * fall + abs(weight)
        centres[k + 1] = centres[k]
        if weight != 0:
            centres[k + 1] = before / mass * centres[k] + abs(weight) / mass * at
        for q in range(power + 1):
            moments[k + 1, q] = fall * _moment_about(moments[k], q, centres[k] - centres[k + 1])
            moments[k + 1, q] += weight * (at - centres[k + 1]) ** q
    for i in range(len(out)):
        out[i] = _moment_about(moments[reached[i]], power, outer[i] + centres[reached[i]])


@_inline
def _moment_about(moments: Any, power: int, step: float) -> float:
    """The sum of w (x + step) ** power, from the sums of w x ** k."""
    total, choices = 0.0, 1.0
    for k in range(power + 1):
        total = total * step + choices * moments[k]
        choices = choices * (power - k) / (k + 1)
    return total
