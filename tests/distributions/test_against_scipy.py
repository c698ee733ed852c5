"""Each law, as an author calls it and the oracle evaluates it, against `scipy.stats`."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import Rational

from derive import Derivation, PositiveDefinite, entropy, expectation, laws, variance
from derive.authoring.derivation import record_of
from derive.calculus.worksheet import Worksheet
from derive.distributions import LAWS
from derive.oracle.reference import Oracle

# Our parameters, and the same law in SciPy.
SCALAR = {
    "Normal": ((0.3, 1.7), stats.norm(0.3, 1.7)),
    "LogNormal": ((0.3, 0.6), stats.lognorm(0.6, scale=np.exp(0.3))),
    "Logistic": ((0.3, 1.7), stats.logistic(0.3, 1.7)),
    "Laplace": ((0.3, 1.7), stats.laplace(0.3, 1.7)),
    "StudentT": ((4.5, 0.3, 1.7), stats.t(4.5, 0.3, 1.7)),
    "Uniform": ((-0.3, 1.7), stats.uniform(-0.3, 2)),
    "Exponential": ((1.7,), stats.expon(scale=1 / 1.7)),
    "Gamma": ((2.3, 1.7), stats.gamma(2.3, scale=1 / 1.7)),
    "Beta": ((2.3, 0.7), stats.beta(2.3, 0.7)),
    "VonMises": ((0.3, 1.7), stats.vonmises(1.7, 0.3)),
    "Bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "Binomial": ((7, 0.3), stats.binom(7, 0.3)),
    "Poisson": ((1.7,), stats.poisson(1.7)),
}
VECTOR = ("Categorical", "Dirichlet", "MultivariateNormal")
PLACES = (-1, 0.25, 0.5, 1, 2, 2.5, 9)


def values(expr, point=None):
    oracle, point = Oracle(lambda name: name.definition), point or {}
    found = oracle.values(expr, point, oracle.places(expr, point), 16)
    return np.array([float(x) for x in found]).squeeze()


def closed_form(d, formula):
    name = d.let(f"value{len(record_of(d).equations)}", formula)
    sheet = Worksheet(record_of(d))
    assert not sheet.work(name).stuck
    return sheet.result(name)


def test_every_law_is_held_to_scipy():
    assert {*SCALAR, *VECTOR} == set(LAWS) == set(dir(laws))


@pytest.mark.parametrize("name", SCALAR)
def test_the_density_and_the_cdf_inside_and_outside_the_support(name):
    parameters, theirs = SCALAR[name]
    ours, x = getattr(laws, name)(*parameters), Derivation("law").given("x")
    density = getattr(theirs, "pmf", None) or theirs.pdf
    inside = [at for at in PLACES if (name, at) != ("Beta", 1)]  # where it has a pole
    np.testing.assert_allclose([values(ours.pdf(at)) for at in inside], density(inside), 1e-12)
    cdf = np.clip(theirs.cdf(PLACES), 0, 1)  # SciPy counts the turns of an angle
    np.testing.assert_allclose([values(ours.cdf(x), {x: at}) for at in PLACES], cdf, 1e-10)


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.thorough] * (x == "VonMises")) for x in SCALAR],
)
def test_the_quantile(name):
    parameters, theirs = SCALAR[name]
    ours, levels = getattr(laws, name)(*parameters), (0.02, 0.6, 0.9)
    np.testing.assert_allclose([values(ours.quantile(p)) for p in levels], theirs.ppf(levels), 1e-9)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", SCALAR)
def test_the_mean_the_variance_and_the_entropy(name):
    (parameters, theirs), d = SCALAR[name], Derivation("law")
    X = d.random("X", ours := getattr(laws, name)(*parameters))
    found = [values(closed_form(d, f)) for f in (expectation(X), variance(X), entropy(ours))]
    spread = theirs.var()
    if name == "VonMises":
        spread = theirs.expect(lambda x: (x - 0.3) ** 2, lb=0.3 - np.pi, ub=0.3 + np.pi).real
    np.testing.assert_allclose(found, [theirs.mean(), spread, theirs.entropy()], 1e-8)


def test_the_transform_of_von_mises():
    d, theirs = Derivation("law"), SCALAR["VonMises"][1]
    X = d.random("X", laws.VonMises(0.3, 1.7))
    found = closed_form(d, expectation(sp.exp(sp.cos(X) / 2 - 3 * sp.sin(X))))
    angles = np.linspace(-np.pi, np.pi, 200, endpoint=False)
    terms = np.exp(np.cos(angles) / 2 - 3 * np.sin(angles)) * theirs.pdf(angles)
    assert found.has(sp.besseli)
    np.testing.assert_allclose(values(found), 2 * np.pi * terms.mean(), 1e-12)


@pytest.fixture
def arrays():
    d = Derivation("law")
    K = d.axis("K")
    a, v = (d.array(name, [K], sp.Interval.open(0, sp.oo)) for name in "av")
    P, L = d.array("P", [K, K], PositiveDefinite), K.twin()
    point = {a: (0.7, 2.5, 1.25), v: (1.0, 3.0, 0.5)}
    return d, K, L, a, v, P, point | {P: ((2.0, 0.5, -0.3), (0.5, 1.0, 0.2), (-0.3, 0.2, 1.5))}


def test_the_categorical_law(arrays):
    d, K, _, a, _, _, point = arrays
    p = np.array(point[a]) / sum(point[a])
    ours, theirs = laws.Categorical(a / K.sum(a)), stats.rv_discrete(values=(range(3), p))
    np.testing.assert_allclose(values(ours.pdf(K), point), p)
    np.testing.assert_allclose(values(ours.cdf(Rational(3, 2)), point), theirs.cdf(1.5))
    assert [values(ours.quantile(x), point) for x in (0.1, 0.5, 0.9)] == [0, 1, 2]
    X = d.random("X", ours)
    found = [values(closed_form(d, f), point) for f in (expectation(X), variance(X), entropy(ours))]
    np.testing.assert_allclose(found, [theirs.mean(), theirs.var(), theirs.entropy()])


@pytest.mark.parametrize("name", VECTOR[1:])
def test_a_law_of_vectors(name, arrays):
    """The oracle integrates the density factor by factor, so it is held to SciPy as well."""
    d, K, L, a, v, P, point = arrays
    if name == "Dirichlet":
        ours, theirs = laws.Dirichlet(a), stats.dirichlet(point[a])
        second = theirs.cov() + np.outer(theirs.mean(), theirs.mean())
    else:
        ours, theirs = laws.MultivariateNormal(a, P), stats.multivariate_normal(point[a], point[P])
        second = theirs.cov + np.outer(point[a], point[a])
    at, X = np.array(point[v]) / sum(point[v]), d.random("X", ours)
    np.testing.assert_allclose(values(ours.pdf(v / K.sum(v)), point), theirs.pdf(at))
    np.testing.assert_allclose(values(closed_form(d, entropy(ours)), point), theirs.entropy())
    moments = d.let("moments", expectation(X * X[L]))
    for form in (moments, closed_form(d, moments.definition)):
        np.testing.assert_allclose(values(form, point), second.ravel())
