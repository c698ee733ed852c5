"""What the shared routines are written in. Each array target supplies these, as NumPy does here."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from derive.codegen.runtime.shared.conversion import _real_array

# The functions that array libraries have in common, under NumPy's names.
_xp: Any = np


def _accepted(name: str, value: ArrayLike) -> Any:
    """An argument as an array that the checks can read."""
    return _real_array(name, value)


def _floats(x: Any) -> Any:
    """In the working precision. Python's own numbers raise where a formula expects infinity."""
    return np.asarray(x, np.float64)[()]


def _as_written(value: Any) -> Any:
    """The same, and no compiler may regroup arithmetic across it."""
    return _floats(value)


def _as_indices(positions: Any) -> Any:
    return np.asarray(positions, np.intp)


def _cast(array: Any, dtype: Any) -> Any:
    return array.astype(dtype, copy=False)


def _kind(array: Any) -> str:
    """Whether it holds floats ("f"), integers ("i" or "u") or bools ("b")."""
    return array.dtype.kind


def _counting(length: int) -> Any:
    return np.arange(length)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    if type(condition) is np.bool_ and isinstance(chosen, float) and isinstance(otherwise, float):
        return np.float64(chosen if condition else otherwise)
    return np.where(condition, chosen, otherwise)


def _permuted(array: Any, *order: int) -> Any:
    return array.transpose(order)


def _scattered(values: Any, positions: Any, length: int) -> Any:
    """The sum of the rows that belong at each position."""
    if values.ndim == 1:
        return np.bincount(_as_indices(positions), values, length)
    total = np.zeros((length, *values.shape[1:]))
    np.add.at(total, _as_indices(positions), values)
    return total


def _cumulative_max(values: Any) -> Any:
    return np.maximum.accumulate(values)


def _while(going: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
    while going(state):
        state = step(state)
    return state


def _require(holds: Any, message: str, found: Any = None) -> None:
    """Refuses the call unless `holds` is true throughout. `found` is what it was a test of."""
    if holds is True or holds is np.True_ or np.all(holds):
        return
    if found is not None and np.ndim(holds):
        place = np.argwhere(~holds)[0].tolist()
        entry = np.broadcast_to(found, holds.shape)[tuple(place)]
        message += f" (found {entry} at index {', '.join(map(str, place))})"
    elif found is not None:
        message += f", not {found}"
    raise ValueError(message)


def _among(mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    """function(*args), whose requirements need hold only in the rows of `mask`, if any."""
    return function(*args)
