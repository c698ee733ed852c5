"""Checks of arguments that copy nothing, and whose messages show what was found."""

import math

import numpy as np

from derive.codegen.runtime.numpy.arrays import _BLOCK, _blocks, _squared_norm
from derive.codegen.runtime.numpy.primitives import _require
from derive.codegen.runtime.shared.conversion import _ROUNDED, Array


def _require_finite(name: str, array: Array) -> None:
    """In float64, which a long double may exceed."""
    if array.dtype.kind != "f" or math.isfinite(_squared_norm(array)):
        return
    rows = np.atleast_1d(array)
    for block in _blocks(len(rows), max(1, _BLOCK * len(rows) // max(1, rows.size))):
        finite = np.isfinite(rows[block].astype(np.float64, copy=False))
        if not finite.all():
            first, *others = np.argwhere(~finite)[0].tolist()
            place = (block.start + first, *others) if others else block.start + first
            raise ValueError(f"{name} must be finite, but holds {rows[place]} at index {place}")


def _require_exact(name: str, array: Array) -> None:
    if array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53:
        exact = array.astype(np.float64).astype(object) == array.astype(object)
        _require(exact, _ROUNDED.format(name, "float64"), array)


def _operand(array: Array) -> Array:
    """As it is, since a pass converts it a block at a time. Only labels are bool."""
    return array.view(np.uint8) if array.dtype == bool else array


def _is_positive(name: str, labels: Array) -> Array:
    positive: Array = labels == 1
    negatives = labels.size - np.count_nonzero(positive)
    if np.count_nonzero(labels == 0) != negatives and np.count_nonzero(labels == -1) != negatives:
        found = ", ".join(map(str, np.unique(labels)[:5]))
        raise ValueError(f"{name} must be bool, 0/1 or -1/+1, but its values include {found}")
    return positive
