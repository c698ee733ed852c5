"""Sums and maxima over the samples that lie above a bound, for all bounds at once."""

import math
from typing import Any

from derive.codegen.runtime.torch.host.indexed import _upright
from derive.codegen.runtime.torch.host.kernels import _xp
from derive.codegen.runtime.torch.host.results import _where
from derive.codegen.runtime.torch.host.tensors import (
    _argsort,
    _counting,
    _cumulative_max,
    _decayed_sums,
    _filled,
    _search,
)


def _ranking(keys: Any, bounds: Any, ties: bool) -> tuple[Any, Any]:
    """The keys' order from the top, and how many are above each bound, or with `ties` not below."""
    order = _argsort(-keys)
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


def _relative(logs: Any, peaks: Any) -> Any:
    return _where(logs == -math.inf, 0.0, _xp.exp(logs - peaks))


def _in_order(values: Any, order: Any) -> Any:
    if getattr(values, "ndim", 0) and len(values) == len(order):
        return values[order]
    return values * _upright(_filled(order.shape, 1.0), getattr(values, "ndim", 0) or 1)
