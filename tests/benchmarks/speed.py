"""The speed and memory of loss plus gradient, beside peers."""

import tracemalloc

import numpy as np

from generated import gaussian_roll, kde_roll, logistic_regression
from tests.benchmarks import peers
from tests.benchmarks.timing import batch, duration, race, table

FPR, BANDWIDTH = 0.05, 0.1
SIZES = {"256": 256, "1e4": 10**4, "1e6": 10**6, "1e7": 10**7}
OURS = {
    "roll": lambda s, y: gaussian_roll.roll_loss_and_grad(s, y, FPR),
    "grid": gaussian_roll.aoc_grid_loss_and_grad,
    "logistic": logistic_regression.logistic_loss_and_grad,
}
# A title, the contender, and the one whose time divides it.
ROWS = [
    ("`roll_loss_and_grad`", "roll", None),
    ("PyTorch autograd ÷ ours", "torch", "roll"),
    ("`jax.jit(value_and_grad)` ÷ ours", "jax", "roll"),
    ("Ours ÷ the floor", "roll", "floor"),
    ("`aoc_grid_loss_and_grad`, 99 points", "grid", None),
    ("`logistic_loss_and_grad`", "logistic", None),
    ("scikit-learn ÷ ours", "sklearn", "logistic"),
]


def _same(ours, theirs):
    """A race counts only if both compute the same thing."""
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(other, own, rtol=0, atol=1e-9 * np.abs(own).max())


def _race(calls, seconds):
    """PyTorch gets the better of its default threads and one."""
    times = race({**calls, "alone": peers.on_one_thread(calls["torch"])}, seconds)
    return {**times, "torch": min(times["torch"], times["alone"])}


def _times(size):
    s, y = batch(size)
    calls = {name: lambda function=function: function(s, y) for name, function in OURS.items()}
    calls["torch"], calls["jax"] = peers.torch_roll(s, y, FPR), peers.jax_roll(s, y, FPR)
    calls["sklearn"], calls["floor"] = peers.sklearn_logistic(s, y), lambda: s * s.sum()
    _same(calls["roll"](), calls["torch"]())
    _same(calls["roll"](), calls["jax"]())
    losses, slopes = calls["sklearn"]()
    _same(calls["logistic"](), (losses.mean(), slopes / size))
    return _race(calls, 5)


def _kde_times(size):
    arguments = (*batch(size), FPR, BANDWIDTH, BANDWIDTH)
    calls = {
        "kde": lambda: kde_roll.roll_loss_and_grad(*arguments),
        "torch": peers.torch_kde(*arguments),
    }
    _same(calls["kde"](), calls["torch"]())
    return _race(calls, 3)


def _print_times(measure, sizes, rows):
    times = [measure(size) for size in sizes.values()]
    table(
        ["n", *sizes],
        [
            [title, *(f"{t[name] / t[base]:.1f}" if base else duration(t[name]) for t in times)]
            for title, name, base in rows
        ],
    )


def _peak(function, size):
    scores, labels = batch(size)
    tracemalloc.start()
    _, grad = function(scores, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / grad.nbytes:.2f}"


def report():
    _print_times(_times, SIZES, ROWS)
    _print_times(
        _kde_times,
        {"256": 256, "1e4": 10**4, "1e5": 10**5, "1e6": 10**6},
        [("KDE `roll_loss_and_grad`", "kde", None), ("PyTorch bisection ÷ ours", "torch", "kde")],
    )

    def kde_grid(scores, labels):
        return kde_roll.aoc_grid_loss_and_grad(scores, labels, BANDWIDTH, BANDWIDTH)

    table(
        ["Function", "n", "Peak memory ÷ gradient"],
        [
            ["`roll_loss_and_grad`", "1e7", _peak(OURS["roll"], 10**7)],
            ["`logistic_loss_and_grad`", "1e7", _peak(OURS["logistic"], 10**7)],
            ["KDE `aoc_grid_loss_and_grad`, 99 points", "1e6", _peak(kde_grid, 10**6)],
        ],
    )
