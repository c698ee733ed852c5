"""Shifts and running totals along the first dimension of an array."""

from typing import Any

from derive.codegen.runtime.numpy.primitives import (
    _as_indices,
    _counting,
    _cumulative_max,
    _where,
    _xp,
)
from derive.codegen.runtime.shared.guards import _shaped_like
from derive.codegen.runtime.shared.indexed import _upright
from derive.codegen.runtime.shared.ordered import _decayed_sums
from derive.codegen.runtime.shared.tensors import _filled


def _shifted(values: Any, by: Any, fill: float) -> Any:
    """values[k + by] for each k, and `fill` beyond the ends."""
    length = values.shape[0]
    places = _counting(length) + _as_indices(by)
    inside = _upright((places >= 0) & (places < length), values.ndim)
    return _where(inside, values[_xp.clip(places, 0, length - 1)], fill)


def _turned(values: Any, backwards: bool) -> Any:
    return values[::-1] if backwards else values


def _cumulative_sums(terms: Any, backwards: bool = False) -> Any:
    return _turned(_turned(terms, backwards).cumsum(0), backwards)


def _cumulative_maxima(terms: Any, backwards: bool = False) -> Any:
    return _turned(_cumulative_max(_turned(terms, backwards)), backwards)


def _fading_sums(terms: Any, rates: Any, backwards: bool = False) -> Any:
    """terms[k] + rates[k] * (the sum before it), for each k."""
    return _turned(_decayed_sums(_turned(terms, backwards), _turned(rates, backwards)), backwards)


def _discounted_sums(terms: Any, rate: Any, backwards: bool = False) -> Any:
    """terms[k] + rate * (the sum before it), for each k."""
    return _fading_sums(terms, _filled(terms.shape, rate), backwards)


def _handed_over(value: Any, like: Any) -> Any:
    """As a result, of an array that nothing else holds."""
    return _shaped_like(value, like)
