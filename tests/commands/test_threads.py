"""`d.check()` may be called from several threads."""

import sys
from concurrent.futures import ThreadPoolExecutor

import mpmath
from sympy import log

from derive import Derivation, sigmoid


def report(_):
    d = Derivation("h")
    x = d.given("x")
    d.diff("slope", d.let("f", -log(sigmoid(x)) * (1 - sigmoid(x))), x)
    return str(d.check())


def test_checks_leave_each_other_and_the_precision_alone():
    alone, digits, interval = report(0), mpmath.mp.dps, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(report, range(3))) == [alone] * 3
    finally:
        sys.setswitchinterval(interval)
    assert "All hold" in alone and mpmath.mp.dps == digits
