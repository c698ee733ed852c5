"""Per-sample results that are, in each class, a polynomial in the standardised score."""

import math
from typing import Any, NamedTuple

import numpy as np

from derive.codegen.runtime.torch.host.arrays import Array, _blocks
from derive.codegen.runtime.torch.host.moments import _Moments
from derive.codegen.runtime.torch.host.results import _UNDEFINED, _float_type


class _Polynomial(NamedTuple):
    """weight * sum(coefficients[k] * t**k), where t = (score - mean) / scale."""

    moments: _Moments
    scale: float
    weight: float
    coefficients: tuple[Any, ...]

    def evaluate(self, values: Array, out: Array) -> None:
        moments, scale, weight, coefficients = self
        if weight == 0:  # far in a tail, where a coefficient may have overflowed
            out.fill(0)
            return
        if len(coefficients) == 2:
            slope = weight * coefficients[1] / scale
            if 1e-290 < abs(slope) < 1e290:
                if abs(moments.pivot) <= moments.std:  # too near 0 to cancel: save a pass
                    centred, rest = values, moments.pivot + moments.rest
                else:
                    centred, rest = np.subtract(values, moments.pivot, out), moments.rest
                np.multiply(centred, slope, out)
                out += weight * coefficients[0] - slope * rest
                return
        t = (values - moments.pivot - moments.rest) / scale
        out.fill(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            out *= t
            out += coefficient
        out *= weight


def _polynomial(
    moments: _Moments, scale: float, weight: float, coefficients: tuple[Any, ...]
) -> _Polynomial:
    if weight != 0 and (math.isnan(weight) or not all(map(math.isfinite, coefficients))):
        raise ValueError(_UNDEFINED)
    return _Polynomial(moments, scale, weight, coefficients)


def _by_class(column: Array, *pieces: _Polynomial) -> Array:
    """Each sample's value under its class's polynomial, shaped and typed like the column."""
    flat = column.reshape(-1)
    result = np.empty(len(flat), _float_type(column))
    is_double = result.dtype == np.float64
    # The largest class's formula goes everywhere, and the other overwrites its own samples.
    largest, *others = sorted(pieces, key=lambda piece: -piece.moments.members.size)
    for block in _blocks(len(flat)):
        values = flat[block].astype(np.float64, copy=False)
        out = result[block] if is_double else np.empty(len(values))
        largest.evaluate(values, out)
        for piece in others:
            indices = piece.moments.members.indices(block)
            own = values[indices]
            piece.evaluate(own, own)
            out[indices] = own
        if not is_double:
            result[block] = out
    return result.reshape(column.shape)
