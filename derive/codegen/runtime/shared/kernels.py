"""What the kernels of special functions are built from."""

import math
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

from derive.codegen.runtime.numpy.primitives import _floats, _where, _while, _xp

_ROOT_HALF = math.sqrt(0.5)
_ROOT_2PI = math.sqrt(2 * math.pi)
_MOST_STEPS = 60


def _patched(values: Any, mask: Any, function: Callable[..., Any], *args: Any) -> Any:
    """`values`, a new result, but with function(*args) where `mask` holds."""
    return _where(mask, function(*args), values)


def _hypot(*legs: Any) -> Any:
    return reduce(_xp.hypot, map(_floats, legs))


def _common_shape(*args: Any) -> Any:
    return _xp.broadcast_shapes(*(getattr(x, "shape", ()) for x in args))


def _first_state(state: Any, args: Any) -> Any:
    """A traced loop's state must have its final shape from the start."""
    return _floats(_xp.broadcast_to(_floats(state), _common_shape(state, *args)))


def _repeat(step: Callable[..., Any], count: int, state: Any, *args: Any) -> Any:
    """Replaces `state` by step(k, state, *args), for k from `count` down to 1."""
    for k in range(count, 0, -1):
        state = step(k, state, *args)
    return state


def _converge(step: Callable[..., Any], state: Any, *args: Any) -> Any:
    """step(state, *args) gives a better state, and whether that needs another step."""

    def turn(carry: Any) -> Any:
        state, unsettled = step(carry[0], *args)
        return state, _floats(unsettled.any()) * (carry[1] - 1)

    first = _first_state(state, args), _floats(_MOST_STEPS)
    return _while(lambda carry: carry[1] > 0, turn, first)[0]


@cache
def _gauss_rule(count: int) -> tuple[Any, Any]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (1 + nodes) / 2, weights / 2


def _gauss(integrand: Callable[..., Any], count: int, *args: Any) -> Any:
    """The integral of integrand(u, *args) from 0 to 1, by Gauss's rule with `count` nodes."""
    upright = (count, *[1] * len(_common_shape(*args)))
    nodes, weights = (_floats(x).reshape(upright) for x in _gauss_rule(count))
    return (weights * integrand(nodes, *args)).sum(0)
