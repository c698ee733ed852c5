"""A formula's values at a few points. They steer the search, and prove no inequality."""

import math
import random
from functools import partial

from flint import arb
from sympy import Expr

from derive.balls.functions import NAN
from derive.balls.spans import Ball
from derive.balls.values import constant, value
from derive.core.memo import memoised
from derive.verify.inequalities.terms import Free, Jump, Larger

_COUNT = 28
_SHARED = (0, 1, 0.5, -1)  # at the first points, symbols that can be equal are


def _jump(switch: Ball, negative: Ball, zero: Ball, positive: Ball) -> Ball:
    return negative if switch < 0 else positive if switch > 0 else zero if switch == 0 else NAN


_KINKS = {Larger: arb.max, Jump: _jump}


class SampleValues:
    @memoised
    def __call__(self, expr: Expr) -> list[Ball]:
        if isinstance(expr, Free):
            return self._drawn(expr)
        if not expr.args:
            return [constant(expr)] * _COUNT
        function = _KINKS.get(type(expr)) or partial(value, type(expr))
        return list(map(function, *map(self, expr.args)))

    def signs(self, expr: Expr) -> set[int]:
        """The signs that it surely takes."""
        return {1 if x > 0 else -1 if x < 0 else 0 for x in self(expr) if x != 0 or x.is_zero()}

    def may_vanish(self, expr: Expr) -> bool:
        """Whether it looks like 0 everywhere."""
        return self.signs(expr) <= {0} and any(x.is_finite() for x in self(expr))

    def _drawn(self, symbol: Free) -> list[Ball]:
        ends, draw = symbol.ends, random.Random(symbol.rank)
        low, high = (None if end.is_infinite else self(end)[0] for end in (ends.low, ends.high))
        closed = [x for x, out in ((low, ends.low_open), (high, ends.high_open)) if not out]

        def drawn(k: int) -> Ball:
            if k < len(_SHARED) and ends.low < _SHARED[k] < ends.high and not symbol.step:
                return arb(_SHARED[k])
            if closed and draw.random() < 0.1:
                return draw.choice(closed)
            size = arb(math.exp(draw.gauss(0, 1 + k % 3) if k % 7 else draw.uniform(-6, 4)))
            if symbol.step and low is not None:
                far = low + symbol.step * size.floor()
                return far if high is None else far.min(high)
            size = size.floor() if symbol.step else size
            if low is not None:
                return low + (size if high is None else (high - low) * size / (1 + size))
            return size * draw.choice((-1, 1)) if high is None else high - size

        return [drawn(k) for k in range(_COUNT)]
