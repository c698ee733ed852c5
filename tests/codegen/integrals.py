"""Integrals and series whose closed forms the generator is not told, each with hard points."""

from typing import NamedTuple

import numpy as np
import sympy as sp
from mpmath import mp
from sympy import Integral, Interval, Max, Piecewise, atan, cos, exp, log, oo, pi, sqrt

from derive import Derivation, Phi, phi, sigmoid
from derive.authoring.derivation import record_of


class Case(NamedTuple):
    integral: object  # of a, b and the variable
    closed: object
    points: list
    positive: str = "b"  # the parameters that are


def line(body):
    return lambda a, b, x: Integral(body(a, b, x), (x, -oo, oo))


def hinge(a, b):
    return a * Phi(a / b) + b * phi(a / b)


NORMALS = [(0.3, 1e-3), (-2, 1), (5, 3), (5, 20), (1, 1e4), (-30, 1), (-400, 15)]
CASES = {
    "probit": Case(
        line(lambda a, b, z: Phi(a + b * z) * phi(z)),
        lambda a, b: Phi(a / sqrt(1 + b**2)),
        NORMALS,
    ),
    "log_far_below_the_floats": Case(
        lambda a, b, z: log(Integral(Phi(a + b * z) * phi(z), (z, -oo, oo))),
        lambda a, b: log(Phi(a / sqrt(1 + b**2))),
        [(-2, 1), (-90, 1), (-900, 3), (-300, 0.1)],
    ),
    "peak_far_from_the_mean": Case(
        line(lambda a, b, z: exp(a + b * z) * phi(z)),
        lambda a, b: exp(a + b**2 / 2),
        [(0, 0.5), (-400, 30), (-5000, 100)],
    ),
    "narrow_density_off_centre": Case(
        line(lambda a, b, x: Phi(x) * phi((x - a) / b) / b),
        lambda a, b: Phi(a / sqrt(1 + b**2)),
        [(1, 0.01), (1, 1), (3, 1e3)],
    ),
    "spike_added_to_a_bell": Case(
        line(lambda a, b, x: phi(x) * (1 - phi((x - a) / b) / b)),
        lambda a, b: 1 - phi(a / sqrt(1 + b**2)) / sqrt(1 + b**2),
        [(1.3, 0.01), (0.4, 1), (2, 0.1)],
    ),
    "kink": Case(line(lambda a, b, z: Max(0, a + b * z) * phi(z)), hinge, NORMALS[1:6]),
    "jump": Case(
        line(lambda a, b, z: Piecewise((1, a + b * z > 0), (0, True)) * phi(z)),
        lambda a, b: Phi(a / b),
        NORMALS[1:],
    ),
    "two_jumps": Case(
        line(lambda a, b, z: Piecewise((1, (z - a) ** 2 < b), (0, True)) * phi(z)),
        lambda a, b: Phi(a + sqrt(b)) - Phi(a - sqrt(b)),
        [(0.5, 1), (-12, 1e-4), (1, 9)],
    ),
    "moving_ends": Case(
        lambda a, b, x: Integral(sigmoid(x), (x, a, b)),
        lambda a, b: log(1 + exp(b)) - log(1 + exp(a)),
        [(0.5, 2), (3, 1), (-1e6, 1), (-40, 700)],
    ),
    "gamma": Case(
        lambda a, b, x: Integral(x ** (a - 1) * exp(-b * x), (x, 0, oo)),
        lambda a, b: sp.gamma(a) / b**a,
        [(2.5, 1), (0.5, 3), (1e-3, 1), (1e-6, 2), (150, 40), (3, 1e-8)],
        "ab",
    ),
    "beta": Case(
        lambda a, b, x: Integral(x ** (a - 1) * (1 - x) ** (b - 1), (x, 0, 1)),
        lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
        [(2, 3), (0.5, 0.5), (1e-3, 0.02), (300, 200), (1e4, 0.1)],
        "ab",
    ),
    "roots_at_both_ends": Case(
        lambda a, b, x: Integral(exp(a * x) * b / sqrt(1 - x**2), (x, -1, 1)),
        lambda a, b: pi * b * sp.besseli(0, a),
        [(0.5, 1), (40, 2)],
    ),
    "heavy_tails": Case(
        line(lambda a, b, x: atan(a + b * x) / (1 + x**2)),
        lambda a, b: pi * atan(a / (1 + b)),
        [(1, 1), (-3, 0.01), (50, 300)],
    ),
    "slow_decay": Case(
        line(lambda a, b, x: (1 + (x / b) ** 2) ** -a),
        lambda a, b: b * sqrt(pi) * sp.gamma(a - sp.S.Half) / sp.gamma(a),
        [(0.6, 1), (2, 1e-7), (1e4, 1e5)],
        "ab",
    ),
    "waves": Case(
        line(lambda a, b, z: (2 + cos(a + b * z)) * phi(z)),
        lambda a, b: 2 + cos(a) * exp(-(b**2) / 2),
        [(1, 1), (0.3, 2.5)],
    ),
}


def derivation(*names):
    """It exports NAME_and_grad(a, b) for each."""
    d = Derivation("integrals")
    for k, name in enumerate(names):
        case = CASES[name]
        domains = {x: Interval.open(0, oo) if x in case.positive else sp.S.Reals for x in "ab"}
        a, b = (d.given(f"{x}{k}", domain) for x, domain in domains.items())
        x = d.given(f"x{k}")
        d.export(name, [a, b], [d.let(f"value{k}", case.integral(a, b, x))], wrt=[a, b])
    return record_of(d)


def exact(name):
    """The value and both slopes, each at every point."""
    a, b = sp.symbols("a b", real=True)
    value = CASES[name].closed(a, b)
    parts = [value, value.diff(a), value.diff(b)]
    function = sp.lambdify([a, b], parts, [{"Phi": mp.ncdf, "phi": mp.npdf}, "mpmath"])
    with mp.workdps(50):
        return np.array([function(*map(mp.mpf, point)) for point in CASES[name].points], float).T
