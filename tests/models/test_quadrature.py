"""Closed forms against mpmath's own quadrature of the definitions, written out here."""

import pytest
from mpmath import mp, mpf

NEGATIVES = (-1.0, 0.25, 1.0)
ORDINARY, FAR = (0.5, 1.75, 2.0, 3.5), (15.5, 17.0, 17.75, 18.0)


@pytest.fixture(autouse=True)
def _precision():
    with mp.workdps(45):
        yield


def normal(scores):
    mean = mp.fsum(scores) / len(scores)
    return mean, mp.sqrt(mp.fsum((x - mean) ** 2 for x in scores) / len(scores))


def derived(verifier, name, positives=ORDINARY, **values):
    names = verifier.derivation.names
    values |= {"scores": NEGATIVES + positives, "labels": (-1,) * 3 + (1,) * 4}
    point = {names[key]: value for key, value in values.items()}
    return verifier.oracle.estimate(names[name], point).value


def assert_25_digits(got, wanted):
    assert abs(got / wanted - 1) < mpf(10) ** -25


def test_cdf(verifier_of):
    got = derived(verifier_of("gaussian_roll"), "cdf", x=-0.75, mu=0.5, sigma=1.25)
    assert_25_digits(got, mp.quad(lambda t: mp.npdf(t, 0.5, 1.25), [-mp.inf, -4, -0.75]))


@pytest.mark.parametrize("fpr", [0.3, 0.01, 1e-9])
def test_the_tail_beyond_the_threshold_is_the_rate(verifier_of, fpr):
    tau = derived(verifier_of("gaussian_roll"), "tau", fpr=fpr)
    tail = mp.quad(lambda t: mp.npdf(t, *normal(NEGATIVES)) / fpr, [tau, tau + 2, mp.inf])
    assert_25_digits(tail, 1)


@pytest.mark.parametrize(("a", "b"), [(0.5, -1.75), (-20, 1)])
def test_identity(verifier_of, a, b):
    verifier = verifier_of("gaussian_roll")
    names = verifier.derivation.names
    closed = verifier.oracle.estimate(names["identity"].right, {names["a"]: a, names["b"]: b}).value
    peak = mpf(-a * b) / (1 + b * b)
    cuts = [peak + k for k in range(-16, 17, 2)]
    assert_25_digits(mp.quad(lambda u: mp.ncdf(a + b * u) * mp.npdf(u) / closed, cuts), 1)


@pytest.mark.parametrize(("positives", "size"), [(ORDINARY, 0.1), (FAR, 1e-40)])
def test_aoc_from_its_integral_over_the_rate(verifier_of, positives, size):
    closed = derived(verifier_of("gaussian_roll"), "aoc", positives)
    (mu0, sigma0), (mu1, sigma1) = normal(NEGATIVES), normal(positives)

    def loss(rate):
        with mp.extradps(int(-mp.log10(rate))):
            tau = mu0 + sigma0 * mp.sqrt(2) * mp.erfinv(1 - 2 * rate)
        return mp.ncdf(tau, mu1, sigma1)

    def over_log_odds(t):
        rate = 1 / (1 + mp.exp(-t))
        return loss(rate) * rate / (1 + mp.exp(t)) / closed

    # The trapezoid rule converges geometrically for this smooth, decaying integrand.
    step, reach = (0.25, range(-260, 200)) if size > 0.01 else (1, range(-190, 1))
    assert_25_digits(step * mp.fsum(over_log_odds(mpf(k) * step) for k in reach), 1)
    assert size / 30 < closed < size * 30
