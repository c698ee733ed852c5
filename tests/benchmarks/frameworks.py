"""Times the PyTorch losses, forward and backward, beside hand-written autograd.

Run from the project's root:  python -m tests.benchmarks.frameworks [--threads N] [--largest N]
"""

import argparse
import contextlib
import functools
import importlib
import math
import sys
import tempfile
import time
from pathlib import Path
from statistics import NormalDist

import torch
import torch.nn.functional as F

from derive import cli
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
    return -F.logsigmoid(torch.where(labels, scores, -scores)).mean()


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


def focal(scores, labels):
    margin = torch.where(labels, scores, -scores)
    return -(torch.sigmoid(-margin) ** 2 * F.logsigmoid(margin)).mean()


def huber(scores, targets):
    error = (scores - targets).abs()
    return torch.where(error <= 1, error**2 / 2, error - 0.5).mean()


def contests(own):
    """By name: the loss by hand, ours, and the arguments. Those in capitals are trained."""
    roll_loss = functools.partial(gaussian_roll_torch.roll_loss, fpr=FPR)
    widths = {"bandwidth0": BANDWIDTH, "bandwidth1": BANDWIDTH}
    logistic_loss = logistic_regression_torch.logistic_loss
    return {
        "`roll_loss`": (roll, roll_loss, "Sy"),
        "`aoc_loss`": (aoc, gaussian_roll_torch.aoc_loss, "Sy"),
        "KDE `roll_loss`": (
            kde,
            functools.partial(kde_roll_torch.roll_loss, fpr=FPR, **widths),
            "Sy",
        ),
        "`logistic_loss`": (logistic, logistic_loss, "Sy"),
        "The same, against the fused `binary_cross_entropy_with_logits`": (
            F.binary_cross_entropy_with_logits,
            logistic_loss,
            "Sf",
        ),
        "Focal": (focal, own.focal_loss, "Sy"),
        "Huber": (huber, own.huber_loss, "St"),
        "Poisson": (lambda s, t: (s.exp() - t * s).mean(), own.poisson_loss, "St"),
        "Gaussian, two heads": (
            lambda s, v, t: ((v + (t - s) ** 2 * torch.exp(-v)) / 2).mean(),
            own.gaussian_loss,
            "SVt",
        ),
        "Preference": (lambda a, b: -F.logsigmoid((a - b) / 10).mean(), own.preference_loss, "SV"),
        "Softmax, 10 classes": (F.cross_entropy, own.softmax_loss, "Zk"),
    }


def draw(letters, size, dtype):
    torch.manual_seed(0)
    labels = torch.rand(size) < 0.1
    makers = {
        "y": lambda: labels,
        "f": lambda: labels.to(dtype),
        "k": lambda: torch.randint(10, (size,)),
        "Z": lambda: torch.randn(size, 10, dtype=dtype),
    }
    return [
        makers.get(x, lambda: torch.randn(size, dtype=dtype) + labels)().requires_grad_(x.isupper())
        for x in letters
    ]


def step(loss, arguments, clock):
    for argument in arguments:
        argument.grad = None
    start = clock()
    loss(*arguments).backward()
    return clock() - start


def ratio(by_hand, ours, arguments, clock):
    """Of their least times. They take turns, so that a busy spell slows both."""
    gradients = [torch.autograd.grad(f(*arguments), arguments[0])[0] for f in (by_hand, ours)]
    assert torch.dist(*gradients) < 1e-3 * gradients[0].norm(), "the contenders disagree"
    rounds = min(200, max(3, 2 * 10**6 // arguments[0].numel()))
    times = [[step(f, arguments, clock) for f in (by_hand, ours)] for _ in range(rounds)]
    theirs, own = map(min, zip(*times, strict=True))
    return theirs / own


def users_losses():
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        file = Path(__file__).with_name("per_sample.py")
        assert not cli.main(["build", str(file), "--target=torch", f"--out={folder}", "--quiet"])
        sys.path.insert(0, f"{folder}/generated")
        return importlib.import_module("per_sample_torch")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--largest", type=float, default=1e6)
    options, own = parser.parse_args(), users_losses()
    torch.set_num_threads(options.threads)
    clock = time.process_time if options.threads == 1 else time.perf_counter
    sizes = [size for size in (256, 10**4, 10**5, 10**6, 10**7) if size <= options.largest]
    print("| Loss | " + " | ".join(f"n = {size:,}" for size in sizes) + " |")
    print("|---|" + "--:|" * len(sizes))
    for name, (by_hand, ours, letters) in contests(own).items():
        cells = (
            " / ".join(
                f"{ratio(by_hand, ours, draw(letters, size, dtype), clock):.2f}"
                for dtype in (torch.float32, torch.float64)
            )
            for size in sizes
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
