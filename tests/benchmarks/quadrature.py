"""Quadrature against a fixed 20-point Gauss-Hermite rule: python -m tests.benchmarks.quadrature"""

import functools
import time

import numpy as np

from tests.benchmarks.timing import agree, duration, example, run, table

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
WEIGHTS /= WEIGHTS.sum()
SIZE = 10_000
SPREADS = {"0.1 to 1": (0.1, 1), "0.5 to 2": (0.5, 2), "2 to 5": (2, 5), "10 to 100": (10, 100)}


def batch(low, high):
    rng = np.random.default_rng(0)
    mu, sigma = rng.normal(size=SIZE) * 1.5, np.exp(rng.uniform(*np.log([low, high]), SIZE))
    return mu, sigma, np.where(rng.random(SIZE) < 1 / (1 + np.exp(-mu)), 1.0, -1.0)


def with_the_penalty(xp, mu, sigma, fit, in_mu, in_sigma):
    loss = ((mu**2 + sigma**2 - 1) / 2 - xp.log(sigma) - fit).mean()
    return loss, (mu - in_mu) / len(mu), (sigma - 1 / sigma - in_sigma) / len(mu)


def in_numpy(mu, sigma, y):
    """In blocks that fit the cache, with one exponential for the loss and its gradients."""
    sums = np.empty((3, len(mu)))
    for start in range(0, len(mu), 1024):
        own = slice(start, start + 1024)
        margin = (y[own] * sigma[own]) * NODES[:, None] + y[own] * mu[own]
        small = np.exp(-abs(margin))
        miss = np.where(margin > 0, small, 1) / (1 + small)
        sums[0, own] = WEIGHTS @ (np.minimum(margin, 0) - np.log1p(small))
        sums[1:, own] = np.stack([WEIGHTS, WEIGHTS * NODES]) @ miss * y[own]
    return with_the_penalty(np, mu, sigma, *sums)


def in_a_framework(xp, log_sigmoid, sigmoid, nodes, weights, mu, sigma, y):
    margin = (y * sigma) * nodes[:, None] + y * mu
    miss, fit = sigmoid(-margin), weights @ log_sigmoid(margin)
    return with_the_penalty(xp, mu, sigma, fit, weights @ miss * y, (weights * nodes) @ miss * y)


def in_torch():
    import torch

    torch.set_num_threads(1)
    parts = torch.nn.functional.logsigmoid, torch.sigmoid, *map(torch.tensor, (NODES, WEIGHTS))
    return functools.partial(in_a_framework, torch, *parts), torch.tensor, lambda f: f


def in_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    parts = jax.numpy, jax.nn.log_sigmoid, jax.nn.sigmoid, NODES, WEIGHTS

    def compiled(function):
        jitted = jax.jit(function)
        return lambda *arguments: jax.block_until_ready(jitted(*arguments))

    return functools.partial(in_a_framework, *parts), jax.numpy.asarray, compiled


def in_numba():
    import numba

    @numba.njit(fastmath=True)
    def sums(mu, sigma, y):
        found = np.zeros((3, len(mu)))
        for i in range(len(mu)):
            for node, weight in zip(NODES, WEIGHTS):  # noqa: B905
                margin = y[i] * (mu[i] + sigma[i] * node)
                small = np.exp(-abs(margin))
                miss = weight * y[i] * (small if margin > 0 else 1.0) / (1 + small)
                found[0, i] += weight * (min(margin, 0.0) - np.log1p(small))
                found[1, i] += miss
                found[2, i] += miss * node
        return found

    def peer(mu, sigma, y):
        return with_the_penalty(np, mu, sigma, *sums(mu, sigma, y))

    return peer, np.asarray, lambda f: f


def best_processor_times(calls):
    """They take turns. JAX's threads add up, and other work on the machine does not count."""
    times = {name: [] for name in calls}
    for name, call in [*calls.items()] * 6:
        start = time.process_time()
        call()
        times[name].append(time.process_time() - start)
    return {name: min(found) for name, found in times.items()}


def against_hermite(target, setup):
    peer, convert, compiled = setup()
    functions = {"ours": example("variational_bound", target).bound_loss_and_grad, "peer": peer}
    functions = {name: compiled(function) for name, function in functions.items()}
    agree(*(map(np.asarray, f(*map(convert, batch(0.1, 0.5)))) for f in functions.values()))
    rows = [["Our time"], ["Ours over Gauss-Hermite's"], ["Its error in the gradient"]]
    for spread in SPREADS.values():
        arguments = list(map(convert, batch(*spread)))
        calls = {name: functools.partial(f, *arguments) for name, f in functions.items()}
        times = best_processor_times(calls)
        ours, theirs = (np.asarray(call()[1]) for call in calls.values())
        rows[0].append(duration(times["ours"]))
        rows[1].append(f"{times['ours'] / times['peer']:.2g}")
        rows[2].append(f"{abs(ours - theirs).max() * SIZE:.0e}")
    table([target, *SPREADS], rows)


if __name__ == "__main__":
    SETUPS = {
        "numpy": lambda: (in_numpy, np.asarray, lambda f: f),
        "torch": in_torch,
        "jax": in_jax,
        "numba": in_numba,
    }
    run(__doc__, {k: functools.partial(against_hermite, k, x) for k, x in SETUPS.items()})
