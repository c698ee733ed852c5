"""A bracketed root finder that converges to rounding.

Its caller evaluates the equation, so it is a state that is advanced: an array of these fields.
"""

import math
from typing import Any

import numpy as np

from derive.codegen.runtime.numba.compiling import _inline, _routine
from derive.codegen.runtime.numba.machine import _bits, _from_bits

# The next point, what is being done, the bracket, and the last two steps' sizes.
_NEXT = 0
_STAGE = 1
_LOW = 2
_HIGH = 3
_EARLIER = 4
_LAST = 5
# While widening: the first point, its residual, the number of tries and each side's last point.
_START = 6
_FIRST = 7
_TRIES = 8
_LEFT = 9
_RIGHT = 10
_SIGN = 11
_STARTING = 0
_WIDENING = 1
_REFINING = 2
_FOUND = 3
_NO_ROOT = 4
_NO_VALUE = 5
_REACHES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1020)


@_routine
def _search(low: float, high: float) -> Any:
    """For a monotonic equation with a root between these ends, which may be infinite."""
    if math.isinf(low):
        start = 0.0 if math.isinf(high) else high - 1.0
    else:
        start = low + 1.0 if math.isinf(high) else (low + high) / 2
    state = _bracketed(low, high, start)
    state[_STAGE], state[_TRIES] = _STARTING, 0
    state[_START] = state[_LEFT] = state[_RIGHT] = start
    return state


@_routine
def _bracketed(low: float, high: float, start: float) -> Any:
    """For a rising equation that changes sign between these ends."""
    state = np.empty(12)
    state[_NEXT], state[_STAGE], state[_LOW], state[_HIGH] = start, _REFINING, low, high
    state[_EARLIER], state[_LAST], state[_SIGN] = math.inf, math.inf, 1
    return state


@_routine
def _advance(state: Any, residual: float, slope: float) -> None:
    """Take in the equation at the next point."""
    x = state[_NEXT]
    if state[_STAGE] == _REFINING:
        _narrow(state, state[_SIGN] * residual, state[_SIGN] * slope, 0.0)
        return
    if state[_STAGE] == _STARTING:
        state[_FIRST], state[_STAGE] = residual, _FOUND if residual == 0 else _WIDENING
        if residual == 0:
            return
    else:
        side = _LEFT if state[_TRIES] % 2 else _RIGHT
        if residual * np.sign(state[_FIRST]) <= 0:  # NaN has no sign that could change
            state[_SIGN] = 1 if (x > state[side]) == (state[_FIRST] < 0) else -1
            state[_LOW], state[_HIGH] = min(x, state[side]), max(x, state[side])
            state[_STAGE] = _REFINING
            return
        state[side] = state[side] if math.isnan(residual) else x
    tries, start = int(state[_TRIES]), state[_START]
    if tries == 2 * len(_REACHES):
        state[_STAGE] = _NO_ROOT
        return
    end, reach = state[_HIGH if tries % 2 else _LOW], 2.0 ** _REACHES[tries // 2]
    beyond = start + math.copysign(reach, end)
    state[_NEXT] = beyond if math.isinf(end) else end + (start - end) / (1 + reach)
    state[_TRIES] += 1


@_routine
def _narrow(state: Any, value: float, slope: float, unit: float) -> None:
    """Newton's step, to rounding in max(|x|, unit), while it stays in the bracket and shrinks."""
    x = state[_NEXT]
    if not abs(value) > 0:
        state[_STAGE] = _FOUND if value == 0 else _NO_VALUE
        return
    state[_LOW if value < 0 else _HIGH] = x
    low, high = state[_LOW], state[_HIGH]
    step = value / slope if 0 < slope < math.inf else math.inf
    following = x - step
    if abs(step) <= max(2.0**-51 * abs(x), 1e-9 * unit):  # its error is about its square
        state[_NEXT], state[_STAGE] = following, _FOUND
        return
    if not low < following < high or abs(step) > state[_EARLIER] / 2:
        near = high - low < 1e3 * max(unit, min(abs(low), abs(high)))
        following = low + (high - low) / 2 if near else _middle_float(low, high)
        if not low < following < high:
            state[_STAGE] = _FOUND
            return
    state[_EARLIER], state[_LAST], state[_NEXT] = state[_LAST], abs(following - x), following


@_inline
def _middle_float(low: float, high: float) -> float:
    """The middle one of the floats in between, so that 64 halvings exhaust any bracket."""
    first, second = _bits(abs(low)) // 2, _bits(abs(high)) // 2
    middle = (first if low > 0 else -first) + (second if high > 0 else -second)
    return math.copysign(_from_bits(abs(middle)), middle)
