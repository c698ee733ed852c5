"""Between a public function and its kernel."""

from typing import Any, TypeGuard

import numpy as np

from derive.codegen.runtime.numpy.batches import _Members
from derive.codegen.runtime.numpy.inputs import _require_finite
from derive.codegen.runtime.numpy.results import _defined, _float_type
from derive.codegen.runtime.shared.conversion import Array
from derive.codegen.runtime.shared.guards import _scalar
from derive.codegen.runtime.shared.moments import _require_moderate

_REAL_TYPES = frozenset(map(np.dtype, ("f8", "f4")))
_WHOLE_TYPES = frozenset(map(np.dtype, ("i8", "i4")))
_LABEL_TYPES = _REAL_TYPES | _WHOLE_TYPES | frozenset(map(np.dtype, ("?", "i1", "u1")))


# A kernel returns a fault first: its code, and the numbers that the message shows.
_NO_FAULT = (0.0, 0.0, 0.0, 0.0)


def _is_plain(value: Any, rank: int, types: frozenset[Any]) -> TypeGuard[Array]:
    """Whether a kernel can read it as it is."""
    is_array = type(value) is np.ndarray and value.ndim == rank
    return is_array and value.dtype in types and value.flags.c_contiguous


def _is_count(value: Any) -> bool:
    """Whether it is a plain int that a float can hold."""
    return type(value) is int and abs(value) < 2**53


def _is_number(value: Any) -> bool:
    return isinstance(value, float) or _is_count(value)


def _plain(array: Any, rank: int, types: frozenset[Any]) -> Any:
    """A checked argument, as a kernel can read it."""
    widest = np.float64 if types is _REAL_TYPES else np.int64
    array = np.ascontiguousarray(array, None if array.dtype in types else widest)
    return array.reshape(-1) if rank == 1 else array


def _returned(result: Any, given: Any, plain: Any) -> Any:
    """A result with the shape and dtype of an argument that was `given`, and made `plain`."""
    if given is plain and result.dtype is plain.dtype:
        return result
    given = np.asarray(given)
    return result.reshape(given.shape).astype(_float_type(given), copy=False)


def _refuse_scores(name: str, column: Any, members: _Members) -> None:
    """Why a class has no moments."""
    _require_finite(name, column)
    own = column if members.mask is None else column[members.mask == members.wanted]
    _require_moderate(name, np.float64(np.abs(own).max()))


def _flattened(array: Any, shape: tuple[int, ...]) -> Any:
    """An argument of an elementwise function, as one number or one for each entry."""
    return array.item() if array.size == 1 else np.broadcast_to(array, shape).ravel()


def _unflattened(values: Any, shape: tuple[int, ...]) -> Any:
    return _defined(values).reshape(shape) if shape else _scalar(values[0])
