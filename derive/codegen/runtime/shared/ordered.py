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
    terms = _in_order(values, order)
    if logs is None:
        return _reached(_decayed_sums(terms, _filled(terms.shape, 1.0)), counts, 0.0)
    logs = _in_order(logs, order)
    peaks = _cumulative_max(logs)
    earlier = peaks[_counting(len(order)) - 1]  # the first is never used
    sums = _decayed_sums(terms * _relative(logs, peaks), _relative(earlier, peaks))
    return _reached(sums, counts, 0.0)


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
