"""Per-sample results that are, in each class, a polynomial in the standardised score."""

import math

import numpy as np

from derive.codegen.runtime.numpy.arrays import _blocks
from derive.codegen.runtime.numpy.results import _float_type
from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.guards import _UNDEFINED
from derive.codegen.runtime.shared.moments import _Polynomial


def _fill_piece(piece: _Polynomial, values: Array, out: Array) -> None:
    moments, scale, weight, coefficients = piece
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


def _by_class(column: Array, *pieces: _Polynomial) -> Array:
    """Each sample's value under its class's polynomial, shaped and typed like the column."""
    for _, _, weight, coefficients in pieces:
        if weight != 0 and (math.isnan(weight) or not all(map(math.isfinite, coefficients))):
            raise ValueError(_UNDEFINED)
    flat = column.reshape(-1)
    result = np.empty(len(flat), _float_type(column))
    is_double = result.dtype == np.float64
    # The largest class's formula goes everywhere, and the other overwrites its own samples.
    largest, *others = sorted(pieces, key=lambda piece: -piece.moments.members.size)
    for block in _blocks(len(flat)):
        values = flat[block].astype(np.float64, copy=False)
        out = result[block] if is_double else np.empty(len(values))
        _fill_piece(largest, values, out)
        for piece in others:
            indices = piece.moments.members.indices(block)
            own = values[indices]
            _fill_piece(piece, own, own)
            out[indices] = own
        if not is_double:
            result[block] = out
    return result.reshape(column.shape)
