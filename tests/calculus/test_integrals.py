"""Antiderivative() with no hint."""

import pytest
from sympy import (
    Abs,
    Integral,
    Interval,
    Max,
    Piecewise,
    S,
    beta,
    betainc_regularized,
    cos,
    digamma,
    exp,
    gamma,
    log,
    oo,
    pi,
    sin,
    sqrt,
)

from derive import Antiderivative, Derivation, Phi, gammainc, phi
from derive.authoring.derivation import record_of
from derive.verify.evidence import Status
from derive.verify.proof import proves
from derive.verify.verifier import Verifier

LINE, HALF_LINE, UNIT = (-oo, oo), (0, oo), (0, 1)


def cases(d):
    """Each is an integrand in x, its range, and its integral."""
    x, k, z = d.given("x"), d.given("k"), d.given("z")
    r, t = (d.given(name, Interval.open(0, oo)) for name in "rt")
    p, nu = d.given("p", Interval.open(0, 1)), d.given("nu", Interval.open(2, oo))
    B = d.batch("B")
    s, twin = B.column("s"), B.twin(index="j")
    f, g, w = phi((x - k) / r) / r, phi((x - z) / t) / t, (k - z) / r
    density = t**r * x ** (r - 1) * exp(-t * x) / gamma(r)
    kernel = x ** (r - 1) * (1 - x) ** (t - 1)
    student = (1 + x**2 / nu) ** (-(nu + 1) / 2)
    quick = {
        "divergence": (
            f * log(f / g),
            LINE,
            log(t / r) + (r**2 + (k - z) ** 2) / (2 * t**2) - S.Half,
        ),
        "improvement": (Max(x - z, 0) * f, LINE, r * (w * Phi(w) + phi(w))),
        "squared tail": (
            (Phi(x) - Piecewise((1, x >= z), (0, True))) ** 2,
            LINE,
            z * (2 * Phi(z) - 1) + 2 * phi(z) - 1 / sqrt(pi),
        ),
        "gamma mean": (x * density, HALF_LINE, r / t),
        "beta": (kernel, UNIT, beta(r, t)),
    }
    more = {
        "partial moment": (Phi(x), (-oo, z), z * Phi(z) + phi(z)),
        "magnitude": (Abs(x) * phi(x), LINE, sqrt(2 / pi)),
        "folded mean": (Abs(x - z) * f, LINE, r * (w * (2 * Phi(w) - 1) + 2 * phi(w))),
        "fourth moment": (x**4 * f, LINE, k**4 + 6 * k**2 * r**2 + 3 * r**4),
        "generating function": (exp(z * x) * f, LINE, exp(k * z + r**2 * z**2 / 2)),
        "convolution": (f * g, LINE, phi((k - z) / sqrt(r**2 + t**2)) / sqrt(r**2 + t**2)),
        "entropy": (-f * log(f), LINE, log(2 * pi * r**2) / 2 + S.Half),
        "probit": (Phi(x) * f, LINE, Phi(k / sqrt(1 + r**2))),
        "skew mean": (x * phi(x) * Phi(k * x), LINE, k / sqrt(2 * pi * (1 + k**2))),
        "spread": (Phi(x) * Phi(-x), LINE, 1 / sqrt(pi)),
        "window": (x * phi(x), (k, z), phi(k) - phi(z)),
        "call": (
            Max(exp(x) - t, 0) * phi(x),
            LINE,
            exp(S.Half) * Phi(1 - log(t)) - t * Phi(-log(t)),
        ),
        "log-normal mean": (phi((log(x) - k) / r) / r, HALF_LINE, exp(k + r**2 / 2)),
        "Laplace": (x**2 * exp(-Abs(x - k) / r) / (2 * r), LINE, k**2 + 2 * r**2),
        "exponential entropy": (r * exp(-r * x) * log(r * exp(-r * x)), HALF_LINE, log(r) - 1),
        "pinball": (Max(p * (x - p), (p - 1) * (x - p)), UNIT, p * (1 - p) / 2),
        "kink anywhere": (Max(x - k, 0), UNIT, (Max(1 - k, 0) ** 2 - Max(-k, 0) ** 2) / 2),
        "gamma": (x ** (r - 1) * exp(-x), HALF_LINE, gamma(r)),
        "gamma log mean": (log(x) * density, HALF_LINE, digamma(r) - log(t)),
        "gamma entropy": (
            -density * log(density),
            HALF_LINE,
            r - log(t) + log(gamma(r)) + (1 - r) * digamma(r),
        ),
        "inverse gamma": (x ** (-r - 1) * exp(-t / x), HALF_LINE, gamma(r) / t**r),
        "Weibull": (exp(-((x / t) ** r)), HALF_LINE, t * gamma(1 + 1 / r)),
        "beta mean": (x * kernel / beta(r, t), UNIT, r / (r + t)),
        "beta log mean": (log(1 - x) * kernel / beta(r, t), UNIT, digamma(t) - digamma(r + t)),
        "beta prime": (x ** (r - 1) * (1 + x) ** (-r - t), HALF_LINE, beta(r, t)),
        "Student": (student, LINE, sqrt(nu * pi) * gamma(nu / 2) / gamma((nu + 1) / 2)),
        "Pareto": (nu * t**nu / x**nu, (t, oo), nu * t / (nu - 1)),
        "logarithm": (log(x), UNIT, -1),
        "reciprocal": (1 / x, (1, nu), log(nu)),
        "Cauchy": (1 / (1 + x**2), LINE, pi),
        "Renyi": (
            (phi(x - k) / phi(x)) ** p * phi(x),
            LINE,
            exp(p * (p - 1) * k**2 / 2),
        ),
        "two kinks": (Abs(x**2 - 1) * phi(x), LINE, 4 * phi(1)),
        "mixture mean": (x * B.mean(phi((x - s) / r) / r), LINE, B.mean(s)),
        "mixture squared": (
            B.mean(phi(x - s)) ** 2,
            LINE,
            B.mean(twin.mean(phi((s - s[twin]) / sqrt(2)))) / sqrt(2),
        ),
        "gamma tail": (density, (nu, oo), 1 - gammainc(r, t * nu)),
        "beta head": (kernel / beta(r, t), (0, p), betainc_regularized(r, t, 0, p)),
        "sine": (x * sin(x), (0, pi), pi),
    }
    stuck = {
        "growth": (exp(k * x), HALF_LINE, -1 / k, "may be 0; give its symbols a narrower domain"),
        "a shape of any sign": (x ** (k - 1) * exp(-x), HALF_LINE, gamma(k), "narrower domains"),
        "a mean in a logarithm": (
            log(B.mean(phi(x - s))),
            UNIT,
            0,
            "not a polynomial in its means",
        ),
        "a heavy tail": (x ** (r - 1) / (1 + x) ** t, HALF_LINE, beta(r, t - r), "try Substitute"),
        "a band": (Phi(k * x + z) * phi(x), UNIT, 0, "over the whole line only"),
        "a curved kink": (Abs(sin(x)), (0, 4), 0, "one integral for each side"),
        "divergence at an end": (Phi(x), HALF_LINE, 0, "diverges"),
    }
    wrong = {
        "a pole": (1 / x**2, (-1, 1), -2),
        "a pole that may be inside": (1 / x, (k, 1), -log(k)),
        "ends in either order": (Abs(x), (k, z), (z**2 + k**2) / 2),
        "a kink that may be outside": (Max(x - k, 0), UNIT, (1 - k) ** 2 / 2),
        "a mean that may not exist": (x * x ** (-r - 1), (1, oo), 1 / (r - 1)),
        "a principal value": (x / (1 + x**2), LINE, 0),
        "a jump in the antiderivative": (1 / (2 + cos(x)), (0, 2 * pi), 0),
        "a hair off": (Phi(x), (-oo, z), z * Phi(z) + phi(z) * (1 + S(10) ** -40)),
    }
    return x, quick, more, stuck, wrong


_, QUICK, MORE, STUCK, WRONG = cases(Derivation("names"))


def claimed(name):
    d = Derivation("integrals")
    x, *groups = cases(d)
    body, ends, value, *_ = next(group[name] for group in groups if name in group)
    claim = d.claim("f", Integral(body, (x, *ends)), value, by=[Antiderivative()])
    return Verifier(record_of(d)), claim


def is_proved(name):
    """By the steps and the prover alone."""
    verifier, claim = claimed(name)
    work = verifier.sheet.work(claim)
    return not work.stuck and all(
        proves(verifier.graph, duty.left, duty.right, duty.relation, opaque=work.free)
        for duty in work.obligations
    )


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize("name", [*QUICK, *MORE])
def test_a_textbook_integral_is_proved(name):
    assert is_proved(name)


@pytest.mark.parametrize("name", WRONG)
def test_a_near_miss_is_not(name):
    assert not is_proved(name)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["divergence", "squared tail", "gamma mean", "beta"])
def test_quadrature_bears_the_proof_out(name):
    verifier, claim = claimed(name)
    assert verifier.evidence(claim).status is Status.PROVED


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.thorough] * ("try" in STUCK[n][-1])) for n in STUCK]
)
def test_a_stuck_step_says_why(name):
    verifier, claim = claimed(name)
    assert STUCK[name][-1] in verifier.sheet.work(claim).stuck
