"""The appendix's equations, transcribed, are proved equal to the derived ones."""

from types import SimpleNamespace

import pytest
from sympy import Integral, erf, erfinv, exp, oo, pi, sqrt

from derive import Phi, Phi_inv, phi
from derive.authoring.axes import Batch
from derive.verify.proof import proves

_BUILDER = SimpleNamespace(_checked=SimpleNamespace(expression=lambda formula: formula))


def transcribe(q):
    s, y, alpha, x, p = q.scores, q.labels, q.fpr, q.x, q.p
    mu0, mu1, sigma0, sigma1, tau = q.mu0, q.mu1, q.sigma0, q.sigma1, q.tau
    b0, b1 = (Batch(_BUILDER, q.B.where(y, label)) for label in (-1, 1))
    n0, n1 = b0.size, b1.size
    bell = exp(-((tau - mu1) ** 2) / (2 * sigma1**2))
    positive = -1 / (n1 * sigma1 * sqrt(2 * pi)) * bell * (1 + (tau - mu1) * (s - mu1) / sigma1**2)
    negative = 1 / (n0 * sigma1 * sqrt(2 * pi)) * bell * (1 + (tau - mu0) * (s - mu0) / sigma0**2)
    return {
        "mu0": b0.mean(s),
        "mu1": b1.mean(s),
        "sigma0": sqrt(b0.mean((s - mu0) ** 2)),
        "sigma1": sqrt(b1.mean((s - mu1) ** 2)),
        "cdf": (1 + erf((x - q.mu) / (q.sigma * sqrt(2)))) / 2,
        "quantile": q.mu + q.sigma * sqrt(2) * erfinv(2 * p - 1),
        "tau": mu0 + sigma0 * sqrt(2) * erfinv(1 - 2 * alpha),
        "roll": (1 + erf((tau - mu1) / (sigma1 * sqrt(2)))) / 2,
        "u": Phi_inv(1 - alpha),
        "a": (mu0 - mu1) / sigma1,
        "b": sigma0 / sigma1,
        "area": Integral(Phi((mu0 - mu1 + sigma0 * q.t) / sigma1) * phi(q.t), (q.t, -oo, oo)),
        "aoc": Phi((mu0 - mu1) / sqrt(sigma0**2 + sigma1**2)),
        "dloss_dmu1": -1 / (sigma1 * sqrt(2 * pi)) * bell,
        "dloss_dsigma1": (mu1 - tau) / (sigma1**2 * sqrt(2 * pi)) * bell,
        "dmu1_ds": 1 / n1,
        "dsigma1_ds": (s - mu1) / (n1 * sigma1),
        "grad_positive": positive,
        "dloss_dtau": 1 / (sigma1 * sqrt(2 * pi)) * bell,
        "dtau_dmu0": 1,
        "dtau_dsigma0": (tau - mu0) / sigma0,
        "dmu0_ds": 1 / n0,
        "dsigma0_ds": (s - mu0) / (n0 * sigma0),
        "dtau_ds": (1 + (tau - mu0) * (s - mu0) / sigma0**2) / n0,
        "grad_negative": negative,
        "roll_grad": y.cases(positive, negative),
    }


NAMES = """mu0 mu1 sigma0 sigma1 cdf quantile tau roll u a b area aoc dloss_dmu1 dloss_dsigma1
    dmu1_ds dsigma1_ds grad_positive dloss_dtau dtau_dmu0 dtau_dsigma0 dmu0_ds dsigma0_ds dtau_ds
    grad_negative roll_grad"""


@pytest.mark.parametrize("name", NAMES.split())
def test_the_derived_equation_is_the_printed_one(verifier_of, name):
    verifier = verifier_of("gaussian_roll")
    names = SimpleNamespace(**verifier.derivation.names)
    quantity, printed = getattr(names, name), transcribe(names)[name]
    derived = verifier.sheet.result(quantity)
    assert proves(verifier.graph, derived, printed, within=quantity.within)
    assert not proves(verifier.graph, derived, -printed, within=quantity.within)
