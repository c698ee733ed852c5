"""References in mpmath that share nothing with the engine. Gradients are differences."""

from statistics import NormalDist

import numpy as np
from mpmath import mp, mpf

EPS = 2.0**-52
TINY = 2.0**-1022


def upper_quantile(rate):
    if rate in (0, 1):
        return mp.ninf if rate else mp.inf
    if rate > 0.5:
        return -upper_quantile(1 - mpf(rate))
    u = mpf(-NormalDist().inv_cdf(float(rate)))
    for _ in range(4):
        u += (mp.ncdf(-u) - rate) / mp.npdf(u)
    return u


def split(scores, labels):
    return [[mpf(x) for x, y in zip(scores, labels, strict=True) if y == k] for k in (0, 1)]


def fit(scores, labels):
    """mu0, sigma0, mu1, sigma1."""
    found = []
    for values in split(scores, labels):
        mean = mp.fsum(values) / len(values)
        found += [mean, mp.sqrt(mp.fsum((x - mean) ** 2 for x in values) / len(values))]
    return found


def gradient(function, scores, steps):
    scores = [mpf(x) for x in scores]

    def moved(i, by):
        return function([*scores[:i], scores[i] + by, *scores[i + 1 :]])

    return [(moved(i, h) - moved(i, -h)) / (2 * h) for i, h in enumerate(steps)]


def gaussian(name, scores, labels, rate):
    """A Gaussian loss and its gradient, and how far rounding z would move each, in units of EPS."""
    with mp.workdps(90):
        u = upper_quantile(rate)

        def parts(scores):
            mu0, sigma0, mu1, sigma1 = fit(scores, labels)
            if name == "aoc":
                return (mu0 - mu1) / mp.hypot(sigma0, sigma1), 0
            if name == "fpr_at_tpr":
                return (mu0 - mu1) / sigma0, -u * sigma1 / sigma0
            return (mu0 - mu1) / sigma1, u * sigma0 / sigma1

        _, sigma0, _, sigma1 = fit(scores, labels)
        steps = [(sigma1 if y else sigma0) * mpf(10) ** -25 for y in labels]
        slopes = gradient(lambda scores: mp.fsum(parts(scores)), scores, steps)
        first, second = parts(scores)
        z, blur = first + second, 1 + abs(first) + abs(second) * (1 + 1 / (abs(u) or 1))
        value, outer, bend = mp.ncdf(z), mp.npdf(z), abs(z)
        if name == "log_roll":
            outer /= value
            value, bend = mp.log1p(-mp.ncdf(-z)) if z > 0 else mp.log(value), abs(z + outer)
        grad = np.array([float(outer * slope) for slope in slopes])
        largest = np.where(labels, np.abs(grad[labels]).max(), np.abs(grad[~labels]).max())
        units = float(abs(value) + outer * blur), largest * float(blur * (bend + 1 / (1 + abs(z))))
        return float(value), grad, *units


def band_mean(a, b, low, high):
    """The mean of Phi(a + b u) over upper-tail rates from low to high, by adaptive quadrature."""
    start, end = max(upper_quantile(high), -45), min(upper_quantile(low), 45)

    def height(u):
        return mp.ncdf(a + b * u) * mp.npdf(u)

    # The integrand is log-concave, so bisection finds its peak.
    left, right = mpf(start), mpf(end)
    for _ in range(70):
        peak = (left + right) / 2
        rising = b * mp.npdf(a + b * peak) / mp.ncdf(a + b * peak) > peak
        left, right = (peak, right) if rising else (left, peak)
    finest = 1 / (4 * (1 + b) * (1 + abs(peak) + max(0, -(a + b * peak))))
    rungs = [
        sign * finest * 3**k for k in range(int(mp.log(50 / finest, 3)) + 1) for sign in (-1, 1)
    ]
    cuts = {centre + rung for centre in (peak, -a / b) for rung in (0, *rungs)}
    cuts = [start, *sorted(cut for cut in cuts if start < cut < end), end]
    top = height(peak)
    area = mp.quad(lambda u: height(u) / top, cuts, method="gauss-legendre", maxdegree=4)
    return top * area / (mpf(high) - low)


def sigmoid(t):
    return 1 / (1 + mp.exp(-t))


def kde_threshold(negatives, rate, width):
    """By bisection. Whole samples are counted apart, so that tails of any size can decide."""
    low, high = min(negatives) - 800 * mpf(width), max(negatives) + 800 * mpf(width)
    while high - low > width * mpf(10) ** -22:
        t = (low + high) / 2
        tails = mp.fsum(sigmoid(-abs(x - t) / width) * (-1 if x > t else 1) for x in negatives)
        surplus = sum(x > t for x in negatives) - mpf(rate) * len(negatives)
        low, high = (t, high) if surplus + tails > 0 else (low, t)
    return low


def kde(scores, labels, rate, width0, width1):
    """The threshold, the loss and its gradient."""
    with mp.workdps(70):
        negatives, positives = split(scores, labels)
        t = kde_threshold(negatives, rate, width0)

        def bump(x, width):
            return sigmoid((t - x) / width) * sigmoid((x - t) / width) / width

        density1 = mp.fsum(bump(x, width1) for x in positives) / len(positives)
        total0 = mp.fsum(bump(x, width0) for x in negatives)
        grad = [
            -bump(x, width1) / len(positives) if y else density1 * bump(x, width0) / total0
            for x, y in zip(map(mpf, scores), labels, strict=True)
        ]
        loss = mp.fsum(sigmoid((t - x) / width1) for x in positives) / len(positives)
        return float(t), float(loss), np.array(grad, float)


def units(got, reference):
    """The largest error of a (value, gradient), in the units that `gaussian` returns."""
    value, grad, value_unit, grad_units = reference
    errors = np.r_[abs(got[0] - value), np.abs(got[1] - grad)]
    worst = np.max(errors / (EPS * np.r_[value_unit, grad_units] + TINY))
    return np.inf if np.isnan(worst) else float(worst)
