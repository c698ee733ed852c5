"""Sums over nodes that are refined in rounds, each entry for as long as it needs.

Arrays have a column for each entry. A tally's rows are the entry's status, the log of the unit in
which it sums, the log of a weight that its nodes may have missed, and then for each integrand a
sum, followed by the same sums of absolute values.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from derive.codegen.runtime.numpy.primitives import _counting, _floats, _where, _xp
from derive.codegen.runtime.shared.kernels import _common_shape
from derive.codegen.runtime.special.quadrature import (
    _NO_WEIGHT,
    _UNDERFLOW,
    _has_hope,
    _is_resolved,
)

_NODES_AT_ONCE = 2**15
_SETTLED = 0.0
_GOING = 1.0
_GIVEN_UP = -1.0


def _counted(count: Any, step: Callable[[Any, Any], Any], state: Any) -> Any:
    """Replaces `state` by step(k, state), for k from 0 up to `count`."""
    for k in range(count):
        state = step(k, state)
    return state


def _updated(state: Any, mask: Any, nodes: int, step: Callable[..., Any], *columns: Any) -> Any:
    """`state`, with step(state, *columns) for the entries of `mask`. Each takes so many nodes."""
    if mask.any():
        chosen, count = _counting(len(mask))[mask], max(1, _NODES_AT_ONCE // nodes)
        for start in range(0, len(chosen), count):
            own: Any = slice(start, start + count)
            own = own if len(chosen) == len(mask) else chosen[own]
            state[:, own] = step(*_some_entries((state, *columns), own))
    return state


def _runs_at_once(runs: Any, nodes: int) -> int:
    """A power of 2, as `runs` is. A traced loop takes one at a time."""
    return (
        min(runs, 2 ** (_NODES_AT_ONCE // 8 // nodes).bit_length()) if isinstance(runs, int) else 1
    )


def _unless_settled(tally: Any, rule: Callable[..., Any], *columns: Any) -> Any:
    return rule(tally, *columns) if (tally[0] != _SETTLED).any() else tally


def _some_entries(columns: Any, chosen: Any) -> Any:
    if isinstance(columns, tuple):
        return tuple(_some_entries(x, chosen) for x in columns)
    return columns[..., chosen] if columns.ndim else columns


def _as_columns(*groups: Any) -> tuple[Any, Any]:
    """The shape that the groups' arrays have in common, and each of those with one dimension."""
    shape = _common_shape(*(x for group in groups for x in group))

    def flat(x: Any) -> Any:
        return _xp.broadcast_to(x, shape).reshape(-1) if x.ndim else x

    return shape, tuple(tuple(flat(_floats(x)) for x in group) for group in groups)


def _row_by_row(like: Any, *rows: Any) -> Any:
    """Numbers or rows, in one array with as many columns as `like`."""
    zeros = 0.0 * _floats(_counting(like.shape[-1]))
    return _xp.stack([zeros + row for row in rows])


def _blank_tally(integrand: Callable[..., Any], arguments: Any, shape: Any) -> Any:
    """One in which no entry is settled."""
    count = len(integrand(_floats(1), _floats(0), *_some_entries(arguments, slice(1)))) - 1
    rows = _GIVEN_UP, _NO_WEIGHT, _NO_WEIGHT, *[0.0] * (2 * count)
    return _row_by_row(_counting(math.prod(shape)), *rows)


def _emptied(tally: Any, unit: Any) -> Any:
    return _row_by_row(tally, _GOING, unit, _NO_WEIGHT, *[0.0] * (len(tally) - 3))


def _with_status(tally: Any, status: Any) -> Any:
    return _xp.concatenate([status[None], tally[1:]])


def _added(tally: Any, unit: Any, doubt: Any, sums: Any, masses: Any, share: Any) -> Any:
    """With a share of more sums, which are in a unit no smaller than the tally's."""
    totals = tally[3:] * _xp.exp(tally[1] - unit) + share * _row_by_row(tally, *sums, *masses)
    return _xp.concatenate([_row_by_row(tally, _GOING, unit, _xp.maximum(tally[2], doubt)), totals])


def _halves(totals: Any) -> tuple[Any, Any]:
    return totals[: len(totals) // 2], totals[len(totals) // 2 :]


def _judged(unit: Any, totals: Any, is_settled: Any) -> Any:
    has_hope = _has_hope(unit, _halves(totals)[1].sum(0))
    status = _where(has_hope, _where(is_settled, _SETTLED, _GOING), _GIVEN_UP)
    return _xp.concatenate([_row_by_row(totals, status, unit, _NO_WEIGHT), totals])


def _if_inside(tally: Any, outside: Any, floor: float) -> Any:
    """It goes on only if the tally of some nodes at the edges is negligible."""
    masses = _halves(tally[3:])[1] * _xp.exp(tally[1] - outside[1])
    is_inside = (_halves(outside[3:])[1] < 1e-9 * masses + floor).all(0)
    return _with_status(tally, _where(is_inside, _GOING, _GIVEN_UP))


def _halved(add: Callable[..., Any], nodes: int, tolerance: float, k: Any, *given: Any) -> Any:
    """The trapezoid rule on (-1, 1), with the midpoints of its grid of nodes * 2**k put in.

    add(count, tally, first, step, *columns) adds a run of nodes.
    `finest` is the step that an entry needs.
    """
    (old, finest, *columns), step = given, 2 / (nodes * _floats(2**k))

    together = _runs_at_once(2**k, nodes * old.shape[1])

    def run(j: Any, tally: Any) -> Any:
        return add(together * nodes, tally, step * (j * together * nodes + 0.5) - 1, step, *columns)

    new = _counted(2**k // together, run, _emptied(old, old[1]))
    before = old[3:] * _xp.exp(old[1] - new[1])
    totals = (before + new[3:]) / 2
    agree = abs(_halves(before - new[3:])[0]) <= tolerance * _halves(totals)[1] + _UNDERFLOW
    return _judged(new[1], totals, agree.all(0) & _is_resolved(step, finest, new[1], new[2]))


def _refined(tally: Any, rounds: int, nodes: int, step: Callable[..., Any], *columns: Any) -> Any:
    """step(k, tally, *columns) is round k, for the entries that are still going."""

    def one_round(k: Any, tally: Any) -> Any:
        return _updated(tally, tally[0] == _GOING, nodes, partial(step, k), *columns)

    return _counted(rounds, one_round, tally)


def _tallied(tally: Any, shape: Any, sign: Any = 1.0) -> tuple[Any, ...]:
    """The log of the unit, and each sum in it. One that is not settled is NaN."""
    sums = _where(tally[0] == _SETTLED, sign * _halves(tally[3:])[0], math.nan)
    unit = _where(tally[1] == _NO_WEIGHT, 0.0, tally[1])
    return tuple(x.reshape(shape)[()] for x in (unit, *sums))
