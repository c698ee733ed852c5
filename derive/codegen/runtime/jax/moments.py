"""Class moments that keep their digits at any offset and scale, and polynomials in them."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from derive.codegen.runtime.jax.batches import _Members
from derive.codegen.runtime.jax.guards import _defined, _require


class _Moments(NamedTuple):
    """The mean is pivot + rest: the nearest float, and what that leaves out."""

    pivot: Any
    rest: Any
    std: Any
    members: _Members

    @property
    def mean(self) -> Any:
        return self.pivot + self.rest


def _gap(first: Any, second: Any) -> Any:
    """The difference of two centres that are each held as pivot + rest."""
    return (first.pivot - second.pivot) + (first.rest - second.rest)


def _deviation(values: Any, centre: Any) -> Any:
    return (values - centre.pivot) - centre.rest


def _moments(name: str, column: Any, *classes: _Members) -> list[_Moments]:
    """Each class's mean and standard deviation (divisor n)."""
    return [_class_moments(name, column.reshape(-1), members) for members in classes]


def _class_moments(name: str, values: Any, members: _Members) -> _Moments:
    low, high = -members.max(-values), members.max(values)
    largest, limit = jnp.maximum(-low, high), 1e306 if values.dtype == jnp.float64 else 1e36
    _require(largest <= limit, f"{name} must not exceed {limit} in size")
    # Scaling by a power of two is exact, and keeps the squares in range.
    unit = jnp.ldexp(jnp.ones_like(largest), jnp.frexp(largest)[1])
    scaled = values * (1 / unit)
    pivot = members.sum(scaled) / members.size
    pivot += members.sum(scaled - pivot) / members.size
    pivot = jnp.clip(pivot, low / unit, high / unit)  # a constant class then has no spread at all
    rest = members.sum(scaled - pivot) / members.size
    variance = members.sum(jnp.square((scaled - pivot) - rest)) / members.size
    return _Moments(pivot * unit, rest * unit, jnp.sqrt(variance) * unit, members)


class _Polynomial(NamedTuple):
    """weight * sum(coefficients[k] * t**k), where t = (score - mean) / scale."""

    moments: _Moments
    scale: Any
    weight: Any
    coefficients: tuple[Any, ...]


_polynomial = _Polynomial


def _by_class(column: Any, *pieces: _Polynomial) -> Any:
    """Each sample's value under its class's polynomial, shaped like the column."""
    flat = column.reshape(-1)
    result = jnp.zeros_like(flat)
    for moments, scale, weight, coefficients in pieces:
        t, total = _deviation(flat, moments) / scale, coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            total = total * t + coefficient
        # Far in a tail the weight is zero, and a coefficient may have overflowed.
        result = jnp.where(moments.members.mask & (weight != 0), total * weight, result)
    return _defined(result).reshape(column.shape)
