"""Class moments that keep their digits at any offset and scale, and polynomials in them."""

from typing import Any, NamedTuple

from derive.codegen.runtime.numpy.primitives import _floats, _require, _where, _xp
from derive.codegen.runtime.shared.batches import _Members
from derive.codegen.runtime.shared.guards import _defined
from derive.codegen.runtime.shared.inputs import _require_finite

# Beyond this, a sum of a few scores or a multiple of their spread would overflow.
_LARGEST_SCORE = 1e306


class _Moments(NamedTuple):
    """The mean is pivot + rest: a float near it, and what that leaves out."""

    pivot: Any
    rest: Any
    std: Any
    members: Any

    @property
    def mean(self) -> Any:
        return _floats(self.pivot + self.rest)


def _gap(first: Any, second: Any) -> Any:
    """The difference of two centres that are each held as pivot + rest."""
    return _floats((first.pivot - second.pivot) + (first.rest - second.rest))


def _deviation(values: Any, centre: Any) -> Any:
    deviations = values - centre.pivot
    deviations -= centre.rest
    return deviations


def _require_moderate(name: str, largest: Any) -> None:
    limit = _LARGEST_SCORE if largest.itemsize == 8 else 1e36
    _require(largest <= limit, f"{name} must not exceed {limit} in size")


def _moments(name: str, column: Any, *classes: _Members) -> list[_Moments]:
    """Each class's mean and standard deviation (divisor n)."""
    _require_finite(name, column)
    return [_class_moments(name, column.reshape(-1), members) for members in classes]


def _class_moments(name: str, values: Any, members: _Members) -> _Moments:
    low, high = -members.max(-values), members.max(values)
    largest = _xp.maximum(-low, high)
    _require_moderate(name, largest)
    # Scaling by a power of two is exact, and keeps the squares in range.
    unit = _xp.ldexp(_floats(1), _xp.frexp(largest)[1])
    scaled = values * (1 / unit)
    pivot = members.sum(scaled) / members.size
    pivot = pivot + members.sum(scaled - pivot) / members.size
    pivot = _xp.clip(pivot, low / unit, high / unit)  # a constant class then has no spread at all
    rest = members.sum(scaled - pivot) / members.size
    variance = members.sum(((scaled - pivot) - rest) ** 2) / members.size
    return _Moments(pivot * unit, rest * unit, _xp.sqrt(variance) * unit, members)


class _Polynomial(NamedTuple):
    """weight * sum(coefficients[k] * t**k), where t = (score - mean) / scale."""

    moments: _Moments
    scale: Any
    weight: Any
    coefficients: tuple[Any, ...]


_polynomial = _Polynomial


def _by_class(column: Any, *pieces: _Polynomial) -> Any:
    """Each sample's value under its class's polynomial, shaped like the column."""
    flat, result = column.reshape(-1), _floats(0)
    for moments, scale, weight, coefficients in pieces:
        t, total = _deviation(flat, moments) / scale, coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            total = total * t + coefficient
        # Far in a tail the weight is zero, and a coefficient may have overflowed.
        result = _where(moments.members.mask & (weight != 0), total * weight, result)
    return _defined(result).reshape(column.shape)
