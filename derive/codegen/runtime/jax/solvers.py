"""Bracketed root finders that converge to rounding, as loops that jit and vmap can take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from derive.codegen.runtime.jax.batches import _Members
from derive.codegen.runtime.jax.guards import _checked, _require, _wide


class _Centre(NamedTuple):
    """A number held as pivot + rest, so that its distance from a nearby score is exact."""

    pivot: Any
    rest: Any

    @property
    def value(self) -> Any:
        return self.pivot + self.rest


def _rank(x: Any) -> Any:
    """The place of a float among all floats, counted from zero."""
    place = jax.lax.bitcast_convert_type(jnp.abs(x), jnp.result_type(int))
    return jnp.where(x < 0, -place, place)


def _at_rank(rank: Any) -> Any:
    size = jax.lax.bitcast_convert_type(jnp.abs(rank), jnp.result_type(float))
    return jnp.where(rank < 0, -size, size)


def _between(low: Any, high: Any) -> Any:
    """The mean of two ranks, rounded down. Their sum could overflow."""
    return (low & high) + ((low ^ high) >> 1)


def _refine(f: Callable[[Any], Any], low: Any, high: Any, x: Any, unit: float) -> Any:
    """The root of a rising f, which returns (value, slope), to rounding in max(|x|, unit).

    Newton's steps are taken while they stay in the bracket and keep shrinking. NaN ends it.
    """
    eps = float(np.finfo(jnp.result_type(float)).eps)

    def advance(state: Any) -> Any:
        _, low, high, x, earlier, last = state
        value, slope = map(_wide, f(x))
        low, high = jnp.where(value < 0, x, low), jnp.where(value < 0, high, x)
        step = jnp.where((slope > 0) & (slope < jnp.inf), value / slope, jnp.inf)
        step = jnp.where(value == 0, 0.0, step)
        close = abs(step) <= jnp.maximum(2 * eps * abs(x), eps**0.5 / 16 * unit)
        trusted = (low < x - step) & (x - step < high) & (abs(step) <= earlier / 2)
        narrow = high - low < 1e3 * jnp.maximum(unit, jnp.minimum(abs(low), abs(high)))
        middle = jnp.where(
            narrow, low + (high - low) / 2, _at_rank(_between(_rank(low), _rank(high)))
        )
        following = jnp.where(close | trusted, x - step, middle)
        following = jnp.where(jnp.isnan(value), jnp.nan, following)
        going = ~close & (low < following) & (following < high)
        return going, low, high, following, last, abs(following - x)

    start = (jnp.array(True), *map(_wide, (low, high, x, jnp.inf, jnp.inf)))
    root = jax.lax.while_loop(lambda state: state[0], advance, start)[3]
    _require(~jnp.isnan(root), "the equation to be solved is undefined, or has no root")
    return root


def _solve(equation: Callable[[Any], Any], low: float, high: float) -> Any:
    """The root between low and high of a monotonic equation that returns (residual, slope)."""
    start, probes = _probes(low, high)
    points = _wide([start, start, *probes])  # towards the two ends in turn

    def quietly(x: Any) -> Any:
        return _checked(equation, x)[0]

    first = _wide(quietly(points[0])[0])

    def probe(state: Any) -> Any:
        _, k, nearest = state
        residual = quietly(points[k])[0] * jnp.sign(first)
        nearest = jnp.where((jnp.arange(2) == k % 2) & (residual > 0), points[k], nearest)
        return residual <= 0, k + 1, nearest

    found, k, nearest = jax.lax.while_loop(
        lambda state: ~state[0] & (state[1] < len(points)), probe, (first == 0, 2, points[:2])
    )
    _require(found, "the equation has no root for this input")
    x, last = points[k - 1], nearest[(k - 1) % 2]
    sign = jnp.where((x > last) == (first < 0), 1, -1)
    ends = jnp.minimum(last, x), jnp.maximum(last, x)
    root = _refine(lambda x: [sign * part for part in quietly(x)], *ends, x, 0)
    equation(root)  # for the conditions that it requires
    return root


def _probes(low: float, high: float) -> tuple[float, list[float]]:
    """A start, and points that go from it ever closer to each end of the interval."""
    if low == -jnp.inf:
        start = 0.0 if high == jnp.inf else high - 1.0
    else:
        start = low + 1.0 if high == jnp.inf else (low + high) / 2
    top = np.finfo(jnp.result_type(float)).maxexp - 4
    powers = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)
    return start, [
        start + side * 2.0**power if abs(end) == jnp.inf else end + (start - end) / (1 + 2.0**power)
        for power in (*(power for power in powers if power < top), top)
        for side, end in ((-1, low), (1, high))
    ]


def _surplus(count: Any, level: Any, size: Any) -> Any:
    """count - level * size, where the product is not rounded: it is made of exact halves."""
    kind = np.finfo(level.dtype)
    a, b = (jax.lax.reduce_precision(x, kind.nexp, (kind.nmant - 1) // 2) for x in (level, size))
    exact = (((count - a * b) - a * (size - b)) - (level - a) * b) - (level - a) * (size - b)
    return jnp.where(count == 0, -level * size, exact)


def _ranked(values: Any, members: _Members, rank: Any) -> Any:
    """The members' value of this rank from the top, by bisection. XLA's sort is slower."""
    places = _rank(values)

    def halve(ends: Any) -> Any:
        middle = _between(*ends)
        reached = (members.mask & (places >= middle)).sum() >= rank
        return jnp.where(reached, middle, ends[0]), jnp.where(reached, ends[1], middle)

    ends = _rank(-members.max(-values)), _rank(members.max(values)) + 1
    return _at_rank(jax.lax.while_loop(lambda ends: _between(*ends) > ends[0], halve, ends)[0])


def _smooth_quantile(column: Any, members: _Members, width: Any, level: Any, side: int) -> _Centre:
    """The t at which the members' mean of sigmoid(side * (column - t) / width) equals level."""
    _require((level > 0) & (level < 1), "a mean of probabilities cannot reach 0 or 1")
    sign, level = jnp.where(level > 0.5, -side, side), _wide(jnp.minimum(level, 1 - level))
    values, size = column.reshape(-1) * sign, members.size
    rank = jnp.maximum(1, jnp.round(level * size))
    rank += _wide(_surplus(rank, level, size) < 0)
    pivot = _ranked(values, members, rank)
    reach = float(np.finfo(values.dtype).max) / 16
    scaled = jnp.clip((values - pivot) / width, -reach, reach)  # in widths from the pivot
    slack = _surplus(rank, level, size)
    high = jnp.log(size - rank + 1) - jnp.log(-_surplus(rank - 1, level, size))
    # Without slack there is a plateau, and the root lies about midway to the next score.
    following = members.max(jnp.where(scaled < 0, scaled, -reach))
    following = jnp.where((members.mask & (scaled >= 0)).sum() > rank, 0.0, following)
    low = jnp.where(
        slack > 0, jnp.log(slack) - jnp.log(level * size), following - jnp.log(rank) - 1
    )
    start = jnp.where(slack > 0, jnp.clip(0.0, low, high), following / 2)

    def imbalance(shift: Any) -> Any:
        """The log of (mass still missing / mass in excess), and its slope."""
        upper, distance = scaled > shift, abs(scaled - shift)
        surplus = _surplus(_wide((members.mask & upper).sum()), level, size)
        missing, rise = _log_mass(distance, members.mask & upper, -surplus)
        excess, fall = _log_mass(distance, members.mask & ~upper, surplus)
        return missing - excess, rise + fall

    return _Centre(sign * pivot, sign * _refine(imbalance, low - 1, high + 1, start, 1) * width)


def _log_mass(distance: Any, mask: Any, whole: Any) -> tuple[Any, Any]:
    """The log of the kernel's tails on one side plus max(whole, 0), and the size of its slope.

    Tails are in units of the largest term, since XLA takes subnormal numbers for zero.
    """
    log_whole = jnp.log(jnp.maximum(whole, 0))
    peak = jnp.maximum(jnp.where(mask, -distance, -jnp.inf).max(), log_whole)
    rest = 1 / (1 + jnp.exp(-distance))
    tails = jnp.where(mask, jnp.exp(-distance - peak) * rest, 0.0)
    total = tails.sum() + jnp.exp(log_whole - peak)
    return jnp.where(peak > -jnp.inf, peak + jnp.log(total), peak), (tails * rest).sum() / total
