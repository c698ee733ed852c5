"""Sums and maxima over the samples that lie above a bound, for all bounds at once."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _counting, _cumulative_max, _where, _xp
from derive.codegen.runtime.shared.indexed import _upright
from derive.codegen.runtime.shared.tensors import _filled, _search


def _ranking(keys: Any, bounds: Any, ties: bool) -> tuple[Any, Any]:
    """The keys' order from the top, and how many are above each bound, or with `ties` not below."""
    order = _xp.argsort(-keys)
    return order, _search(-keys[order], -bounds, "right" if ties else "left")


def _reached(running: Any, counts: Any, empty: float) -> Any:
    return _where(_upright(counts, running.ndim) > 0, running[counts - 1], empty)


def _running_max(ranking: tuple[Any, Any], logs: Any) -> Any:
    order, counts = ranking
    return _reached(_cumulative_max(_in_order(logs, order)), counts, -math.inf)


def _running_sum(ranking: tuple[Any, Any], values: Any, logs: Any = None) -> Any:
    """With `logs`, each term is values * exp(logs), in units of the largest exp(logs) reached."""
    order, counts = ranking
    return _reached(_decayed_sums(*_terms_and_decay(order, values, logs)), counts, 0.0)


def _running_power(
    ranking: tuple[Any, Any], outer: Any, inner: Any, power: int, values: Any, logs: Any = None
) -> Any:
    """The same, with each term times (its bound's outer + its key's inner) ** power.

    Moments are kept about the weighted mean of what has been reached, so that nothing cancels.
    """
    order, counts = ranking
    terms, decay = _terms_and_decay(order, values * _filled(inner.shape, 1.0), logs)
    inner, places = inner[order], _counting(len(order))
    mass = _decayed_sums(abs(terms), decay)
    centres = _where(mass > 0, _decayed_sums(abs(terms) * inner, decay) / mass, 0.0)
    steps = centres[places - 1] - centres
    carried = _where(_upright(places, decay.ndim) > 0, decay, 0.0)
    moments: list[Any] = []
    for k in range(power + 1):
        earlier = (math.comb(k, q) * steps ** (k - q) * moments[q][places - 1] for q in range(k))
        added = terms * (inner - centres) ** k + carried * sum(earlier)
        moments.append(_decayed_sums(added, decay))
    near = outer + _reached(centres, counts, 0.0)
    reached = (_reached(moment, counts, 0.0) for moment in moments)
    return sum(math.comb(power, k) * near ** (power - k) * x for k, x in enumerate(reached))


def _terms_and_decay(order: Any, values: Any, logs: Any) -> tuple[Any, Any]:
    """In order, with the factor by which each new largest log shrinks the terms before it."""
    terms = _in_order(values, order)
    if logs is None:
        return terms, _filled(terms.shape, 1.0)
    logs = _in_order(logs, order)
    peaks = _cumulative_max(logs)
    earlier = peaks[_counting(len(order)) - 1]  # the first is never used
    return terms * _relative(logs, peaks), _relative(earlier, peaks)


def _decayed_sums(terms: Any, decay: Any) -> Any:
    """terms[k] + decay[k] * (the same at k - 1), for each k, added in pairs."""
    pairs = len(terms) // 2
    if not pairs:
        return terms
    odd = _decayed_sums(terms[1::2] + decay[1::2] * terms[:-1:2], decay[1::2] * decay[:-1:2])
    even = _xp.concatenate([terms[:1], terms[2::2] + decay[2::2] * odd[: (len(terms) - 1) // 2]])
    woven = _xp.stack([even[:pairs], odd], 1).reshape(2 * pairs, *odd.shape[1:])
    return _xp.concatenate([woven, even[pairs:]])


def _relative(logs: Any, peaks: Any) -> Any:
    return _where(logs == -math.inf, 0.0, _xp.exp(logs - peaks))


def _in_order(values: Any, order: Any) -> Any:
    if getattr(values, "ndim", 0) and len(values) == len(order):
        return values[order]
    return values * _upright(_filled(order.shape, 1.0), getattr(values, "ndim", 0) or 1)
