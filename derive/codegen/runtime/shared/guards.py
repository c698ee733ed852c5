"""Guards on intermediate values and on results."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import _floats, _require, _xp

_UNDEFINED = "the formula is undefined for this input, or leaves the range of floats on the way"


def _defined(array: Any) -> Any:
    _require(array == array, _UNDEFINED)
    return array


def _finished(value: Any, like: Any = None) -> Any:
    """A result as the caller gets it. `like` is the argument that it is a slope in."""
    return value


def _scalar(value: Any) -> Any:
    return _finished(_defined(_floats(value)))


def _elementwise(value: Any, *arguments: Any) -> Any:
    shape = _xp.broadcast_shapes(*(argument.shape for argument in arguments))
    return _finished(_xp.broadcast_to(_defined(_floats(value)), shape))


def _result(value: Any) -> Any:
    return _finished(_defined(value))


def _shaped_like(value: Any, like: Any) -> Any:
    return _finished(_defined(value), like).reshape(like.shape)


def _finite(name: str, value: Any) -> Any:
    _require(abs(value) < math.inf, f"{name} must be finite, but leaves the range of floats")
    return value


def _none(failures: Any, message: str) -> Any:
    _require(failures == 0, message)
    return failures


def _floored(name: str, value: Any, floor: Any, floor_name: str) -> Any:
    floored = _xp.fmax(value, floor)
    _require(
        floored > 0.0,
        f"{name} is zero: the scores of that class are constant, or it has one member; "
        f"pass {floor_name} > 0 to put a floor under it",
    )
    return floored


def _above(value: Any, floor: Any) -> Any:
    """The slope of max(value, floor)."""
    return _floats(value > floor)


def _nonzero(divisor: Any, column: str) -> Any:
    _require(
        divisor != 0,
        f"the formula divides by the spread of {column}, which is zero: "
        "a class is constant, or has one member",
    )
    return divisor
