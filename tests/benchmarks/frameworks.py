"""Times the PyTorch losses, forward and backward, beside hand-written autograd.

Run from the project's root:  python -m tests.benchmarks.frameworks [--eager] [--more] [WORD]
"""

import argparse
import weakref
from functools import partial
from pathlib import Path
from statistics import NormalDist

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from derive.authoring.loading import load
from generated import gaussian_roll_torch, kde_roll_torch, logistic_regression_torch
from tests.benchmarks.timing import duration, race, table
from tests.codegen.lowered import module_of

FPR, BANDWIDTH = 0.05, 0.2
U = -NormalDist().inv_cdf(FPR)


def focal(scores, labels):
    margin = torch.where(labels, scores, -scores)
    return -(torch.sigmoid(-margin) ** 2 * F.logsigmoid(margin)).mean()


def roll_by_index(scores, labels):
    (sigma0, mu0), (sigma1, mu1) = (
        torch.std_mean(scores[mask], correction=0) for mask in (~labels, labels)
    )
    return torch.special.ndtr((mu0 + U * sigma0 - mu1) / sigma1)


def roll_by_mask(scores, labels):
    def moments(mask):
        mean = (scores * mask).sum() / (count := mask.sum())
        return mean, (((scores - mean).square() * mask).sum() / count).sqrt()

    (mu0, sigma0), (mu1, sigma1) = moments((~labels).float()), moments(labels.float())
    return torch.special.ndtr((mu0 + U * sigma0 - mu1) / sigma1)


def kde(scores, labels):
    """Bisection to float32's precision, and then one Newton step for autograd to follow."""
    negatives, positives = scores[~labels], scores[labels]
    with torch.no_grad():
        low, high = negatives.min() - 40 * BANDWIDTH, negatives.max() + 40 * BANDWIDTH
        for _ in range(27):
            tau = (low + high) / 2
            below = torch.sigmoid((negatives - tau) / BANDWIDTH).mean() > FPR
            low, high = torch.where(below, tau, low), torch.where(below, high, tau)
    above = torch.sigmoid((negatives - tau) / BANDWIDTH)
    tau = tau + (above.mean() - FPR) / ((above * (1 - above)).mean() / BANDWIDTH).detach()
    return torch.sigmoid((tau - positives) / BANDWIDTH).mean()


def huber(scores, targets):
    error = (scores - targets).abs()
    return torch.where(error <= 1, error**2 / 2, error - 0.5).mean()


def contests(own, more):
    """By name: ours, the forms by hand, and the arguments. Those in capitals are trained."""
    roll = partial(gaussian_roll_torch.roll_loss, fpr=FPR)
    columns = [(10**4,), (10**6,)]
    yield "Focal", partial(own.focal_loss, gamma=2.0), [focal], "Sy", columns
    yield "Softmax", own.softmax_loss, [F.cross_entropy], "Sk", [(10**4, 10), (256, 32_000)]
    yield "Gaussian ROLL", roll, [roll_by_mask, roll_by_index], "Sy", columns
    if more:
        logistic = logistic_regression_torch.logistic_loss
        widths = {"bandwidth0": BANDWIDTH, "bandwidth1": BANDWIDTH}
        yield "Logistic", logistic, [F.binary_cross_entropy_with_logits], "Sf", columns
        yield "Huber", own.huber_loss, [huber], "St", columns
        yield "Poisson", own.poisson_loss, [lambda s, t: (s.exp() - t * s).mean()], "St", columns
        by_hand = [lambda s, v, t: ((v + (t - s) ** 2 * torch.exp(-v)) / 2).mean()]
        yield "Gaussian, two heads", own.gaussian_loss, by_hand, "SVt", columns
        yield "KDE ROLL", partial(kde_roll_torch.roll_loss, fpr=FPR, **widths), [kde], "Sy", columns


def draw(letters, shape):
    torch.manual_seed(0)
    labels = torch.rand(shape[0]) < 0.1
    known = {"y": labels, "f": labels.float(), "k": torch.randint(shape[-1], shape[:1])}
    shift = labels.reshape(-1, *[1] * len(shape[1:]))
    return [known.get(x, torch.randn(shape) + shift).requires_grad_(x.isupper()) for x in letters]


def gradients(loss, arguments):
    return torch.autograd.grad(loss(*arguments), [x for x in arguments if x.requires_grad])


def ratio(ours, by_hand, arguments):
    """The time of the quickest form by hand, divided by ours, and then ours."""
    calls = {k: partial(gradients, loss, arguments) for k, loss in enumerate([ours, *by_hand])}
    got, *wanted = (call()[0] for call in calls.values())
    assert all(torch.dist(got, x) < 1e-3 * x.norm() for x in wanted), "the contenders disagree"
    own, *others = race(calls, seconds=2).values()
    return f"{min(others) / own:.2f} ({duration(own)})"


class Memory(TorchDispatchMode):
    """Follows the bytes of the tensors that are made, as long as they live."""

    def __init__(self, arguments):
        super().__init__()
        self.live = dict.fromkeys((x.untyped_storage().data_ptr() for x in arguments), 0)
        self.peak = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        results = operation(*args, **(kwargs or {}))
        for x in results if isinstance(results, tuple | list) else [results]:
            storage = x.untyped_storage() if torch.is_tensor(x) else None
            if storage is not None and storage.data_ptr() not in self.live:
                self.live[storage.data_ptr()] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, storage.data_ptr())
        self.peak = max(self.peak, sum(self.live.values()))
        return results


def memory(loss, arguments):
    """What is kept for the backward pass, and the peak, in units of the scores' size.

    The scores are a layer's output, so they count as kept only if the loss holds on to them.
    """
    with Memory(arguments) as tracker:
        value = loss(arguments[0] * 1, *arguments[1:])
        kept = sum(tracker.live.values())
        torch.autograd.grad(value, arguments[0])
    return kept / arguments[0].nbytes, tracker.peak / arguments[0].nbytes


def row(name, ours, by_hand, arguments, compiled):
    cells = [f"{name}, {' x '.join(f'{n:,}' for n in arguments[0].shape)}"]
    cells.append(ratio(ours, by_hand, arguments))
    if compiled:
        torch.compiler.reset()
        both = [torch.compile(loss, dynamic=False) for loss in (ours, by_hand[0])]
        cells.append(ratio(both[0], both[1:], arguments))
    own, *others = (memory(loss, arguments) for loss in (ours, *by_hand))
    return cells + [f"{own[k]:.1f} / {min(x[k] for x in others):.1f}" for k in (0, 1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="only the losses with it in their name")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--more", action="store_true", help="add five more losses")
    options = parser.parse_args()
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads, in float32\n")
    own = module_of(load(str(Path(__file__).with_name("per_sample.py"))).derivation, "torch")
    heading = ["Loss", "Eager", *["Compiled"] * (not options.eager), "Kept", "Peak"]
    rows = [
        row(name, ours, by_hand, draw(letters, shape), not options.eager)
        for name, ours, by_hand, letters, shapes in contests(own, options.more)
        for shape in shapes
        if options.word in name
    ]
    table(heading, rows)


if __name__ == "__main__":
    main()
