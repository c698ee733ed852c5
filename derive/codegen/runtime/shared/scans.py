"""A recurrence, one position after another."""

from collections.abc import Callable
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _xp


def _scan(step: Callable[..., Any], first: Any, arrays: Any, length: int, reverse: bool) -> Any:
    """The states along a new first axis. A step is given the last state, and each array's row."""
    states = [_floats(first)]
    for position in range(length - 2, -1, -1) if reverse else range(1, length):
        states += step(states[-1], *[array[position] for array in arrays])
    return _xp.stack(states[::-1] if reverse else states)
