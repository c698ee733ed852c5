"""Formulas as textbooks print them, at points where taking them as written gives no digit.

The reference is the same text in mpmath, with enough digits to take it as written.
"""

import re

import numpy as np
import pytest
from mpmath import mp

# The formula in x, m, the positive r and k, and p in [0, 1], and values for those that it has.
FORMULAS = {
    "mixture": ("log(p * phi(x) + (1 - p) * phi(x - 2))", (50, 0.25), (-45, 0.5), (3, 0), (3, 1)),
    "responsibility": ("phi(x) / (phi(x) + 3 * phi(x - 2))", (45,), (-45,)),
    "three_terms": ("log(exp(x) + exp(m) + exp(-x)) - x", (900, 850), (-800, 3), (30, -20)),
    "tanh": ("(exp(x) - exp(-x)) / (exp(x) + exp(-x))", (1e-12,), (0,), (-300,)),
    "cloglog": ("log(1 - exp(-r * exp(x)))", (-800, 2), (3, 1.5)),
    "censored": ("log(exp(-r) - exp(-r - k))", (900, 1e-9), (2, 3)),
    "ordinal": ("log(sigmoid(x + r) - sigmoid(x))", (60, 0.5), (-800, 2)),
    "gain": ("x + phi(x) - x * Phi(-x)", (-8,), (-30,), (4,)),
    "second_moment": ("log((x**2 + 1) * Phi(x) + x * phi(x))", (-40,), (1,)),
    "log_gain": ("log(x * Phi(x / r) + r * phi(x / r))", (-80, 2), (9, 0.5)),
    "interval": ("log(Phi(x + r) - Phi(x))", (40, 0.5), (-40, 3), (-1, 2.5)),
    "truncated": ("(phi(x) - phi(m)) / (Phi(m) - Phi(x))", (40, 41), (-1, 2), (2, -1)),
    "tail_ratio": ("Phi(x) / Phi(m)", (-41, -40)),
    "mills": ("exp(x**2 / 2) * (1 - Phi(x))", (40,), (-3,)),
    "centred": ("2 * Phi(x) - 1", (1e-12,), (-7,)),
    "log_ratio": ("k * log(k) - (k + 3) * log(k + r)", (2, 1e12), (1e9, 0.1)),
    "log_gammas": ("loggamma(r + k) - loggamma(r)", (1e12, 3), (0.3, 1e-9), (1e-8, 1e8)),
    "digammas": ("digamma(r + k) - digamma(r) + polygamma(2, r)", (1e9, 2), (0.7, 4)),
    "gamma_ratio": ("gamma(r + 1 / 2) / gamma(r)", (1e9,), (0.01,)),
    "gamma_below_zero": ("gamma(x) / gamma(x + m)", (-2.5, 0.75), (-0.5, -1.25)),
    "log_beta": ("log(beta(r, k))", (1e12, 2.5), (400, 500), (1e-9, 3)),
    "binomial": ("log(binomial(r + k, k) / factorial(r))", (3, 1e10), (300, 200)),
    "poisson": ("k**r * exp(-k) / factorial(r)", (180, 170)),
    "clamped_root": ("sqrt(Max(0, x**2 - 1)) + Min(x, 0) ** 2", (0.5,), (2,)),
    "clamped_power": ("Max(sigmoid(x) - 1 / 5, 0) ** r", (-3, 0.5), (1, 0.5)),
    "von_mises": ("r * cos(x) - log(besseli(0, r))", (0.01, 900), (0, 1e9), (2, 1e-7), (1, 29)),
    "resultant": ("1 - besseli(3, r) / besseli(2, r)", (1e8,), (12,)),
    "circular_entropy": ("log(besseli(0, r)) - r * besseli(1, r) / besseli(0, r)", (1e9,), (17,)),
    "on_a_sphere": ("383 * log(r) - log(besseli(383, r))", (0.01,), (400,), (1e7,)),
    "odd_bessel": ("besseli(1, x) + log(besseli(0, x))", (-3,), (0,), (40,)),
    "gamma_cdf": ("gammainc(r, k)", (3, 2), (0.05, 1e-20), (400, 250)),
    "gamma_survival": ("log(1 - gammainc(r, exp(x)))", (6.75, 2.5), (-9, 3)),
    "beta_cdf": ("log(1 - betainc_regularized(r, k, 0, sigmoid(x)))", (45, 2, 1.5), (-2, 0.1, 0.2)),
}
ARGUMENTS = "x", "m", "r", "k", "p"
DECLARATIONS = """\
from sympy import *
from derive import *
d = Derivation("forms")
x, m, p = d.given("x"), d.given("m"), d.given("p", Interval(0, 1))
r, k = d.given("r", Interval.open(0, oo)), d.given("k", Interval.open(0, oo))
"""
IN_MPMATH = {
    **{name: getattr(mp, name) for name in ("exp", "log", "sqrt", "gamma", "loggamma", "beta")},
    **{name: getattr(mp, name) for name in ("digamma", "polygamma", "binomial", "factorial")},
    "besseli": mp.besseli,
    "cos": mp.cos,
    "phi": mp.npdf,
    "Phi": mp.ncdf,
    "sigmoid": mp.sigmoid,
    "Max": max,
    "Min": min,
    "gammainc": lambda a, x: mp.gammainc(a, 0, x, regularized=True),
    "betainc_regularized": lambda *args: mp.betainc(*args, regularized=True),
}


def arguments_of(text):
    return [name for name in ARGUMENTS if name in compile(text, "", "eval").co_names]


def exact(text, point):
    """The value, and the slope in each argument."""

    def value(**changed):
        return eval(text, IN_MPMATH, {k: mp.mpf(x) for k, x in (point | changed).items()})

    with mp.workdps(90 if re.search(r"gamma\(|beta|fact|bessel", text) else 480):
        h = mp.mpf(10) ** -35
        slopes = [(value(**{k: x + h}) - value(**{k: x - h})) / (2 * h) for k, x in point.items()]
        return [float(x) for x in (value(), *slopes)]


@pytest.fixture(scope="module")
def forms(unchecked, tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / "forms.py"
    lines = [DECLARATIONS]
    for name, (text, *_) in FORMULAS.items():
        inputs = f"[{', '.join(arguments_of(text))}]"
        lines.append(f'd.export("{name}_loss", {inputs}, [d.let("{name}_", {text})], wrt={inputs})')
    path.write_text("\n".join(lines), "utf-8")
    return unchecked(path)


@pytest.mark.thorough
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_and_its_slopes_keep_their_digits(forms, name):
    text, *points = FORMULAS[name]
    for values in points:
        point = dict(zip(arguments_of(text), map(float, values), strict=True))
        wanted = exact(text, point)
        for call in forms(f"{name}_loss_and_grad"):
            got = [x[0] for x in call({k: np.array([x, x]) for k, x in point.items()})]
            np.testing.assert_allclose(got, wanted, rtol=2e-11, err_msg=str(point))


OVER_AN_AXIS = """\
from sympy import *
from derive import *
d = Derivation("sums")
batch, classes = d.batch("B"), d.axis("classes", index="k", size="K")
z, y = d.array("z", [batch, classes]), batch.choice("y", classes)
s, v, rate = batch.column("s"), batch.column("v"), d.given("rate", Interval.open(0, oo))
w, mu = d.array("w", [classes], Interval(0, oo)), d.array("mu", [classes])
p = d.let("p", exp(z) / classes.sum(exp(z)))
softmax = d.let("softmax", -batch.mean(log(p[y])))
d.export("softmax_loss", [z, y], [softmax])
d.export("bend", [z, y], [d.diff("bend", d.diff("slope", softmax, z), z)])
d.export("plain_loss", [z, y], [d.let("plain", batch.mean(log(classes.sum(exp(z))) - z[y]))])
d.export("focal_loss", [z, y, rate], [d.let("focal", -batch.mean((1 - p[y]) ** rate * log(p[y])))])
d.export("entropy_loss", [z], [d.let("entropy", -batch.mean(classes.sum(p * log(p))))])
mixture = d.let("mixture", -batch.mean(log(classes.sum(w * phi(s - mu)))))
d.export("mixture_loss", [s, w, mu], [mixture], wrt=[w])
d.export("risk_loss", [s, rate], [d.let("risk", log(batch.mean(exp(rate * s))) / rate)])
d.export("attention", [s, v], [d.let("attention", batch.sum(v * exp(s)) / batch.sum(exp(s)))])
d.export("signed", [s, v], [d.let("signed", log(batch.sum(v * exp(s))))])
d.export("spread", [s], [d.let("spread", batch.mean((sigmoid(s) - batch.mean(sigmoid(s))) ** 2))])
"""


@pytest.fixture(scope="module")
def sums(unchecked, tmp_path_factory):
    path = tmp_path_factory.mktemp("sums") / "sums.py"
    path.write_text(OVER_AN_AXIS, "utf-8")
    module = unchecked(path)

    def check(name, wanted, **arguments):
        for call in module(name):
            results = call({k: np.array(x) if np.ndim(x) else x for k, x in arguments.items()})
            for got, part in zip(results, wanted, strict=True):
                np.testing.assert_allclose(got, part, rtol=1e-12)

    return check


@pytest.mark.parametrize("offset", [0, 900])
def test_softmax_is_exact_at_a_tiny_loss(sums, offset):
    second, third = np.exp([-40, -50])
    z, rest = [[offset + 0.0, offset - 40, offset - 50]], second + third
    for name in ("softmax_loss_and_grad", "plain_loss_and_grad"):
        sums(name, [rest, [[-rest, second, third]]], z=z, y=[0])
    sums("bend", [[[rest, second, third]]], z=z, y=[1])
    entropy = rest + 40 * second + 50 * third
    slopes = [[-(40 * second + 50 * third), 40 * second, 50 * third]]
    sums("entropy_loss_and_grad", [entropy, slopes], z=z)


def test_tied_logits_share_the_top(sums):
    sums("softmax_loss_and_grad", [np.log(2), [[-0.5, 0.5, 0]]], z=[[900.0, 900, 0]], y=[0])


def test_a_focal_loss_is_flat_where_the_model_is_certain(sums):
    sums("focal_loss_and_grad", [0, [[0, 0]]], z=[[900.0, 0]], y=[0], rate=0.5)


def test_a_mixture_survives_an_outlier_and_a_weight_of_zero(sums):
    loss, slopes = 48**2 / 2 + np.log(2 * np.pi) / 2, [-np.exp(-98), -1]
    sums("mixture_loss_and_grad", [loss, slopes], s=[50.0], w=[0.0, 1], mu=[0.0, 2])


def test_the_logarithm_of_a_mean_is_right_at_both_ends(sums):
    sums("risk_loss", [2 + 0.5e-9], s=[1.0, 3], rate=1e-9)
    sums("risk_loss", [3 - np.log(2) / 900], s=[1.0, 3], rate=900.0)


def test_weights_may_have_either_sign(sums):
    s, v = [900.0, 901], [-1.0, 2]
    sums("attention", [(2 * np.e - 1) / (np.e + 1)], s=s, v=v)
    sums("signed", [900 + np.log(2 * np.e - 1)], s=s, v=v)


def test_probabilities_that_round_to_one_still_have_a_spread(sums):
    sums("spread", [np.var(np.exp([-40, -41, -43]))], s=[40.0, 41, 43])


CLAMPED_CRPS = """\
from sympy import *
from derive import *
d = Derivation("crps")
batch = d.batch("B")
mu, v, y = batch.column("mu"), batch.column("v"), batch.column("y")
sd = d.let("sd", Max(exp(v), 1 / 1000))
z = (y - mu) / sd
score = d.let("score", mu - y + 2 * sd * phi(z) + 2 * (y - mu) * Phi(z) - sd / sqrt(pi))
d.export("crps_loss", [mu, v, y], [d.let("loss", batch.mean(score))])
"""


def test_a_long_argument_of_both_normal_functions_still_cancels(unchecked, tmp_path):
    path = tmp_path / "crps.py"
    path.write_text(CLAMPED_CRPS, "utf-8")
    point = {"mu": np.array([0.0]), "v": np.array([30.0]), "y": np.array([1e-3])}
    wanted = -float(mp.erf(1e-3 / mp.exp(30) / mp.sqrt(2)))
    for call in unchecked(path)("crps_loss_and_grad"):
        np.testing.assert_allclose(call(point)[1], [wanted], rtol=1e-13)
