"""Integrals, expectations and series as code: nine digits, or a refusal."""

import contextlib
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sympy import (
    Integral,
    Interval,
    Max,
    Piecewise,
    S,
    Sum,
    cos,
    exp,
    floor,
    log,
    loggamma,
    oo,
    pi,
    sin,
    sqrt,
    tanh,
)

from codegen.integrals import CASES, derivation, exact
from codegen.lowered import module_of, source_of
from derive import Derivation, DerivationError, expectation, laws, phi, sigmoid
from derive.authoring.derivation import record_of
from derive.authoring.loading import load
from derive.codegen.backends import target_named
from derive.commands import artifact
from support import ROOT, derive, need_module, write_derivation
from test_docs import run_pycon

POSITIVE = Interval.open(0, oo)
QUICK = ("probit", "jump", "gamma")


def function_of(formula, wrt=True):
    """f(a, b), or with its slopes, for a formula in those two and a variable."""
    d = Derivation("mine")
    a, b, x = d.given("a"), d.given("b", POSITIVE), d.given("x")
    d.export("f", [a, b], [d.let("value", formula(d, a, b, x))], wrt=[a, b] * wrt)
    module = module_of(record_of(d))
    return module.f_and_grad if wrt else module.f


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.thorough] * (x not in QUICK)) for x in CASES]
)
def test_an_integral_and_its_slopes(name):
    found = getattr(module_of(derivation(name)), f"{name}_and_grad")(
        *np.transpose(CASES[name].points)
    )
    assert_allclose(found, exact(name), rtol=1e-10, atol=1e-300)


@cache
def wide_and_narrow():
    """A batch that needs each rule: even grids, a graded one, pieces, and a series."""
    d = Derivation("rules")
    batch = d.batch("B")
    mu, sigma = batch.column("mu"), batch.column("sigma", POSITIVE)
    f, n = d.random("f", laws.Normal(mu, sigma)), d.random("n", laws.Poisson(sqrt(sigma)))
    terms = expectation(log(sigmoid(f))), expectation(sqrt(n + 1))
    d.export("f", [mu, sigma], [d.let(f"term{k}", term) for k, term in enumerate(terms)])
    return record_of(d)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["torch", "jax", "numba"])
def test_every_target_follows_the_rules(name):
    need_module(name)
    record = wide_and_narrow()
    given = {"mu": np.r_[0.3, -2, 5, 1, 400, 3], "sigma": np.r_[0.01, 2, 20, 1e8, 15, 1]}
    route = target_named(name).routes(module_of(record, name), record.exports["f"])[0]
    assert_allclose(route.call(given), module_of(record).f(**given), rtol=1e-11)


def test_entries_do_not_depend_on_their_neighbours():
    rng, module = np.random.default_rng(0), module_of(wide_and_narrow())
    mu, sigma = rng.normal(size=1600) * 3, np.exp(rng.normal(size=1600) * 1.5)
    alone = [np.ravel(module.f(mu[[k]], sigma[[k]])) for k in range(0, 1600, 100)]
    assert_allclose(np.transpose(module.f(mu, sigma))[::100], alone, rtol=1e-12)


def by_quantiles(law, f):
    nodes, weights = np.polynomial.legendre.leggauss(20)
    tails = np.exp((np.arange(-40, 0, 0.1)[:, None] + (nodes + 1) / 20).ravel()) / 2
    return (np.tile(weights, 400) / 20 * tails) @ (f(law.ppf(tails)) + f(law.isf(tails)))


LAWS = {
    "Gamma": (lambda a, b: laws.Gamma(b, exp(a)), lambda a, b: stats.gamma(b, 0, np.exp(-a))),
    "Beta": (lambda a, b: laws.Beta(exp(a), b), lambda a, b: stats.beta(np.exp(a), b)),
    "StudentT": (lambda a, b: laws.StudentT(b, a, 2), lambda a, b: stats.t(b, a, 2)),
    "Logistic": (laws.Logistic, stats.logistic),
    "Laplace": (laws.Laplace, stats.laplace),
    "LogNormal": (laws.LogNormal, lambda a, b: stats.lognorm(b, 0, np.exp(a))),
    "Uniform": (lambda a, b: laws.Uniform(a, a + b), stats.uniform),
    "Poisson": (lambda a, b: laws.Poisson(b * exp(a)), lambda a, b: stats.poisson(b * np.exp(a))),
    "Binomial": (
        lambda a, b: laws.Binomial(200, sigmoid(a - b)),
        lambda a, b: stats.binom(200, special.expit(a - b)),
    ),
}


@pytest.mark.thorough(every=9)
@pytest.mark.parametrize("name", LAWS)
def test_an_expectation_over_each_law(name):
    ours, theirs = LAWS[name]
    code = function_of(
        lambda d, a, b, x: expectation(tanh(tanh(d.random("X", ours(a, b)) / 3 - 1)))
    )

    def f(x):
        return np.tanh(np.tanh(x / 3 - 1))

    def reference(a, b):
        law, counts = theirs(a, b), np.arange(300)
        return law.pmf(counts) @ f(counts) if hasattr(law, "pmf") else by_quantiles(law, f)

    for a, b, h in ((0.5, 2.0, 1e-5), (-1.0, 0.4, 1e-5)):
        value, *slopes = code(a, b)
        assert_allclose(value, reference(a, b), rtol=1e-11)
        steps = ((h, 0), (0, h))
        rises = [reference(a + i, b + j) - reference(a - i, b - j) for i, j in steps]
        assert_allclose(slopes, np.divide(rises, 2 * h), rtol=1e-6, atol=1e-14 / h)


def test_the_logarithm_of_a_probability_keeps_its_digits_at_both_ends():
    code = function_of(
        lambda d, a, b, x: log(expectation(sigmoid(d.random("f", laws.Normal(a, b)))))
    )
    miss = np.exp(-40 + 2)  # that far out, the sigmoid is an exponential
    assert_allclose(code(40, 2), [-miss, miss, -2 * miss], rtol=1e-9)
    assert_allclose(code(-900, 2), [-898, 1, 2], rtol=1e-10)
    assert_allclose(code(0, 2)[0], np.log(0.5), rtol=1e-12)


def test_a_long_sum_is_a_series():
    def formula(d, a, b, x):
        k = d.given("k", S.Naturals0)
        return Sum(exp(a * k - b * k**2), (k, 0, oo))

    k = np.arange(400.0)
    terms = np.exp(2 * k - 0.02 * k**2)
    assert_allclose(function_of(formula)(2, 0.02), [terms.sum(), terms @ k, -terms @ k**2], 1e-12)


@pytest.mark.parametrize(
    ("formula", "fine", "bad"),
    [
        (lambda d, a, b, x: Integral((1 + x**2) ** -b, (x, a, oo)), (0, 1), (0, 0.5)),
        (lambda d, a, b, x: Integral(x / (1 + x**2) ** b, (x, -oo, oo)), (0, 2), (0, 1)),
        (lambda d, a, b, x: Integral(sin(b * x) ** 2 * phi(x), (x, a, oo)), (0, 3), (0, 1e6)),
    ],
    ids=["divergent", "only a principal value", "too many waves"],
)
def test_what_does_not_settle_is_refused(formula, fine, bad):
    code = function_of(formula, wrt=False)
    assert np.isfinite(code(*fine))
    with pytest.raises(ValueError, match="cannot be found to nine digits"):
        code(*bad)


@pytest.mark.thorough
def test_peaks_that_were_not_solved_for_are_found_or_refused():
    """Two of equal height, of which a search finds one."""
    code = function_of(
        lambda d, a, b, x: Integral(exp(-b * (x**4 - 2 * x**2 + 1)), (x, -2, a)), False
    )
    assert_allclose(code(2, 1e3), 2 * code(0, 1e3), rtol=1e-10)
    with pytest.raises(ValueError, match="nine digits"):
        code(2.3, 1e12)


def spike(a, b, x):
    """At a place that cannot be solved for. Its area is 1."""
    return sqrt(b / pi) * exp(-b * (x + x**3 - a) ** 2) * (1 + 3 * x**2)


SPIKES = {
    "of the other sign": (lambda a, b, x: 3 / pi / (1 + x**2) - spike(a, b, x), -oo, oo),
    "on a constant": (lambda a, b, x: S.One / 9 + spike(a, b, x), -3, 6),
    "in a divisor": (
        lambda a, b, x: (
            phi(x) + 2 / pi * sqrt(b) * (1 + 3 * x**2) / (1 + b * (x + x**3 - a) ** 2) ** 2
        ),
        -oo,
        oo,
    ),
    "as a power": (
        lambda a, b, x: S.Half + sqrt(b / pi) * (1 - sin(x - a) ** 2) ** b * cos(x - a),
        0.5,
        2.5,
    ),
}


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", SPIKES)
def test_a_spike_that_was_not_solved_for_is_found_or_refused(name):
    integrand, low, high = SPIKES[name]
    code = function_of(lambda d, a, b, x: Integral(integrand(a, b, x), (x, low, high)), False)
    assert_allclose(code(1.3, 1e3), 2, rtol=1e-3 if name == "as a power" else 1e-9)
    for sharpness in (1e9, 1e12, 1e16):
        with contextlib.suppress(ValueError):
            assert_allclose(code(1.3, sharpness), 2, rtol=1e-9)


def test_a_mixture_is_integrated_one_component_at_a_time():
    code = function_of(lambda d, a, b, x: Integral(phi(x) + spike(a, b, x), (x, -oo, oo)))
    assert_allclose(code([1.3, 5e4], [1e10, 1e2])[0], 2, rtol=1e-9)


def test_a_condition_does_not_hide_a_refusal():
    code = function_of(
        lambda d, a, b, x: Piecewise(
            (1, d.let("area", Integral(x**-b, (x, 1, oo))) > a), (0, True)
        ),
        False,
    )
    assert code(0.9, 2) == 1
    with pytest.raises(ValueError, match="an integral that is tested"):
        code(0.9, 1)


@pytest.mark.thorough
def test_a_weight_that_rounding_has_spoilt_is_refused():
    """Poisson's log-normal likelihood, whose terms of size 1e7 cancel at a count of a million."""
    code = function_of(
        lambda d, a, b, x: log(
            Integral(exp(b * x - exp(x) - loggamma(b + 1)) * phi(x - a), (x, -oo, oo))
        ),
        False,
    )
    assert np.isfinite(code(9, 1e4))
    with pytest.raises(ValueError, match="nine digits"):
        code(14, 1e6)


def nested(d, a, b, x):
    y = d.given("y")
    return Integral(log(1 + Integral(exp(-((x * y) ** 4)), (y, 0, b))), (x, 0, a))


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (nested, "one dimension only"),
        (lambda d, a, b, x: Integral(Max(x, exp(-x)), (x, a, b)), "that place was not found"),
        (lambda d, a, b, x: Integral(floor(x) * phi(x), (x, a, b)), "all the jumps"),
    ],
)
def test_what_has_no_rule_is_refused_with_the_reason(formula, reason):
    with pytest.raises(DerivationError, match=reason):
        function_of(formula, wrt=False)


def test_a_loss_and_its_gradients_share_one_call():
    source = source_of(derivation("probit"))
    body = source[source.index("def probit_and_grad") : source.index("# Numerical helpers")]
    assert body.count("_normal_integrals(") == 1


@pytest.mark.thorough
def test_a_build_fails_a_rule_that_is_too_coarse(tmp_path, monkeypatch):
    path = write_derivation(
        tmp_path,
        'a, z = d.given("a", Interval(1, 2)), d.given("z")\n'
        'd.export("f", [a], [d.let("v", Integral(log(sigmoid(a * z)) * phi(z), (z, -oo, oo)))])',
    )
    assert derive("build", path, "--out", tmp_path, "--jobs", "1").status == 0

    def coarse(source, name, run=artifact.run_source):
        module = run(source, name)
        module._BELL_NODES, module._STEP_PER_WIDTH, module._BELL_TOLERANCE = 8, 9.0, 1.0
        return module

    monkeypatch.setattr(artifact, "run_source", coarse)
    assert derive("build", path, "--out", tmp_path, "--jobs", "1").status == 1


@pytest.mark.thorough
def test_roll_for_any_law(example):
    rng, y = np.random.default_rng(0), np.arange(20) % 2 == 1
    s, module = rng.normal(size=20) + y, example("any_law")

    def by_hand(law, *shape):
        own = [law(*shape, s[y == k].mean(), s[y == k].std() / law(*shape).std()) for k in (0, 1)]
        return own[1].cdf(own[0].isf(1e-9))

    value = module.student_loss(s, y, 1e-9, 4.0)
    assert_allclose(value, by_hand(stats.t, 4.0), rtol=1e-12)
    assert_allclose(module.logistic_loss(s, y, 1e-9), by_hand(stats.logistic), rtol=1e-12)
    rise = np.diff([module.student_loss(s, y, 0.05, 4.0 + h) for h in (-1e-4, 1e-4)])
    assert_allclose(module.student_loss_and_grad(s, y, 0.05, 4.0)[2], rise / 2e-4, rtol=1e-6)


@pytest.mark.thorough
def test_the_page(tmp_path):
    (tmp_path / "generated").mkdir()
    (tmp_path / "generated/__init__.py").touch()
    source = source_of(load(str(ROOT / "docs/examples/variational_bound.py")).derivation)
    (tmp_path / "generated/variational_bound.py").write_text(source, "utf-8")
    run_pycon(ROOT / "docs/quadrature.md", tmp_path)
