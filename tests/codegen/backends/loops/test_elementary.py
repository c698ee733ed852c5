"""The polynomials that stand in for exp, log and their relatives."""

import math

import mpmath as mp
import numpy as np
import pytest

from support import need_module

numba = need_module("numba")
elementary = need_module("derive.codegen.runtime.numba.elementary")
batches = need_module("derive.codegen.runtime.numba.batches")

RNG = np.random.default_rng(0)
SIZES = np.concatenate([10 ** RNG.uniform(-320, 308, 300), 10 ** RNG.uniform(-3, 2.9, 700)])
SIGNED = np.concatenate([SIZES[SIZES < 800], -SIZES[SIZES < 800], [709.7, -708.5, -744.0]])
EXACT = {
    "exp": (mp.exp, SIGNED),
    "expm1": (mp.expm1, SIGNED),
    "log": (mp.log, np.concatenate([SIZES, 1 + SIGNED[abs(SIGNED) < 1]])),
    "log1p": (mp.log1p, np.concatenate([SIZES, -SIZES[SIZES < 1]])),
    "tanh": (mp.tanh, SIGNED),
    "sigmoid": (lambda t: 1 / (1 + mp.exp(-t)), SIGNED),
    "log_sigmoid": (lambda t: -mp.log1p(mp.exp(-t)), SIGNED),
}


def compiled(function):
    return numba.njit(lambda *xs: function(*xs), error_model="numpy")


@pytest.mark.parametrize("name", EXACT)
def test_within_three_units_and_right_at_the_edges(name):
    function, (exact, points) = compiled(getattr(elementary, f"_{name}")), EXACT[name]
    with mp.workdps(40):
        for x in points:
            wanted = exact(mp.mpf(x))
            if math.isinf(float(wanted)):
                assert function(x) == float(wanted)
            else:
                assert abs(function(x) - wanted) <= 3 * math.ulp(float(wanted)), x
    if hasattr(np, name):
        edges = [0.0, -1.0, -2.0, math.inf, -math.inf, math.nan, 1e308, -1e308]
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(list(map(function, edges)), getattr(np, name)(edges), 1e-15)


def test_a_run_of_exponentials_stops_where_it_is_told():
    powers = np.concatenate([-np.abs(SIGNED), [0.0, -math.inf, math.nan, -1e308]])
    block = np.append(powers, -1.0)
    numba.njit(elementary._exponentiate)(block, len(powers), block[:0], np.empty(3, np.float32))
    assert len(powers) > 1024 and block[-1] == -1.0 and block[-5] == 1.0
    np.testing.assert_allclose(block[:-1], np.exp(powers), rtol=4e-16, atol=5e-324)


def test_digamma_keeps_its_digits_beside_the_pole():
    """Slopes of the beta function in small shapes are differences of these."""
    function = compiled(need_module("derive.codegen.runtime.numba.kernels")._digamma)
    for x in 10 ** RNG.uniform(-6, -1, 200):
        with mp.workdps(40):
            assert abs(function(x) - mp.digamma(x)) <= 1.5 * math.ulp(1 / x), x


def test_a_shifted_slope_survives_the_underflow_of_the_slope():
    function = compiled(elementary._shifted_slope)
    for t, shift in [(0.0, 0.0), (-2.0, 1.5), (900.0, 899.0), (3.0, -600.0), (1e9, 1e9)]:
        with mp.workdps(40):
            wanted = mp.exp(shift - abs(t)) / (1 + mp.exp(-abs(t))) ** 2
        assert function(t, shift) == pytest.approx(float(wanted), rel=1e-15, abs=0)


def test_orders_rise_with_the_number_and_nan_is_last():
    order, back = compiled(batches._order), compiled(batches._from_order)
    numbers = [-math.inf, -1.0, -5e-324, 0.0, 5e-324, 2.0, math.inf]
    orders = list(map(order, [*numbers, -math.nan]))
    assert orders == sorted(set(orders))
    assert list(map(back, orders[:-1])) == numbers and math.isnan(back(orders[-1]))
