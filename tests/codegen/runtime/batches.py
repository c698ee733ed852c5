"""Seeded batches that are hard on floating point, and legitimate."""

from statistics import NormalDist

import numpy as np


def standard(rng, count):
    values = rng.normal(size=count)
    return (values - values.mean()) / values.std()


def batch_at(rng, z, rate=0.05, sigma0=1.3, sizes=None):
    """Scores and labels for which the threshold lies z deviations from the positives' mean."""
    n0, n1 = sizes or rng.integers(3, 9, size=2)
    mu1 = -sigma0 * NormalDist().inv_cdf(rate) - z
    scores = np.r_[sigma0 * standard(rng, n0), mu1 + standard(rng, n1)]
    order = rng.permutation(n0 + n1)
    return scores[order], order >= n0


def _moved(change, z=None):
    def make(rng):
        scores, labels = batch_at(rng, rng.uniform(-2, 2) if z is None else z)
        return change(scores, labels), labels, 0.05

    return make


def _one_ulp(scores, labels):
    last = np.arange(len(scores)) == np.argmin(labels)
    return np.where(labels, scores, np.where(last, np.nextafter(0.7, 1), 0.7))


def _tied(scores, labels):
    tied = np.round(scores) / 10
    tied[[np.argmin(labels), np.argmax(labels)]] = -0.55, 0.95
    return tied


def _at_rate(rate):
    return lambda rng: (*batch_at(rng, rng.uniform(-2, 2), rate), rate)


# Each makes (scores, labels, rate) from a generator.
HARD = {
    "ordinary": _moved(lambda s, y: s),
    "z = -9": _moved(lambda s, y: s, -9),
    "z = -37": _moved(lambda s, y: s, -37),
    "z = 37": _moved(lambda s, y: s, 37),
    "FPR 1e-12": _at_rate(1e-12),
    "FPR 1e-300": _at_rate(1e-300),
    "offset 1e12": _moved(lambda s, y: s + 1e12),
    "scale 1e200": _moved(lambda s, y: s * 1e200),
    "scale 1e-200": _moved(lambda s, y: s * 1e-200),
    "scale 1e-200, z = -41": _moved(lambda s, y: s * 1e-200, -41),
    "deviations 1e-6 and 1": lambda rng: (*batch_at(rng, 0.4, sigma0=1e-6), 0.05),
    "ties": _moved(_tied),
    "a class one ulp wide": _moved(_one_ulp),
    "saturated probabilities": _moved(lambda s, y: 1 / (1 + np.exp(-s - 24))),
}
