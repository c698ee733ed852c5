"""The incomplete gamma and beta functions: the oracle against mpmath, and code against that."""

import itertools
import math

import numpy as np
import pytest
from mpmath import mp, mpf

from derive.codegen.runtime.special import incomplete as kernels
from derive.oracle import incomplete as oracle

EPS = 2.0**-52
SIZES = (1e-2, 0.5, 3, 200)
SHAPES = [*((a,) for a in SIZES), *itertools.product(SIZES, SIZES), (1e17, 0.3), (1e-9, 1e-9)]
LARGE = [(1e6,), (1e6, 1e6), (1e-2, 1e6), (1e6, 3)]


def lower_tail(t, *shapes):
    if len(shapes) == 1:
        return mp.gammainc(*shapes, 0, mp.exp(t), regularized=True)
    return mp.betainc(*shapes, 0, mp.sigmoid(t), regularized=True)


@pytest.mark.parametrize("shapes", [(0.05,), (7,), (0.05, 0.3), (40, 2.5), (1, 900)], ids=str)
@pytest.mark.parametrize("t", [-6, 0.3, 2.5])
def test_the_oracle_agrees_with_mpmaths_series(shapes, t):
    with mp.workdps(25):
        t, shapes = mpf(t), tuple(map(mpf, shapes))
        side, tail = oracle.smaller_tail(t, shapes)
        slope = oracle.shape_slope(t, shapes, (1, 0)[: len(shapes)])
        assert abs(oracle.quantile(tail, shapes, side, mp.prec) - t) < 1e-20
    with mp.workdps(80 - int(mp.log10(tail))):
        (a, *others), h = shapes, mpf(10) ** -20
        lower = lower_tail(t, *shapes)
        assert abs((lower if side < 0 else 1 - lower) / tail - 1) < 1e-22
        rise = lower_tail(t, a + h, *others) - lower_tail(t, a - h, *others)
        assert abs(rise / (2 * h) / slope - 1) < 1e-20


@pytest.mark.parametrize(
    "shapes", [*SHAPES, *(pytest.param(x, marks=pytest.mark.thorough) for x in LARGE)], ids=str
)
@np.errstate(all="ignore")
def test_tails_quantiles_and_slopes_are_right_to_their_conditioning(shapes):
    exact = tuple(map(mpf, shapes))
    for p, side in [(1e-200, -1), (1e-12, 1), (0.03, -1), (0.4, 1)]:
        t = float(kernels._tail_quantile(p, side, *shapes))
        hazard = kernels._tail_hazard(t, side, *shapes)
        allowed = 30 * EPS * (1 + hazard * (1 + abs(t)) - math.log(p))
        with mp.workdps(20):
            found, tail = oracle.smaller_tail(mpf(t), exact)
            assert found == side and abs(tail / p - 1) < allowed
            assert abs(kernels._tail_at(t, side, *shapes) / tail - 1) < allowed
            for orders in [(1, 0), (0, 1)][: len(shapes)]:
                slope = -side * oracle.shape_slope(mpf(t), exact, orders[: len(shapes)]) / tail
                assert abs(kernels._tail_moment(t, side, *orders, *shapes) / slope - 1) < allowed
