"""The compiled modules beside their peers, and a plot of time against n.

Run from the project's root:  python -m tests.benchmarks.compiled [--plot FILE.png]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from importlib import import_module

import numpy as np

from derive.cli import main as derive
from tests.benchmarks import peers
from tests.benchmarks.timing import batch, duration, race, table

FPR, BANDWIDTH = 0.05, 0.1
SIZES = {"256": 256, "1e4": 10**4, "1e6": 10**6, "1e7": 10**7}
ROWS = {"256 × 10": (256, 10), "1e5 × 10": (10**5, 10), "4096 × 1000": (4096, 1000)}
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2"}


def ours(module, function, *arguments):
    """The compiled call and the NumPy one. A race counts only if they agree."""
    names = {"numba": f"{module}_numba", "numpy": module}
    calls = {k: partial(getattr(import_module(x), function), *arguments) for k, x in names.items()}
    for own, other in zip(calls["numba"](), calls["numpy"](), strict=True):
        np.testing.assert_allclose(own, other, rtol=0, atol=1e-9 * np.abs(other).max())
    return calls


def roll(size):
    s, y = batch(size)
    calls = ours("generated.gaussian_roll", "roll_loss_and_grad", s, y, FPR)
    torch = peers.torch_roll(s, y, FPR)
    calls |= {"jax": peers.jax_roll(s, y, FPR), "floor": lambda: s * s.sum()}
    return with_torch(calls, torch)


def with_torch(calls, torch):
    """PyTorch gets the better of its default threads and one."""
    times = race(calls | {"torch": torch, "alone": peers.on_one_thread(torch)}, 3)
    return times | {"torch": min(times["torch"], times["alone"])}


def logistic(size):
    s, y = batch(size)
    calls = ours("generated.logistic_regression", "logistic_loss_and_grad", s, y)
    return race(calls | {"sklearn": peers.sklearn_logistic(s, y)}, 1.5)


def kde(size):
    arguments = *batch(size), FPR, BANDWIDTH, BANDWIDTH
    return race(ours("generated.kde_roll", "roll_loss_and_grad", *arguments), 1.5)


def pairs(size):
    return race(ours("pairwise_auc", "sigmoid_loss_and_grad", *batch(size)), 1.5)


def softmax(shape):
    import torch

    rng = np.random.default_rng(0)
    logits, targets = rng.normal(size=shape), rng.integers(shape[1], size=shape[0])
    z, y = torch.tensor(logits, requires_grad=True), torch.tensor(targets)
    calls = ours("softmax", "softmax_loss_and_grad", logits, targets)
    return with_torch(
        calls, lambda: torch.autograd.grad(torch.nn.functional.cross_entropy(z, y), z)
    )


def report(title, measure, sizes, rivals):
    times = [measure(size) for size in sizes.values()]
    rows = [["Our time", *(duration(t["numba"]) for t in times)]]
    for key, name in {**rivals, "numpy": "Our NumPy module"}.items():
        rows.append([name, *(f"{t[key] / t['numba']:.2g}" for t in times)])
    table([title, *sizes], rows)
    return times


def alone():
    """For a process of its own, with an empty cache: the first call, the time, the memory."""
    (s, y), found = batch(10**6), {}
    for module, name, *rest in [
        ("gaussian_roll", "roll_loss_and_grad", FPR),
        ("logistic_regression", "logistic_loss_and_grad"),
        ("kde_roll", "roll_loss_and_grad", FPR, BANDWIDTH, BANDWIDTH),
    ]:
        call = partial(getattr(import_module(f"generated.{module}_numba"), name), s, y, *rest)
        start = time.perf_counter()
        call()
        first = time.perf_counter() - start
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1] / s.nbytes
        tracemalloc.stop()
        found[module] = first, race({"": call}, 1)[""], peak
    print(json.dumps(found))


def settings(folder):
    """What the instruction set and the threads change."""
    runs = []
    for k, environment in enumerate([{}, AVX2, {"NUMBA_NUM_THREADS": "2"}]):
        environment = os.environ | environment | {"NUMBA_CACHE_DIR": f"{folder}/cache{k}"}
        command = [sys.executable, "-m", __spec__.name, "--alone"]
        runs.append(json.loads(subprocess.check_output(command, env=environment)))
    table(
        ["n = 1e6", "First call", "Time", "AVX2 only", "Two threads", "Peak memory ÷ gradient"],
        [
            [f"`{name}`", duration(first), *(duration(run[name][1]) for run in runs), f"{peak:.2f}"]
            for name, (first, _, peak) in runs[0].items()
        ],
    )


def plot(path, panels):
    import matplotlib.pyplot as plt

    names = {"torch": "PyTorch autograd", "jax": "JAX, compiled", "sklearn": "scikit-learn"}
    names |= {"numpy": "Generated NumPy", "numba": "Generated Numba", "floor": "Sum and multiply"}
    figure, axes = plt.subplots(1, len(panels), figsize=(9, 3.6), sharey=True, layout="constrained")
    for panel, (title, times) in zip(axes, panels.items(), strict=True):
        for k, (key, name) in enumerate(names.items()):
            if key in times[0]:
                style = "k:" if key == "floor" else f"C{k}o-"
                panel.loglog(list(SIZES.values()), [t[key] for t in times], style, label=name)
        panel.set(title=title, xlabel="Scores")
        panel.legend(frameon=False, fontsize=9)
    axes[0].set_ylabel("Seconds for loss and gradient")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="FILE.png")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        return alone()
    rivals = {"jax": "`jax.jit(value_and_grad)`", "torch": "PyTorch autograd", "floor": "The floor"}
    panels = {"Gaussian ROLL": report("Gaussian ROLL", roll, SIZES, rivals)}
    panels["Logistic loss"] = report("Logistic loss", logistic, SIZES, {"sklearn": "scikit-learn"})
    report("KDE ROLL", kde, {key: n for key, n in SIZES.items() if n < 10**7}, {})
    with tempfile.TemporaryDirectory() as folder:
        examples = ["docs/examples/softmax.py", "docs/examples/pairwise_auc.py"]
        derive(["build", *examples, "--target=numpy", "--target=numba", "--quiet", "--out", folder])
        sys.path.insert(0, f"{folder}/generated")
        report("Softmax", softmax, ROWS, {"torch": "PyTorch's `cross_entropy`"})
        report("Pairwise AUC", pairs, {"256": 256, "4,000": 4000, "20,000": 20_000}, {})
        settings(folder)
    return plot(options.plot, panels) if options.plot else None


if __name__ == "__main__":
    main()
