"""The speed and memory of loss plus gradient, beside peers."""

import tracemalloc
from functools import partial

import numpy as np

from generated import gaussian_roll, kde_roll, logistic_regression
from tests.benchmarks import peers
from tests.benchmarks.timing import agree, batch, duration, race, race_with_torch, table

FPR, BANDWIDTH = 0.05, 0.1
SIZES = {"256": 256, "1e4": 10**4, "1e6": 10**6, "1e7": 10**7}
SMALLER = {"256": 256, "1e4": 10**4, "1e5": 10**5, "1e6": 10**6}


def report(title, measure, sizes, rivals):
    """Our time, and then each rival's divided by it."""
    times = [measure(size) for size in sizes.values()]
    rows = [["Our time", *(duration(t["ours"]) for t in times)]]
    for key, name in rivals.items():
        ratios = (float(f"{t[key] / t['ours']:.2g}") for t in times)
        rows.append([name, *(f"{ratio:g}" for ratio in ratios)])
    table([title, *sizes], rows)
    return times


def roll_times(module, size):
    s, y = batch(size)
    calls = {"ours": partial(module.roll_loss_and_grad, s, y, FPR), "floor": lambda: s * s.sum()}
    calls |= {"jax": peers.jax_roll(s, y, FPR), "torch": peers.torch_roll(s, y, FPR)}
    agree(calls["ours"](), calls["jax"]())
    agree(calls["ours"](), calls["torch"]())
    return race_with_torch(calls, 3)


def logistic_times(module, size):
    s, y = batch(size)
    calls = {"ours": partial(module.logistic_loss_and_grad, s, y)}
    calls |= {"sklearn": peers.sklearn_logistic(s, y), "threads": peers.sklearn_logistic(s, y, -1)}
    losses, slopes = calls["sklearn"]()
    agree(calls["ours"](), (losses.mean(), slopes / size))
    return race(calls, 2)


ROLL_RIVALS = {
    "jax": "`jax.jit(value_and_grad)`",
    "torch": "PyTorch autograd",
    "floor": "The floor",
}
LOGISTIC_RIVALS = {"sklearn": "scikit-learn", "threads": "The same on all cores"}


def roll():
    report("Gaussian ROLL", partial(roll_times, gaussian_roll), SIZES, ROLL_RIVALS)


def logistic():
    report("Logistic loss", partial(logistic_times, logistic_regression), SIZES, LOGISTIC_RIVALS)


def kde():
    def times(size):
        arguments = (*batch(size), FPR, BANDWIDTH, BANDWIDTH)
        calls = {"ours": partial(kde_roll.roll_loss_and_grad, *arguments)}
        calls["torch"] = peers.torch_kde(*arguments)
        agree(calls["ours"](), calls["torch"]())
        return race_with_torch(calls, 2)

    report("KDE ROLL", times, SMALLER, {"torch": "PyTorch bisection"})


def on_jax():
    """In JAX's default mode, where the peers compute in float32 and ours in float64."""
    import jax

    from generated import gaussian_roll_jax, logistic_regression_jax

    def times(ours, peer, size):
        s, y = batch(size)
        arguments = jax.numpy.asarray(s, np.float32), jax.numpy.asarray(y)
        compiled = {
            key: jax.jit(jax.value_and_grad(f)) for key, f in {"ours": ours, "peer": peer}.items()
        }
        agree(compiled["ours"](*arguments), compiled["peer"](*arguments), 1e-3)
        return race(
            {key: lambda f=f: jax.block_until_ready(f(*arguments)) for key, f in compiled.items()},
            1,
        )

    with jax.enable_x64(False):
        pair = (partial(f, fpr=FPR) for f in (gaussian_roll_jax.roll_loss, peers.jax_roll_loss))
        report("Gaussian ROLL", partial(times, *pair), SMALLER, {"peer": "By hand"})
        pair = logistic_regression_jax.logistic_loss, peers.jax_logistic_loss
        report("Logistic loss", partial(times, *pair), SMALLER, {"peer": "By hand"})


def memory():
    rows = []
    for title, function, size, *rest in [
        ("`roll_loss_and_grad`", gaussian_roll.roll_loss_and_grad, "1e7", FPR),
        ("`logistic_loss_and_grad`", logistic_regression.logistic_loss_and_grad, "1e7"),
        ("KDE `aoc_grid_loss_and_grad`", kde_roll.aoc_grid_loss_and_grad, "1e6", 0.1, 0.1),
    ]:
        arguments = *batch(SIZES[size]), *rest
        tracemalloc.start()
        _, grad = function(*arguments)
        rows.append([title, size, f"{tracemalloc.get_traced_memory()[1] / grad.nbytes:.2f}"])
        tracemalloc.stop()
    table(["Function", "n", "Peak memory ÷ gradient"], rows)
