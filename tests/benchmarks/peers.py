"""The same losses as one would write them in other libraries. Each maker returns a call to time."""

import functools
import math
import os

import numpy as np


def _roll_with_distributions(torch, scores, labels, rate):
    fits = [
        torch.distributions.Normal(part.mean(), part.std(correction=0))
        for part in (scores[~labels], scores[labels])
    ]
    return fits[1].cdf(fits[0].icdf(rate))


def on_one_thread(call):
    """A PyTorch call without its thread pool, which is the faster way for some sizes."""
    import torch

    def alone():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return call()
        finally:
            torch.set_num_threads(threads)

    return alone


def torch_roll(scores, labels, fpr):
    import torch

    scores, labels = torch.tensor(scores, requires_grad=True), torch.tensor(labels)
    rate = torch.tensor(1 - fpr, dtype=torch.float64)

    def call():
        loss = _roll_with_distributions(torch, scores, labels, rate)
        return loss.item(), torch.autograd.grad(loss, scores)[0]

    return call


def jax_roll_loss(scores, labels, fpr):
    import jax.numpy as jnp
    from jax.scipy.special import ndtr, ndtri

    def fit(members):
        count = members.sum()
        mean = jnp.where(members, scores, 0).sum() / count
        return mean, jnp.sqrt(jnp.where(members, (scores - mean) ** 2, 0).sum() / count)

    (mu0, sigma0), (mu1, sigma1) = fit(~labels), fit(labels)
    return ndtr((mu0 - sigma0 * ndtri(fpr) - mu1) / sigma1)


def jax_logistic_loss(scores, labels):
    import jax

    return jax.nn.softplus(jax.numpy.where(labels, -scores, scores)).mean()


@functools.cache
def _jax_compiled():
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax.jit(jax.value_and_grad(jax_roll_loss))


def jax_roll(scores, labels, fpr):
    import jax

    compiled = _jax_compiled()
    arguments = [jax.numpy.asarray(argument) for argument in (scores, labels, fpr)]
    return lambda: jax.block_until_ready(compiled(*arguments))


def sklearn_logistic(scores, labels, threads=1):
    """One thread is its default, and -1 stands for all cores."""
    from sklearn._loss.loss import HalfBinomialLoss

    loss, targets = HalfBinomialLoss(), labels.astype(np.float64)
    threads = os.cpu_count() if threads < 0 else threads
    return lambda: loss.loss_gradient(targets, scores, n_threads=threads)


def torch_kde(scores, labels, fpr, bandwidth0, bandwidth1):
    """Bisection to rounding, then one Newton step through which autograd finds the slope."""
    import torch

    scores, labels = torch.tensor(scores, requires_grad=True), torch.tensor(labels)

    def call():
        negatives, positives = scores[~labels], scores[labels]
        with torch.no_grad():
            low, high = (
                negatives.min().item() - 40 * bandwidth0,
                negatives.max().item() + 40 * bandwidth0,
            )
            for _ in range(52):
                root = (low + high) / 2
                if torch.sigmoid((negatives - root) / bandwidth0).mean() > fpr:
                    low = root
                else:
                    high = root
        above = torch.sigmoid((negatives - root) / bandwidth0)
        density = (above * (1 - above)).mean().detach() / bandwidth0
        threshold = root + (above.mean() - fpr) / density
        loss = torch.sigmoid((threshold - positives) / bandwidth1).mean()
        return loss.item(), torch.autograd.grad(loss, scores)[0]

    return call


def printed_roll(scores, labels, fpr):
    """The loss and gradient typed into NumPy just as the equations print them."""
    from scipy.special import erf, erfinv

    negatives, positives = scores[~labels], scores[labels]
    mu0, sigma0, mu1, sigma1 = negatives.mean(), negatives.std(), positives.mean(), positives.std()
    tau = mu0 + sigma0 * math.sqrt(2) * erfinv(1 - 2 * fpr)
    loss = (1 + erf((tau - mu1) / (sigma1 * math.sqrt(2)))) / 2
    height = np.exp(-((tau - mu1) ** 2) / (2 * sigma1**2)) / (sigma1 * math.sqrt(2 * math.pi))
    lever0 = 1 + (tau - mu0) * (scores - mu0) / sigma0**2
    lever1 = 1 + (tau - mu1) * (scores - mu1) / sigma1**2
    return loss, height * np.where(labels, -lever1 / len(positives), lever0 / len(negatives))
