"""A hand-written Gaussian ROLL loss, before and after `derive compare`."""

import torch
from torch.distributions import Normal


def roll(scores, y, alpha):
    neg, pos = scores[y == 0], scores[y == 1]
    tau = Normal(neg.mean(), neg.std()).icdf(torch.tensor(1 - alpha))
    return Normal(pos.mean(), pos.std()).cdf(tau)


def roll_fixed(scores, y, alpha):
    neg, pos = scores[y == 0], scores[y == 1]
    tau = Normal(neg.mean(), neg.std(correction=0)).icdf(torch.tensor(1 - alpha))
    return Normal(pos.mean(), pos.std(correction=0)).cdf(tau)
