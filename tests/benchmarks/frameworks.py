"""Times the PyTorch losses, forward and backward, beside hand-written autograd.

Run from the project's root:  python -m tests.benchmarks.frameworks [--threads N] [--largest N]
"""

import argparse
import functools
import math
import time
from statistics import NormalDist

import torch

from generated import gaussian_roll_torch, kde_roll_torch, logistic_regression_torch

FPR, BANDWIDTH = 0.05, 0.2
U = -NormalDist().inv_cdf(FPR)


def moments(scores, labels):
    negatives, positives = scores[~labels], scores[labels]
    sigma0, sigma1 = negatives.std(correction=0), positives.std(correction=0)
    return negatives.mean(), sigma0, positives.mean(), sigma1


def roll(scores, labels):
    mu0, sigma0, mu1, sigma1 = moments(scores, labels)
    return torch.special.ndtr((mu0 + U * sigma0 - mu1) / sigma1)


def aoc(scores, labels):
    mu0, sigma0, mu1, sigma1 = moments(scores, labels)
    return torch.special.ndtr((mu0 - mu1) / torch.hypot(sigma0, sigma1))


def logistic(scores, labels):
    return -torch.nn.functional.logsigmoid(torch.where(labels, scores, -scores)).mean()


def kde(scores, labels):
    """Bisection to the dtype's precision, and then one Newton step for autograd to follow."""
    negatives, positives = scores[~labels], scores[labels]
    with torch.no_grad():
        low, high = negatives.min() - 40 * BANDWIDTH, negatives.max() + 40 * BANDWIDTH
        for _ in range(round(-math.log2(torch.finfo(scores.dtype).eps)) + 4):
            tau = (low + high) / 2
            below = torch.sigmoid((negatives - tau) / BANDWIDTH).mean() > FPR
            low, high = torch.where(below, tau, low), torch.where(below, high, tau)
    above = torch.sigmoid((negatives - tau) / BANDWIDTH)
    tau = tau + (above.mean() - FPR) / ((above * (1 - above)).mean() / BANDWIDTH).detach()
    return torch.sigmoid((tau - positives) / BANDWIDTH).mean()


PAIRS = {
    "roll_loss": (roll, functools.partial(gaussian_roll_torch.roll_loss, fpr=FPR)),
    "aoc_loss": (aoc, gaussian_roll_torch.aoc_loss),
    "KDE roll_loss": (
        kde,
        lambda scores, labels: kde_roll_torch.roll_loss(scores, labels, FPR, BANDWIDTH, BANDWIDTH),
    ),
    "logistic_loss": (logistic, logistic_regression_torch.logistic_loss),
}


def step(loss, scores, labels):
    scores.grad = None
    start = time.perf_counter()
    loss(scores, labels).backward()
    return time.perf_counter() - start


def race(contenders, size, dtype):
    """Each one's least time. They take turns, so that a busy spell slows both."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.rand(size, generator=generator) < 0.1
    scores = (torch.randn(size, generator=generator, dtype=dtype) + labels).requires_grad_()
    gradients = [torch.autograd.grad(loss(scores, labels), scores)[0] for loss in contenders]
    assert torch.dist(*gradients) < 1e-3 * gradients[0].norm(), "the contenders disagree"
    rounds = min(300, max(3, 3 * 10**6 // size))
    times = [[step(loss, scores, labels) for loss in contenders] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def milliseconds(seconds):
    return f"{float(f'{1e3 * seconds:.3g}'):g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--largest", type=float, default=1e7)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print("| Loss | n | float32 by hand | ours | ratio | float64 by hand | ours | ratio |")
    print("|---|" + "--:|" * 7)
    for name, contenders in PAIRS.items():
        for size in (256, 4096, 10**5, 10**6, 10**7):
            if size <= options.largest:
                pairs = [race(contenders, size, dtype) for dtype in (torch.float32, torch.float64)]
                cells = (f"{milliseconds(a)} | {milliseconds(b)} | {a / b:.1f}" for a, b in pairs)
                print(f"| {name} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
