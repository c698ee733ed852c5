"""A hand-written Gaussian ROLL loss, before and after `derive compare`."""

import math
from statistics import NormalDist


def roll(scores, y, alpha):
    neg, pos = scores[y == 0], scores[y == 1]
    tau = neg.mean() - neg.std(ddof=1) * NormalDist().inv_cdf(alpha)
    return math.erfc((pos.mean() - tau) / pos.std(ddof=1) / math.sqrt(2)) / 2


def roll_fixed(scores, y, alpha):
    neg, pos = scores[y == 0], scores[y == 1]
    tau = neg.mean() - neg.std() * NormalDist().inv_cdf(alpha)
    return math.erfc((pos.mean() - tau) / pos.std() / math.sqrt(2)) / 2
