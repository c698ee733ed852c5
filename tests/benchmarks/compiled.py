"""The compiled modules beside their peers: python -m tests.benchmarks.compiled [PART ...]"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import cache, partial
from importlib import import_module

import numpy as np

from tests.benchmarks import speed
from tests.benchmarks.speed import BANDWIDTH, FPR, SIZES, SMALLER, report
from tests.benchmarks.timing import (
    agree,
    batch,
    duration,
    example,
    race,
    race_with_torch,
    run,
    table,
)

ROWS = {"256 × 10": (256, 10), "1e5 × 10": (10**5, 10), "4096 × 1000": (4096, 1000)}


def compiled(model):
    return import_module(f"generated.{model}_numba")


@cache
def roll():
    times = partial(speed.roll_times, compiled("gaussian_roll"))
    return report("Gaussian ROLL", times, SIZES, speed.ROLL_RIVALS)


@cache
def logistic():
    times = partial(speed.logistic_times, compiled("logistic_regression"))
    return report("Logistic loss", times, SIZES, speed.LOGISTIC_RIVALS)


def softmax():
    import torch

    function = example("softmax", "numba").softmax_loss_and_grad

    def times(shape):
        rng = np.random.default_rng(0)
        logits, targets = rng.normal(size=shape), rng.integers(shape[1], size=shape[0])
        z, y = torch.tensor(logits, requires_grad=True), torch.tensor(targets)

        def peer():
            loss = torch.nn.functional.cross_entropy(z, y)
            return loss.detach(), *torch.autograd.grad(loss, z)

        agree(function(logits, targets), peer())
        return race_with_torch({"ours": partial(function, logits, targets), "torch": peer}, 3)

    rivals = {"torch": "PyTorch's `cross_entropy`", "alone": "The same on one thread"}
    report("Softmax", times, ROWS, rivals)


def beside_numpy(title, modules, name, arguments, sizes):
    def times(size):
        given = arguments(size)
        ours, plain = (partial(getattr(module, name), *given) for module in modules)
        agree(ours(), plain())
        return race({"ours": ours, "numpy": plain}, 1.5)

    report(title, times, sizes, {"numpy": "Our NumPy module"})


def kde():
    def arguments(size):
        return *batch(size), FPR, BANDWIDTH, BANDWIDTH

    modules = compiled("kde_roll"), import_module("generated.kde_roll")
    beside_numpy("KDE ROLL", modules, "roll_loss_and_grad", arguments, SMALLER)


def pairs():
    modules = [example("pairwise_auc", target) for target in ("numba", "numpy")]
    sizes = {"256": 256, "4,000": 4000, "20,000": 20_000}
    beside_numpy("Pairwise AUC", modules, "sigmoid_loss_and_grad", batch, sizes)


def products():
    def arguments(shape):
        return *np.random.default_rng(0).normal(size=(2, *shape)), 8.0

    modules = [example("info_nce", target) for target in ("numba", "numpy")]
    shapes = {f"{n} × {d}": (n, d) for n, d in ((16, 8), (256, 32), (2048, 128))}
    beside_numpy("InfoNCE", modules, "nce_loss_and_grad", arguments, shapes)


def alone():
    """For a process of its own, with an empty cache: the first call, the time, the memory."""
    (s, y), found = batch(10**6), {}
    for module, name, *rest in [
        ("gaussian_roll", "roll_loss_and_grad", FPR),
        ("logistic_regression", "logistic_loss_and_grad"),
        ("kde_roll", "roll_loss_and_grad", FPR, BANDWIDTH, BANDWIDTH),
    ]:
        call = partial(getattr(compiled(module), name), s, y, *rest)
        start = time.perf_counter()
        call()
        first = time.perf_counter() - start
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1] / s.nbytes
        tracemalloc.stop()
        found[module] = first, race({"": call}, 1)[""], peak
    print(json.dumps(found))


def settings():
    """What a first call costs, and what threads change."""
    command = [sys.executable, "-c", "from tests.benchmarks.compiled import alone; alone()"]
    runs = []
    for threads in "12":
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"NUMBA_NUM_THREADS": threads, "NUMBA_CACHE_DIR": folder}
            runs.append(json.loads(subprocess.check_output(command, env=environment)))
    table(
        ["n = 1e6", "First call", "Later calls", "Two threads", "Peak memory ÷ gradient"],
        [
            [f"`{name}`", duration(first), *(duration(x[name][1]) for x in runs), f"{peak:.2f}"]
            for name, (first, _, peak) in runs[0].items()
        ],
    )


def plot():
    import matplotlib.pyplot as plt

    panels = {"Gaussian ROLL": roll(), "Logistic loss": logistic()}
    names = {"torch": "PyTorch autograd", "jax": "JAX, compiled", "sklearn": "scikit-learn"}
    names |= {"ours": "Generated Numba", "floor": "Sum and multiply"}
    figure, axes = plt.subplots(1, len(panels), figsize=(9, 3.6), sharey=True, layout="constrained")
    for panel, (title, times) in zip(axes, panels.items(), strict=True):
        for k, (key, name) in enumerate(names.items()):
            if key in times[0]:
                style = "k:" if key == "floor" else f"C{k}o-"
                panel.loglog(list(SIZES.values()), [t[key] for t in times], style, label=name)
        panel.set(title=title, xlabel="Scores")
        panel.legend(frameon=False, fontsize=9)
    axes[0].set_ylabel("Seconds for loss and gradient")
    figure.savefig("docs/images/compiled.png", dpi=110)


if __name__ == "__main__":
    parts = roll, logistic, softmax, kde, pairs, products, settings, plot
    run(__doc__, {part.__name__: part for part in parts})
